"""The dialog that orients an array by voice."""

from PySide6.QtWidgets import QDialog, QDialogButtonBox, QVBoxLayout, QWidget

from rtdoa.arrays.catalogue import as_own
from rtdoa.calibrate.orient import Orientation, sides_deg
from rtdoa.calibrate.orient_guide import Guide
from rtdoa.engine.live import LiveEngine
from rtdoa.gui.controller import EngineController
from rtdoa.gui.dial import TargetDial
from rtdoa.gui.jobs import Jobs
from rtdoa.gui.theme import Theme
from rtdoa.gui.widgets import plain_label, resize_within_screen

INTRODUCTION = (
    "Speak from the front, and then from the left. That sets the zero direction, which way round bearings run, and "
    "the order of the channels. It takes half a minute, and you need not touch the computer."
)


class Orienting(QDialog):
    def __init__(self, parent: QWidget, controller: EngineController, engine: LiveEngine, theme: Theme) -> None:
        super().__init__(parent)
        self._controller, self._engine, self._scene, self._jobs = controller, engine, controller.scene, Jobs()
        self._guide = Guide(engine.feed, engine.setup.array, self._ask)
        self.setWindowTitle("Orient")
        resize_within_screen(self, 560, 560)
        self.heading, self.message = plain_label(f"Orient {engine.setup.array.name}"), plain_label(INTRODUCTION)
        self.heading.setStyleSheet("font-size: 20pt")  # it is read from across the room
        self.message.setMinimumHeight(54)
        self._dial = TargetDial(theme, "you")
        buttons, layout = QDialogButtonBox(QDialogButtonBox.StandardButton.Close), QVBoxLayout(self)
        self.start = buttons.addButton("Start", QDialogButtonBox.ButtonRole.ActionRole)
        self.start.setDefault(True)
        self.start.clicked.connect(self._begin)
        buttons.rejected.connect(self.reject)
        for widget in (self.heading, self.message, self._dial, buttons):
            layout.addWidget(widget, int(widget is self._dial))
        self._jobs.failed.connect(self._failed)

    def done(self, result: int) -> None:
        self._guide.stop()
        if self._scene:
            self._jobs.run(self._scene.resume)
        self._jobs.finish()
        super().done(result)

    def _begin(self) -> None:
        self.start.setEnabled(False)
        self._jobs.run(self._guide.run, self._finished)

    def _ask(self, side: int, text: str) -> None:
        azimuth_deg = sides_deg(self._engine.setup.array)[side]
        self._jobs.post(self._show, ("From the front", "Now from the left")[side], text, azimuth_deg)
        if self._scene:
            self._scene.speak_from(azimuth_deg)

    def _show(self, heading: str, text: str, azimuth_deg: float | None) -> None:
        self.heading.setText(heading)
        self.message.setText(text)
        self._dial.target_deg = azimuth_deg
        self._dial.update()

    def _failed(self, message: str) -> None:
        self._show("Not oriented", message, None)
        self.start.setEnabled(True)

    def _finished(self, result: Orientation) -> None:
        if self.isHidden():
            return
        own = as_own(result.array)
        kept = "It is saved as your array, which this input now uses, in the commands too."
        self._show("Oriented", " ".join([*result.changes, "The demo is not saved." if self._scene else kept]), None)
        self._dial.set_look(self._dial.theme, own)
        self.start.hide()
        if not self._scene:
            self._controller.keep_array(own)
