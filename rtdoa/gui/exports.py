"""File > Export."""

import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

from PySide6.QtWidgets import QFileDialog, QWidget

from rtdoa import storage
from rtdoa.errors import RtdoaError
from rtdoa.gui.controller import EngineController
from rtdoa.gui.jobs import Jobs
from rtdoa.outputs.lines import CsvWriter, JsonWriter
from rtdoa.outputs.turn_lines import RttmWriter, TurnCsvWriter
from rtdoa.sessions.export import export_sources, export_stretch

NEEDS_RECORDING = "That is exported from a recording. Press Record, stop it, and choose File > Replay last recording."


class Exports:
    def __init__(self, parent: QWidget, controller: EngineController) -> None:
        self._parent, self._controller, self._jobs = parent, controller, Jobs()
        self._jobs.failed.connect(controller.told)
        self._closing = threading.Event()

    def picture(self, plots: QWidget) -> None:
        image = plots.grab().toImage()

        def write(path: Path) -> None:
            if not image.save(str(path)):
                raise RtdoaError(f"Cannot write {path}.", "Name it with .png, in a folder that you can write to.")

        self._save("bearings.png", write)

    def reports(self, name: str, writer: type[CsvWriter] | type[JsonWriter]) -> None:
        if (engine := self._controller.engine) is None or not self._analysed():
            return
        reports = engine.history.reports()

        def write(path: Path) -> None:
            with path.open("w", encoding="utf-8", newline="") as file:
                writer(file).write(reports)

        self._save(
            name,
            write,
            " It holds the last minutes; record a session to keep everything." * bool(self._controller.live),
        )

    def turns(self, suffix: Literal[".rttm", ".csv"]) -> None:
        """As the talkers' timeline shows them."""
        if (engine := self._controller.engine) is None or not self._analysed():
            return
        history, recording = engine.history, self._controller.player.recording.path if self._controller.player else None

        def write(path: Path) -> None:
            with path.open("w", encoding="utf-8", newline="") as file:
                writer = RttmWriter(file, recording) if suffix == ".rttm" else TurnCsvWriter(file)
                writer.write_turns(turn for turn in history.turns() if turn.id not in history.talkers.hidden)

        self._save(f"turns{suffix}", write)

    def stretch(self, span_s: tuple[float, float] | None) -> None:
        if (player := self._controller.player) is None:
            self._controller.told.emit(NEEDS_RECORDING)
        elif span_s is None:
            self._controller.told.emit("Press Select, and drag the edges of the shaded stretch in the overview.")
        else:
            self._save("stretch.wav", lambda path: export_stretch(player.recording, *span_s, path))

    def sources(self) -> None:
        if (player := self._controller.player) is None:
            self._controller.told.emit(NEEDS_RECORDING)
            return
        if not self._analysed() or not (
            folder := QFileDialog.getExistingDirectory(self._parent, "Folder for the sources")
        ):
            return
        recording, reports = player.recording, player.history.reports()
        self._jobs.run(
            lambda: export_sources(recording, reports, Path(folder), partial(self._progress, "Separating")),
            lambda paths: self._controller.told.emit(f"Wrote {len(paths)} sources to {folder}."),
        )

    def video(self, *, level: bool) -> None:
        if (player := self._controller.player) is None:
            self._controller.told.emit(NEEDS_RECORDING)
            return
        recording, history, track = player.recording, player.history, player.video_track if player.video else None

        def write(path: Path) -> None:
            from rtdoa.gui.video_export import export_video  # late, as it loads FFmpeg

            export_video(recording, history, track, path, partial(self._progress, "Writing the video"), level=level)

        if self._analysed():
            self._save("bearings.mp4", write)

    def close(self) -> None:
        self._closing.set()
        self._jobs.finish(wait_s=5)

    def _progress(self, what: str, done: int, total: int) -> None:
        if self._closing.is_set():
            raise RtdoaError("The export was stopped.")
        self._jobs.post(self._controller.told.emit, f"{what}: {done / max(total, 1):.0%}")

    def _analysed(self) -> bool:
        if waiting := bool(self._controller.player and self._controller.player.analysing):
            self._controller.told.emit("The analysis is still running. Export again when the overview is complete.")
        return not waiting

    def _save(self, name: str, write: Callable[[Path], None], remark: str = "") -> None:
        unasked = QFileDialog.Option.DontConfirmOverwrite  # as the answer would change nothing
        chosen = QFileDialog.getSaveFileName(self._parent, "Export", name, f"*{Path(name).suffix}", "", unasked)[0]
        if not chosen:
            return
        path = Path(chosen + Path(name).suffix * (Path(chosen).suffix.lower() != Path(name).suffix))

        def write_new() -> None:
            storage.check_free(path)
            write(path)

        self._jobs.run(write_new, lambda _: self._controller.told.emit(f"Wrote {path}.{remark}"))
