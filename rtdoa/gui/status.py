"""The banner for what needs the user, and the status line for what does not."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QLabel, QSizePolicy, QStatusBar

from rtdoa.arrays.geometry import Pose
from rtdoa.gui.controller import EngineController
from rtdoa.gui.theme import Theme
from rtdoa.gui.transport import clock


class Banner(QLabel):
    """Any lasting problem, and the newest message, which a click dismisses."""

    def __init__(self) -> None:
        super().__init__(wordWrap=True, textFormat=Qt.TextFormat.PlainText)
        self.setToolTip("Click it, or press Esc, to dismiss it.")
        self.setAccessibleName("Notice")
        self._message = ""
        self._theme: Theme | None = None

    def tell(self, message: str) -> None:
        self._message = message

    def draw(self, problem: str | None, theme: Theme) -> None:
        if theme is not self._theme:
            self._theme = theme
            self.setStyleSheet(f"QLabel {{ background: {theme.notice}; color: {theme.text}; padding: 5px 8px; }}")
        self.setText("\n".join(text for text in (problem, self._message) if text))
        self.setVisible(bool(self.text()))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._message = ""


class StatusLine(QStatusBar):
    def __init__(self) -> None:
        super().__init__()
        self.source, self.health = (QLabel(textFormat=Qt.TextFormat.PlainText) for _ in range(2))
        self.health.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.health.setToolTip(
            "Latency: from the newest sample in a report reaching the device, to the report being ready.\n"
            "Drops: the times that audio was lost or skipped, and how much in all."
        )
        for label in (self.source, self.health):
            label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)  # new text moves nothing
            self.addWidget(label, 2 if label is self.source else 3)

    def draw(self, controller: EngineController) -> None:
        source, health = [], []
        if engine := controller.engine:
            source = [f"{engine.channels} channels at {engine.rate_hz / 1000:g} kHz"]
            if (pose := engine.setup.array.pose) != Pose():
                source.append(str(pose))
            if band_hz := engine.setup.band_hz:
                source.append("{:g} to {:g} Hz only".format(*band_hz))
            if target := engine.listener.target:
                aim = (
                    engine.history.talkers.names.get(target.id, f"source {target.id}")
                    if target.id > 0
                    else f"{target.azimuth:.0f}°" + (f", {target.elevation:z.0f}° up" if target.elevation else "")
                )
                source.append(f"aimed at {aim}, muted" if engine.listener.muted else f"listening to {aim}")
        if live := controller.live:
            health = [f"latency {round(100 * live.latency_s) * 10} ms", f"drops {live.drops} ({live.lost_s:.2f} s)"]
            if live.video:
                health.insert(0, "camera on")
            if live.recorder:
                health.insert(0, f"● recording {clock(live.recorder.recorded_s)}")
        elif player := controller.player:
            analysing = f"analysing, {100 * player.history.end_s / max(player.duration_s, 1e-3):.0f} %"
            health = [
                analysing if player.analysing else "analysed anew" if player.reanalysed else "reports as recorded"
            ]
            if header := player.recording.header:
                health.append(header.started[:19].replace("T", " "))
        if controller.outlets:
            health.append(
                f"sending to {sum(outlet.connected for outlet in controller.outlets)} of {len(controller.outlets)}"
            )
        self.source.setText(" " + "  ·  ".join(source))
        self.health.setText("  ·  ".join(health))
