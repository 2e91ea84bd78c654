"""The dialog that aligns a camera. Each clap keeps its picture, so one person can clap first and click afterwards."""

from itertools import pairwise

import msgspec
import numpy as np
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QHBoxLayout, QLabel, QVBoxLayout, QWidget

from rtdoa.dsp.angles import unit_vectors
from rtdoa.engine.base import Engine
from rtdoa.errors import RtdoaError
from rtdoa.gui.controller import EngineController
from rtdoa.gui.direction_views import CameraView
from rtdoa.gui.theme import Theme
from rtdoa.gui.widgets import NumberBox, plain_label, resize_within_screen
from rtdoa.imaging.alignment import LEAST_SIGHTINGS, Sighting, align
from rtdoa.imaging.camera_pose import MOST_LAG_S
from rtdoa.report import REPORT_LAG_S, Report
from rtdoa.video.frames import Frame

CLAP = "Clap at five places that the camera sees, 2 m away or more: near its four corners, and in the middle."
LOOK_MS = 30
SURE, NEW_PLACE_DEG, STEADY_DEG, MOST_WAITING = 0.7, 8.0, 3.0, 12


class Aligning(QDialog):
    def __init__(self, parent: QWidget, controller: EngineController, engine: Engine, theme: Theme) -> None:
        super().__init__(parent)
        self.setWindowTitle("Align the camera")
        self._controller, self._engine = controller, engine
        self.pose, self.waiting = engine.camera_pose, list[tuple[np.ndarray, Frame]]()
        self._sightings, self._heard, self._until_s = list[Sighting](), list[np.ndarray](), engine.now_s
        self.message, self.view = plain_label(CLAP), CameraView(theme)
        self.view.clicked.connect(self._clicked)
        self.lag = NumberBox(-MOST_LAG_S, MOST_LAG_S, self.pose.lag_s if self.pose else 0, " s", 2)
        self.lag.setSingleStep(0.02)
        self.lag.setAccessibleName("The picture lags by")
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Save | QDialogButtonBox.StandardButton.Cancel)
        self.save = buttons.button(QDialogButtonBox.StandardButton.Save)
        self.save.setEnabled(self.pose is not None)
        self.skip = buttons.addButton("Not in the picture", QDialogButtonBox.ButtonRole.ActionRole)
        self.skip.clicked.connect(lambda: self.waiting and self.waiting.pop(0))
        buttons.addButton("Start again", QDialogButtonBox.ButtonRole.ResetRole).clicked.connect(self._restart)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        row, layout = QHBoxLayout(), QVBoxLayout(self)
        for widget in (QLabel(self.lag.accessibleName()), self.lag, buttons):
            row.addWidget(widget, int(widget is buttons))
        layout.addWidget(self.message)
        layout.addWidget(self.view, 1)
        layout.addLayout(row)
        resize_within_screen(self, 900, 600)
        timer = QTimer(self, interval=LOOK_MS)
        timer.timeout.connect(self._look)
        self.finished.connect(timer.stop)
        timer.start()

    def accept(self) -> None:
        if self.pose:
            self._controller.keep_camera_pose(msgspec.structs.replace(self.pose, lag_s=self.lag.value()))
        super().accept()

    def _look(self) -> None:
        engine, lag_s = self._engine, self.lag.value()
        if (video := engine.video) is None:
            return
        reports = engine.history.between(max(self._until_s, engine.now_s - 0.3) - 0.06, engine.now_s)
        for before, report in pairwise(reports):
            if frame := video.frame_at(report.time - REPORT_LAG_S + lag_s):
                self._hear(before, report, frame)
        self._until_s = engine.now_s
        frame = self.waiting[0][1] if self.waiting else video.frame_at(engine.pictured_s + lag_s)
        more = f" {len(self.waiting) - 1} more are waiting." * (len(self.waiting) > 1)
        self.view.show_frame(frame, f"Click where that sound was made.{more}" if self.waiting else "Listening")
        self.skip.setEnabled(bool(self.waiting))

    def _hear(self, before: Report, report: Report, frame: Frame) -> None:
        """Takes a lone, sure source that two reports agree on, if none has been taken near it."""
        if len(report.sources) != 1 or len(before.sources) != 1 or report.sources[0].confidence < SURE:
            return
        first, second = (
            unit_vectors(each.sources[0].azimuth - (each.heading or 0), each.sources[0].elevation or 0)
            for each in (before, report)
        )
        is_new = all(second @ other < np.cos(np.deg2rad(NEW_PLACE_DEG)) for other in self._heard)
        if is_new and first @ second > np.cos(np.deg2rad(STEADY_DEG)) and len(self.waiting) < MOST_WAITING:
            self._heard.append(direction := (first + second) / np.linalg.norm(first + second))
            self.waiting.append((direction, frame))

    def _clicked(self, place: np.ndarray) -> None:
        if not self.waiting or self.view.frame is not self.waiting[0][1]:
            return
        direction, frame = self.waiting.pop(0)
        self._sightings.append(Sighting(direction, place))
        self.view.marks.append(place)
        if len(self._sightings) < LEAST_SIGHTINGS:
            return
        try:
            self.pose, error_deg, wrong = align(self._engine.setup.array, self._sightings, frame.aspect)
        except RtdoaError as error:
            self.pose, text = None, str(error)
        else:
            agree = f"{len(self._sightings) - wrong} of {len(self._sightings)} claps agree within {error_deg:.1f}°"
            text = f"{agree}, and the camera sees {self.pose.fov_deg:.0f}° across. Save, or add more."
        self.message.setText(text)
        self.save.setEnabled(self.pose is not None)

    def _restart(self) -> None:
        for kept in (self.waiting, self._sightings, self._heard, self.view.marks):
            kept.clear()
        self.message.setText(CLAP)
