"""The calibration wizard: set-up, the walk through the angles, and the result."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pyqtgraph as pg
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QFileDialog,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QProgressBar,
    QPushButton,
    QStackedWidget,
    QVBoxLayout,
    QWidget,
)

from rtdoa.arrays.calibration import Calibration
from rtdoa.audio.devices import list_devices
from rtdoa.audio.speaker import Speaker
from rtdoa.calibrate import signal
from rtdoa.calibrate.procedure import INSTRUCTIONS, SIMULATED, Procedure, Prompt, simulated_turntable, turntable
from rtdoa.calibrate.protractor import save_protractor
from rtdoa.calibrate.takes import Plan, Run, default_range_deg
from rtdoa.engine.live import LiveEngine
from rtdoa.errors import RtdoaError
from rtdoa.gui.controller import EngineController
from rtdoa.gui.dial import TargetDial
from rtdoa.gui.dialogs import number, plain_label
from rtdoa.gui.jobs import Jobs
from rtdoa.gui.plots import Plot
from rtdoa.gui.theme import Theme
from rtdoa.outputs.colours import SOURCE_COLOURS

DEFAULT_OUTPUT, PHONE = "The default output", "A phone (export the signal for it)"
SETUP, WALK, RESULT = range(3)


class Wizard(QDialog):
    def __init__(self, parent: QWidget, controller: EngineController, engine: LiveEngine, theme: Theme) -> None:
        super().__init__(parent)
        self._controller, self._engine, self._array, self._jobs = controller, engine, engine.setup.array, Jobs()
        self._procedure: Procedure | None = None
        self.calibration: Calibration | None = None
        self.setWindowTitle("Calibrate")
        self.resize(660, 560)
        self.heading, self.message, self.progress = plain_label(), plain_label(), QProgressBar()
        self.heading.setStyleSheet("font-size: 16pt")
        self.message.setMinimumHeight(54)
        self._dial = TargetDial(theme, "loudspeaker")
        self._dial.set_look(theme, self._array)
        self._errors = Plot(
            "At each azimuth, the error of a fit that left it out.", left="Error (°)", bottom="Azimuth (°)"
        )
        self._errors.set_theme(theme)
        self._errors.addLegend(labelTextColor=theme.text)
        self.pages = QStackedWidget()
        for page in (self._setup_page(), self._dial, self._errors):
            self.pages.addWidget(page)
        self.angle, self.redo, self.start = QComboBox(), QPushButton("Take again"), QPushButton("Start")
        self._save, close = QPushButton("Save a copy…"), QPushButton("Close")
        self.start.clicked.connect(lambda: self._begin([]))
        self.redo.clicked.connect(self._redo)
        self._save.clicked.connect(lambda: self.calibration and self._write("calibration.json", self.calibration.save))
        close.clicked.connect(self.reject)
        buttons, layout = QHBoxLayout(), QVBoxLayout(self)
        for button in (self.angle, self.redo, None, self._save, self.start, close):
            buttons.addWidget(button or QWidget(), 0 if button else 1)
        for widget in (self.heading, self.message, self.pages, self.progress):
            layout.addWidget(widget, int(widget is self.pages))
        layout.addLayout(buttons)
        self.start.setDefault(True)
        self._jobs.failed.connect(lambda message: self._turn_to(SETUP, "Calibration stopped", message))
        self._jobs.run(_output_names, self.output.addItems)
        self._turn_to(SETUP, f"Calibrate {self._array.name}", SIMULATED if controller.scene else INSTRUCTIONS)

    def done(self, result: int) -> None:
        if self._procedure:
            self._procedure.stop()
        if scene := self._controller.scene:
            self._jobs.run(scene.resume)
        self._jobs.finish()
        super().done(result)

    def _setup_page(self) -> QWidget:
        page, (start_deg, stop_deg) = QWidget(), default_range_deg(self._array)
        self.step = number(0.5, 72, 30 if self._controller.scene else 2, "°", 1)
        self.first, self.last = number(-360, 720, start_deg, "°"), number(-360, 720, stop_deg, "°")
        self.output, self.command = QComboBox(), QLineEdit(placeholderText="Optional, such as: turn-to {azimuth}")
        self.output.addItems([DEFAULT_OUTPUT, PHONE])
        export, protractor = QPushButton("Export the signal…"), QPushButton("Save a protractor to print…")
        export.clicked.connect(lambda: self._write("rtdoa-signal.wav", signal.export_signal))
        protractor.clicked.connect(lambda: self._write("rtdoa-protractor.pdf", save_protractor))
        form = QFormLayout(page)
        rows = {
            "Step": self.step,
            "From": self.first,
            "To": self.last,
            "Play through": self.output,
            "Turntable": self.command,
        }
        for label, widget in [*rows.items(), ("", export), ("", protractor)]:
            form.addRow(label, widget)
        form.addRow(
            plain_label("A position takes under 3 s. A quick run at 30° is worth doing. An unfinished run resumes.")
        )
        return page

    def _turn_to(self, page: int, heading: str, message: str) -> None:
        self.pages.setCurrentIndex(page)
        self.heading.setText(heading)
        self.message.setText(message)
        self.start.setVisible(page == SETUP)
        self._save.setVisible(page == RESULT)
        self.progress.setVisible(page == WALK)
        for widget in (self.angle, self.redo):
            widget.setVisible(page != SETUP)
            widget.setEnabled(True)

    def _begin(self, redo_deg: list[float]) -> None:
        scene, command, output = self._controller.scene, self.command.text().strip(), self.output.currentText()
        step_deg, range_deg = self.step.value(), (self.first.value(), self.last.value())

        def work() -> Calibration | None:
            run = Run.begin(Plan.of(self._array, self._engine.name, step_deg, range_deg), reopen=bool(redo_deg))
            silent = scene or output == PHONE
            speaker = None if silent else Speaker(signal.PLAYBACK_RATE_HZ, None if output == DEFAULT_OUTPUT else output)
            turn = simulated_turntable(scene) if scene else turntable(command) if command else None
            self._procedure = Procedure(run, self._engine.feed, speaker, turn)
            self._procedure.redo(redo_deg)
            if self.isHidden() or not self._procedure.walk(
                lambda prompt: self._jobs.post(self._prompt, prompt, _taken(run))
            ):
                return None
            calibration = run.train(lambda *state: self._jobs.post(self._training, *state))[0]
            if calibration.helps:
                calibration.activate()
            self._jobs.post(self._list_taken, _taken(run))
            return calibration

        self._turn_to(WALK, "Starting…", "")
        self._jobs.run(work, self._finished)

    def _redo(self) -> None:
        if (azimuth_deg := self.angle.currentData()) is None:
            return
        if self.pages.currentIndex() == WALK and self._procedure:
            self._procedure.redo([azimuth_deg])
        else:
            self._begin([azimuth_deg])

    def _prompt(self, prompt: Prompt, taken_deg: list[float]) -> None:
        hint = "Turn the array clockwise, seen from above, until the loudspeaker is at the mark. Then hold it still."
        self._turn_to(WALK, f"Turn to {prompt.azimuth_deg:g}°", prompt.fault or hint)
        self._dial.target_deg = prompt.azimuth_deg
        self._list_taken(taken_deg)
        self.progress.setRange(0, prompt.total)
        self.progress.setValue(prompt.done)

    def _list_taken(self, taken_deg: list[float]) -> None:
        if taken_deg != self._dial.done_deg:
            self._dial.done_deg = taken_deg
            self.angle.clear()
            for azimuth_deg in reversed(taken_deg):
                self.angle.addItem(f"{azimuth_deg:g}°", azimuth_deg)
        self._dial.update()

    def _training(self, what: str, done: int, total: int) -> None:
        self._turn_to(WALK, "Training…", what)
        self.redo.setEnabled(False)
        self.progress.setRange(0, total)
        self.progress.setValue(done)

    def _finished(self, calibration: Calibration | None) -> None:
        if calibration is None:
            return
        self.calibration = calibration
        self._errors.clear()
        curves = {"Bare geometry": calibration.errors_before_deg, "Calibrated": calibration.errors_after_deg}
        for (name, errors_deg), colour in zip(curves.items(), SOURCE_COLOURS, strict=False):
            self._errors.plot(calibration.azimuths_deg, errors_deg, pen=pg.mkPen(colour, width=2), name=name)
        self._errors.autoRange()
        figures = f"Mean error {calibration.before_deg:.2f}° before, {calibration.after_deg:.2f}° after"
        if calibration.helps:
            self._controller.configure(calibration=calibration)
            self._turn_to(RESULT, figures, "It is active now, and whenever you use this array on this device.")
        else:
            self._turn_to(
                RESULT, figures, "It is no better than the bare geometry, so it is not used. Take any outliers again."
            )

    def _write(self, name: str, write: Callable[[Path], None]) -> None:
        if path := QFileDialog.getSaveFileName(self, "Save", name, options=QFileDialog.Option.DontConfirmOverwrite)[0]:
            self._jobs.run(lambda: write(Path(path)), lambda _: self.message.setText(f"Wrote {path}."))


def _taken(run: Run) -> list[float]:
    return sorted(set(run.plan.azimuths_deg) - set(run.remaining_deg))


def _output_names() -> list[str]:
    with suppress(RtdoaError):
        return list(dict.fromkeys(device.name for device in list_devices("output")))
    return []
