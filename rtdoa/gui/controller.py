"""Which engine the window shows. Opening, closing and recording all happen off the window's thread."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal

from rtdoa.arrays.calibration import choose_calibration
from rtdoa.arrays.catalogue import array_beside, describe_array, load_array
from rtdoa.arrays.geometry import MicArray, Pose
from rtdoa.audio import devices
from rtdoa.audio.pcm import Pcm
from rtdoa.engine.base import Engine
from rtdoa.engine.live import LiveEngine
from rtdoa.engine.recorder import Recorder
from rtdoa.engine.replay import Player
from rtdoa.errors import RtdoaError
from rtdoa.gui.jobs import Jobs
from rtdoa.gui.launcher import EngineLauncher
from rtdoa.gui.preferences import Preferences
from rtdoa.imaging.camera_pose import CameraPose, keep_for_array, kept_pose_path
from rtdoa.outputs.outlet import Outlet
from rtdoa.sectors import Sector
from rtdoa.sessions import format
from rtdoa.sessions.notes import keep_marker, keep_talkers
from rtdoa.sessions.recording import Recording, session_of
from rtdoa.sessions.talkers import Talkers
from rtdoa.simulate import demo

LOOKING = "Opening…"
NOT_KEPT = "Names and markers are kept only with a session. For this file they last while it is open, and are exported."


class EngineController(QObject):
    changed = Signal()  # the engine, its set-up, or the list of devices
    told = Signal(str)
    array_needed = Signal(Path)
    video_opened = Signal()

    def __init__(self, preferences: Preferences, outlets: Sequence[Outlet] = ()) -> None:
        super().__init__()
        self.preferences, self.outlets, self.jobs = preferences, outlets, Jobs()
        self.engine: Engine | None = None
        self.scene: demo.DemoScene | None = None
        self.input: str | None = None  # the device that was last asked for, even if it could not be opened
        self.launcher = EngineLauncher(preferences)
        self.last_session: Path | None = None
        self._sessions: list[Path] = []  # that this engine plays or has recorded, and so share its ids
        self._open: Engine | None = None  # the jobs' own view, which is ahead of `engine`
        self._refused = False  # whether what was last told is a setting's refusal
        self.told.connect(lambda _: setattr(self, "_refused", False))
        self.jobs.failed.connect(self.told)
        self.jobs.failed.connect(self.changed)

    @property
    def live(self) -> LiveEngine | None:
        return self.engine if isinstance(self.engine, LiveEngine) else None

    @property
    def player(self) -> Player | None:
        return self.engine if isinstance(self.engine, Player) else None

    @property
    def recorder(self) -> Recorder | None:
        return self.live.recorder if self.live else None

    def adopt(self, engine: Engine, scene: demo.DemoScene | None) -> None:
        """An engine that the command line made and started."""
        self._open = engine
        self._show(engine, scene, "")
        if self.live:
            self.launcher.adopt(self.live)
        if self.live and not engine.setup.ignore and (ignore := self.launcher.ignored(engine.name, engine.setup.array)):
            self.configure(ignore=ignore)
        self.jobs.run(self.launcher.list_inputs, lambda _: self.changed.emit())

    def open_any(self) -> None:
        """The array that was last used or can be recognised, and otherwise the demo."""

        def first() -> tuple[Engine, demo.DemoScene | None, str]:
            reason = ""
            for name in dict.fromkeys([self.preferences.device, None]):
                try:
                    return self.launcher.device(name or devices.choose_input(None, None).device.name), None, ""
                except RtdoaError as error:
                    reason = error.cause
            advice = f"{reason} This is the simulated demo. Plug an array in, and choose it under Input."
            return *self.launcher.demo(None), advice

        self._switch(first)

    def open_input(self, name: str, array: str | None = None) -> None:
        self.input = name
        if name == demo.DEVICE_NAME:
            self._switch(lambda: (*self.launcher.demo(array), ""))
        else:
            self._switch(lambda: (self.launcher.device(name, array), None, ""))

    def open_path(self, path: Path, array: str | None = None) -> None:
        """A session (its folder, or any file in it) or an audio file. If it fails, what is running goes on."""
        if not self._may_leave():
            return
        session, array = session_of(path), array or array_beside(path)
        if session is None and array is None:
            self.array_needed.emit(path)
            return

        def opened() -> Player:
            if session is not None:
                return Player(Recording.of_session(session))
            described = describe_array(str(array))
            setup = self.launcher.setup(described.array(), None, described)
            return Player(Recording.of_files([path], setup, Pcm.of(described.device)))

        def show(player: Player) -> None:
            ending = player.recording.ending
            self._switch(
                lambda: (player, None, ending and f"This session ends early: {ending}. All before that is here.")
            )

        self.jobs.run(opened, show)

    def choose_array(self, array: str) -> None:
        if player := self.player:
            self.jobs.run(lambda: load_array(array), lambda chosen: self.configure(array=chosen, calibration=None))
        elif self.input:
            self.open_input(self.input, array)
        if not player and not self.input:
            self.told.emit("Choose an input first.")

    def keep_array(self, array: MicArray) -> None:
        """Saves it as one of the user's, for this input, and uses it."""
        device = None if self.input == demo.DEVICE_NAME else self.input
        before = self.live.setup.array if self.live else None

        def use(path: Path) -> None:
            if before and self.input:
                self.launcher.carry_ignored(self.input, before, load_array(path))
            self.choose_array(str(path))

        self.jobs.run(lambda: self.launcher.save(array, device), use)

    def configure(self, **changes: Any) -> None:
        """With no engine, the change is tried on the input that could not be opened."""
        try:
            if self.engine:
                self.engine.configure(replace(self.engine.setup, **changes))
        except RtdoaError as error:
            self.told.emit(str(error))
            self._refused = True
        else:
            if self._refused:
                self.told.emit("")
            for name in changes.keys() & {"mode", "sensitivity", "band_hz", "only"} if not self.player else ():
                setattr(self.preferences, name, changes[name])
            if self.engine is None and self.input:
                self.open_input(self.input)
        self.changed.emit()

    def mount(self, pose: Pose) -> None:
        if self.engine is None:
            return
        try:
            posed = self.engine.setup.array.posed(pose)
        except RtdoaError as error:
            self.told.emit(str(error))
            return
        if self.scene and pose._replace(turn_deg=0) != self.scene.array.pose._replace(turn_deg=0):
            if self._may_leave():
                self._switch(lambda: (*self.launcher.demo(posed), ""))  # the simulated array must be set up so too
            return
        setup, on_device = self.engine.setup, None if self.scene else self.live
        ignore, described = setup.ignore, self.launcher.array_file
        if on_device and described and ignore == described.ignored(setup.array):  # its file's cones turn with it
            ignore = described.ignored(posed)
        self.configure(array=posed, ignore=ignore)
        if on_device:
            self.launcher.remember_mounting(on_device.name, on_device.setup.array)
            if self.launcher.ignored(on_device.name, setup.array) is not None:
                self.launcher.remember_ignored(on_device.name, on_device.setup)

    def ignore(self, sectors: Sequence[Sector | str]) -> None:
        self.configure(ignore=tuple(sectors))
        if self.live:
            self.launcher.remember_ignored(self.live.name, self.live.setup)

    def set_talkers(self, talkers: Talkers) -> None:
        if self.engine:
            self.engine.history.talkers = talkers
            self._keep(partial(keep_talkers, talkers=talkers))

    def add_marker(self, marker: format.Marker) -> None:
        if self.recorder:
            self.recorder.add_marker(marker.sample, marker.text)
        elif player := self.player:
            player.recording = replace(player.recording, markers=[*player.recording.markers, marker])
            self._keep(partial(keep_marker, marker=marker))
            self.changed.emit()

    def choose_calibration(self, choice: str) -> None:
        if (engine := self.engine) is None:
            return
        device = self.player.recording.device if self.player else engine.name

        def chosen() -> object:
            calibration = choose_calibration(choice, engine.setup.array, device)
            if calibration is None and choice == "auto":
                raise RtdoaError("This array has no calibration yet.", "Make one with Array > Calibrate.")
            return calibration

        self.jobs.run(chosen, lambda calibration: self.configure(calibration=calibration))

    def use_camera(self, name: str | None) -> None:
        """None turns it off. The demo has a camera of its own."""
        if name and not self.scene:
            self.preferences.camera = name
        if name and (live := self.live):
            self.jobs.run(partial(live.use_camera, self.scene or name), self._video_opened)
        elif self.engine:
            self.jobs.run(partial(self.engine.set_video, None), lambda _: self.changed.emit())

    def use_video(self, path: Path | None) -> None:
        """None stands for the recording's own."""
        if player := self.player:
            self.jobs.run(partial(player.use_video, path), self._video_opened)

    def keep_camera_pose(self, pose: CameraPose) -> None:
        if (engine := self.engine) is None:
            return
        engine.camera_pose = pose
        if (player := self.player) and (video := player.video_track):
            self.jobs.run(partial(pose.save, player.recording.camera_pose_path(video)))
            if not player.recording.header:
                self.jobs.run(partial(keep_for_array, engine.setup.array, pose))
        elif not self.scene:
            self.jobs.run(partial(pose.save, kept_pose_path(engine.setup.array)))

    def record(self, on: bool) -> None:
        if (live := self.live) is None:
            return
        if on:
            folder = self.preferences.new_session()
            self.jobs.run(lambda: live.record(folder), lambda _: self._recording(live, folder))
        else:
            self.jobs.run(live.stop_recording, self._recorded)

    def let_go(self, then: Callable[[], None]) -> None:
        """Closes the engine, so that its device is free for a site."""
        if self._may_leave():
            self._show(None, None, "A site has a window of its own. Choose an input to come back to one array.")
            self.jobs.run(self._close, lambda _: then())

    def close(self) -> None:
        self.jobs.run(self._close)
        self.jobs.finish(wait_s=6)

    def _may_leave(self) -> bool:
        """Whether the engine may be closed. If not, the user is told why."""
        if self.recorder:
            self.told.emit("Stop the recording first.")
        return self.recorder is None

    def _video_opened(self, _: object = None) -> None:
        if self.engine and self.engine.video:
            self.video_opened.emit()
        self.changed.emit()

    def _keep(self, write: Callable[[Path], None]) -> None:
        for folder in self._sessions:
            self.jobs.run(partial(write, folder))
        if self.player and not self._sessions:
            self.told.emit(NOT_KEPT)

    def _recording(self, live: LiveEngine, folder: Path) -> None:
        if live is self.engine:
            self._sessions.append(folder)
        if live.history.talkers.ids:
            self.jobs.run(partial(keep_talkers, folder, live.history.talkers))
        self.changed.emit()

    def _recorded(self, recorder: Recorder | None) -> None:
        if recorder:
            self.last_session = recorder.folder
            saved = f"Saved {recorder.recorded_s:.0f} s in {recorder.folder}."
            self.told.emit(f"{recorder.problem or saved} File > Replay last recording opens it.")
        self.changed.emit()

    def _switch(self, make: Callable[[], tuple[Engine, demo.DemoScene | None, str]]) -> None:
        def job() -> tuple[Engine, demo.DemoScene | None, str]:
            self.jobs.post(self._show, None, None, LOOKING)  # again, as an earlier switch may have landed since
            self._close()
            with suppress(RtdoaError):
                devices.rescan()
            self.launcher.list_inputs()
            made = make()
            self._open = made[0]
            return made

        self._show(None, None, LOOKING)
        self.jobs.run(job, lambda made: self._show(*made))

    def _show(self, engine: Engine | None, scene: demo.DemoScene | None, message: str) -> None:
        self.engine, self.scene = engine, scene
        if engine:
            self.input, engine.outlets = engine.name if self.live else None, self.outlets
        self._sessions = [self.recorder.folder] if self.recorder else []
        if self.player:
            self._sessions = [self.player.recording.path] if self.player.recording.header else []
            self.player.play(True)
            if self.player.video is None:
                self.use_video(None)
        self.told.emit(message)
        self._video_opened()

    def _close(self) -> None:
        if self._open:
            self._open.close()
            self._open = None
