"""The Camera menu."""

from functools import partial
from importlib import import_module
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QLineEdit, QMenu, QWidget

from rtdoa.gui import dialogs
from rtdoa.gui.controller import EngineController
from rtdoa.gui.theme import THEMES
from rtdoa.gui.widgets import add_action
from rtdoa.video.frames import VIDEO_SUFFIXES


class CameraMenu(QMenu):
    def __init__(self, window: QWidget, controller: EngineController) -> None:
        super().__init__("&Camera", window)
        self._window, self._controller = window, controller
        self.on = add_action(self, "Turn on…", "Ctrl+Shift+C", self._switch)
        self.file = add_action(self, "Open a video file…", "", self._open_file)
        self.align = add_action(self, "Align…", "Ctrl+Shift+A", self._align)

    def refresh(self) -> None:
        engine = self._controller.engine
        self.on.setText("Turn off" if engine and engine.video else "Turn on…")
        self.on.setEnabled(bool(self._controller.live or (engine and engine.video)))
        self.file.setEnabled(self._controller.player is not None)
        self.align.setEnabled(bool(engine and engine.video))

    def _switch(self) -> None:
        controller = self._controller
        if controller.engine and controller.engine.video:
            controller.use_camera(None)
        elif controller.scene:
            controller.use_camera("demo")
        else:
            name = QLineEdit(controller.preferences.camera)
            text = "Cameras are numbered from 0. While it is on, a recording holds its video too."
            dialogs.ask(
                self._window,
                "Camera",
                text,
                {"Number or name": name},
                lambda: controller.use_camera(name.text().strip() or "0"),
                "Turn on",
            )

    def _open_file(self) -> None:
        if path := QFileDialog.getOpenFileName(self._window, "Video", "", f"Video (*{' *'.join(VIDEO_SUFFIXES)})")[0]:
            self._controller.use_video(Path(path))

    def _align(self) -> None:
        if engine := self._controller.engine:
            given = (
                self._window,
                self._controller,
                engine,
                THEMES.get(self._controller.preferences.theme, THEMES["dark"]),
            )
            load = partial(import_module, "rtdoa.gui.aligning")  # its libraries take a second to load
            self._controller.jobs.run(load, lambda loaded: loaded.Aligning(*given).open())
