"""The large view, in tabs: the polar plot, the map and the camera."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QTabWidget

from rtdoa.dsp.frames import STEP_S
from rtdoa.engine.base import Engine
from rtdoa.engine.meter import KEPT_S
from rtdoa.gui.direction_views import CameraView, MapView
from rtdoa.gui.overlay import TRAIL_S, TRAIL_STEP_S, Overlay
from rtdoa.gui.polar import PolarPlot
from rtdoa.gui.theme import Theme
from rtdoa.imaging.projections import map_projection
from rtdoa.report import REPORT_LAG_S, Report
from rtdoa.settings import Setup

CAMERA_OFF = "The camera is off. Choose Camera > Turn on or, for a recording, Camera > Open a video file."
NOT_ALIGNED = "To lay the sound over this, choose Camera > Align."
REPORT_AFTER_S = REPORT_LAG_S + STEP_S / 2  # the newest report by then is the one nearest to a frame's moment


class Views(QTabWidget):
    picked = Signal(object)  # what to listen to, or None
    chosen = Signal(int)  # an id, to name, merge or hide

    def __init__(self, theme: Theme) -> None:
        super().__init__(documentMode=True)
        self.setAccessibleName("View")
        self.polar, self.map, self.camera = PolarPlot(theme), MapView(theme), CameraView(theme)
        for name, view in (("Bearings", self.polar), ("Map", self.map), ("Camera", self.camera)):
            self.addTab(view, name)
            view.picked.connect(self.picked)
            view.chosen.connect(self.chosen)
        self.tabBar().setAccessibleName("View")
        self.level = QCheckBox("Level in dB")
        self.level.setToolTip("Shows how loud each direction is, in place of its probability.")
        self.setCornerWidget(self.level)
        self.level.setEnabled(False)
        self.currentChanged.connect(lambda _: self.level.setEnabled(self.currentWidget() is not self.polar))
        self._has_height = False
        self._lens: tuple[object, ...] = ()
        self._overlaid: tuple[object, ...] = ()

    def set_look(self, theme: Theme, setup: Setup | None, rate_hz: int) -> None:
        projection = map_projection(setup.array.coverage) if setup else None
        self.polar.set_look(theme, setup.array if setup else None)
        self.polar.ignored = setup.ignore if setup else ()
        self.map.set_look(theme, projection)
        self.map.overlay = Overlay(projection, setup, rate_hz) if setup and projection else None
        self.camera.theme = theme
        if setup is None:
            return
        self.setTabEnabled(self.indexOf(self.map), projection is not None)
        # From above, an array that tells height shows little of what it knows.
        if setup.array.coverage.has_height != self._has_height and self.currentWidget() is not self.camera:
            self.setCurrentWidget(self.map if setup.array.coverage.has_height else self.polar)
        self._has_height = setup.array.coverage.has_height

    def show_report(self, engine: Engine | None, report: Report, truth_deg: list[float]) -> None:
        if self.currentWidget() is self.polar:
            self.polar.show_report(
                report, _trail(engine, report), truth_deg, engine.listener.target if engine else None
            )
        elif self.currentWidget() is self.map:
            self._overlay(self.map, engine, report)

    def show_video(self, engine: Engine | None) -> None:
        """Call at least as often as frames come."""
        if self.currentWidget() is not self.camera:
            return
        if engine is None or (video := engine.video) is None:
            self.camera.show_frame(None, CAMERA_OFF)
            return
        pose, lag_s = engine.camera_pose, engine.camera_pose.lag_s if engine.camera_pose else 0.0
        if (frame := video.frame_at(engine.pictured_s + lag_s)) is None:
            self.camera.show_frame(None, video.problem or "No picture at this moment.")
            return
        if self._lens != (lens := (pose, engine.setup, frame.aspect)):
            self._lens, pinhole = lens, pose.projection(engine.setup.array, frame.aspect) if pose else None
            self.camera.overlay = Overlay(pinhole, engine.setup, engine.rate_hz) if pinhole else None
        self.camera.show_frame(frame, "" if self.camera.overlay else NOT_ALIGNED)
        report = Report(0, []) if engine.stalled else engine.history.at(frame.time_s - lag_s + REPORT_AFTER_S)
        if self._overlaid != (overlaid := (lens, report, engine.listener.target, self.level.isChecked())):
            self._overlaid = overlaid
            self._overlay(self.camera, engine, report)

    def _overlay(self, view: MapView | CameraView, engine: Engine | None, report: Report) -> None:
        if view.overlay:
            audio = engine.meter.newest(KEPT_S) if engine and self.level.isChecked() else None
            view.overlay.show(report, _trail(engine, report), audio)
        view.target = engine.listener.target if engine else None
        view.update()


def _trail(engine: Engine | None, report: Report) -> list[Report]:
    return engine.history.between(report.time - TRAIL_S, report.time, TRAIL_STEP_S) if engine else []
