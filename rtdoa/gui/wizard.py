"""The calibration wizard: set-up, the walk through the angles, and the result."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QFileDialog,
    QHBoxLayout,
    QPushButton,
    QStackedWidget,
    QVBoxLayout,
    QWidget,
)

from rtdoa import storage
from rtdoa.arrays.calibration import Calibration
from rtdoa.audio.speaker import Speaker
from rtdoa.calibrate import signal
from rtdoa.calibrate.export import export_sofa
from rtdoa.calibrate.plan import ELEVATIONS_DEG
from rtdoa.calibrate.procedure import INSTRUCTIONS, SIMULATED, Procedure, instructions, simulated_hand, turntable
from rtdoa.calibrate.protractor import save_protractor
from rtdoa.calibrate.runs import Run
from rtdoa.calibrate.walk import Prompt
from rtdoa.engine.live import LiveEngine
from rtdoa.errors import RtdoaError
from rtdoa.gui import dialogs
from rtdoa.gui.controller import EngineController
from rtdoa.gui.jobs import Jobs
from rtdoa.gui.theme import Theme
from rtdoa.gui.widgets import NumberBox, plain_label, resize_within_screen
from rtdoa.gui.wizard_pages import DEFAULT_OUTPUT, PHONE, ResultPage, SetupPage, WalkPage, output_names

SETUP, WALK, RESULT = range(3)
HINTS = {  # by whether it is a slow turn
    False: "Turn the array until the loudspeaker is at the mark, and hold it still. Clockwise raises the azimuth.",
    True: "Turn the array slowly clockwise, seen from above, and hold it still at the mark.",
}


class Wizard(QDialog):
    def __init__(self, parent: QWidget, controller: EngineController, engine: LiveEngine, theme: Theme) -> None:
        super().__init__(parent)
        self._controller, self._engine, self._jobs, array = controller, engine, Jobs(), engine.setup.array
        self._procedure: Procedure | None = None
        self._run: Run | None = None
        self.calibration: Calibration | None = None
        self.setWindowTitle("Calibrate")
        self.heading, self.message, self.pages = plain_label(), plain_label(), QStackedWidget()
        self.heading.setStyleSheet("font-size: 16pt")
        self.message.setMinimumHeight(40)
        self.setup, self.walk, self._result = SetupPage(array), WalkPage(array, theme), ResultPage(theme)
        for page in (self.setup, self.walk, self._result):
            self.pages.addWidget(page)
        self.setup.signal.clicked.connect(lambda: self._write("rtdoa-signal.wav", signal.export_signal))
        self.setup.protractor.clicked.connect(lambda: self._write("rtdoa-protractor.pdf", save_protractor))
        self.angle, self._buttons, self._pages_of = QComboBox(), QHBoxLayout(), dict[QWidget, tuple[int, ...]]()
        self.angle.setAccessibleName("The angle to take again")
        self._buttons.addWidget(self.angle)
        self._pages_of[self.angle] = WALK, RESULT
        self.redo = self._button("Take again", self._redo, WALK, RESULT)
        self._buttons.addStretch()
        self.pause = self._button("Pause", self._pause, WALK)
        self.pause.setCheckable(True)
        self.pause.setStyleSheet(theme.toggle_style)
        self.finish = self._button("Finish with what I have", self._finish, WALK)
        self.ring = self._button("Add a ring…", self._ask_ring, RESULT)
        self.sofa = self._button("Export SOFA…", lambda: self._save("array.sofa", export_sofa), RESULT)
        self._button("Save a copy…", lambda: self._save("calibration.json", _save_copy), RESULT)
        self.resume = self._button("Go on with it", lambda: self._begin(self._run) if self._run else None, SETUP)
        self.start = self._button("Start", self._start, SETUP)
        self._button("Close", self.reject, SETUP, WALK, RESULT)
        layout = QVBoxLayout(self)
        for widget in (self.heading, self.message, self.pages):
            layout.addWidget(widget, int(widget is self.pages))
        layout.addLayout(self._buttons)
        resize_within_screen(self, 740, 540)
        self._jobs.failed.connect(self._failed)
        self._jobs.run(output_names, self.setup.output.addItems)
        self._offer(f"Calibrate {array.name}", SIMULATED if controller.scene else INSTRUCTIONS)

    def done(self, result: int) -> None:
        if self._procedure:
            self._procedure.stop()
        if scene := self._controller.scene:
            self._jobs.run(scene.resume)
        self._jobs.finish()
        super().done(result)

    def _button(self, text: str, act: Callable[[], object], *pages: int) -> QPushButton:
        self._buttons.addWidget(button := QPushButton(text))
        button.clicked.connect(lambda _checked=False: act())
        self._pages_of[button] = pages
        return button

    def _turn_to(self, page: int, heading: str, message: str) -> None:
        self.pages.setCurrentIndex(page)
        self.heading.setText(heading)
        self.message.setText(message)
        for widget, pages in self._pages_of.items():
            widget.setVisible(page in pages)
            widget.setEnabled(True)

    def _offer(self, heading: str, message: str) -> None:
        """The set-up, and any run that is unfinished."""
        run = Run.newest(self._engine.setup.array, self._engine.name)
        self._run = run = None if run is None or run.finished else run
        if run:
            message += f"\nA run is unfinished, with {len(run.taken_deg)} of {len(run.plan.azimuths_deg)} positions."
        self._turn_to(SETUP, heading, message)
        self.resume.setVisible(run is not None)
        self.start.setText("Start anew" if run else "Start")
        (self.resume if run else self.start).setDefault(True)

    def _failed(self, message: str) -> None:
        if self.pages.currentIndex() == WALK:
            self._offer("Calibration stopped", message)
        else:
            self.message.setText(message)

    def _start(self) -> None:
        try:
            self._begin(Run.new(self.setup.plan(self._engine.name)))
        except (RtdoaError, OSError) as error:
            self.message.setText(str(error))

    def _begin(self, run: Run, *redo_deg: float) -> None:
        scene, command, output = (
            self._controller.scene,
            self.setup.command.text().strip(),
            self.setup.output.currentText(),
        )
        self._run = run

        def work() -> Calibration | None:
            silent = scene or output == PHONE
            speaker = None if silent else Speaker(signal.PLAYBACK_RATE_HZ, None if output == DEFAULT_OUTPUT else output)
            turn = simulated_hand(scene, run.plan) if scene else turntable(command) if command else None
            self._procedure = Procedure(run, self._engine.feed, speaker, turn)
            for azimuth_deg in redo_deg:
                self._procedure.redo(azimuth_deg)
            if self.isHidden() or not self._procedure.walk(partial(self._jobs.post, self._prompt, run)):
                return None
            calibration = run.train(partial(self._jobs.post, self._training))[0]
            if calibration.helps:
                calibration.activate()
            return calibration

        self.pause.setChecked(False)
        self._turn_to(WALK, "Starting…", "")
        self.finish.setEnabled(False)
        self._jobs.run(work, self._finished)

    def _redo(self) -> None:
        if (azimuth_deg := self.angle.currentData()) is None:
            return
        if self.pages.currentIndex() == WALK and self._procedure:
            self._procedure.redo(azimuth_deg)
        elif self._run:
            self._begin(self._run, azimuth_deg)

    def _pause(self) -> None:
        if self._procedure:
            self._procedure.paused = self.pause.isChecked()

    def _finish(self) -> None:
        if self._procedure:
            self._procedure.finish()

    def _ask_ring(self) -> None:
        def begin() -> None:
            try:
                if self._run:
                    self._begin(Run.open(self._run.folder).ring(elevation.value()))
            except RtdoaError as error:
                self.message.setText(str(error))

        elevation = NumberBox(-ELEVATIONS_DEG[1], ELEVATIONS_DEG[1], 30, "°")
        text = "A case or a head casts another shadow from above. Raise or lower the loudspeaker, and turn once more."
        dialogs.ask(self, "Add a ring", text, {"Elevation": elevation}, begin, "Start")

    def _prompt(self, run: Run, prompt: Prompt) -> None:
        hint = instructions(run.plan) if run.plan.elevation_deg and not prompt.taken_deg else HINTS[run.plan.continuous]
        self.heading.setText(f"Turn to {prompt.azimuth_deg:g}°")
        self.message.setText(prompt.fault or hint)
        self.finish.setEnabled(prompt.can_finish)
        self.walk.show_prompt(prompt)
        if len(prompt.taken_deg) != self.angle.count():
            self._list(prompt.taken_deg)

    def _list(self, taken_deg: Sequence[float]) -> None:
        self.angle.clear()
        for azimuth_deg in taken_deg:
            self.angle.addItem(f"{azimuth_deg:g}°", azimuth_deg)

    def _training(self, what: str, done: int, total: int) -> None:
        self._turn_to(WALK, "Training…", "")
        self.walk.show_progress(what, done, total)
        for button in (self.redo, self.pause, self.finish):
            button.setEnabled(False)

    def _finished(self, calibration: Calibration | None) -> None:
        if calibration is None or self._run is None:
            return
        self.calibration, verdict = calibration, "It is no better than the bare geometry, so it is not used."
        if calibration.helps:
            self._controller.configure(calibration=calibration)
            verdict = "It is active now, and whenever you use this array on this device."
        self._result.show_calibration(calibration)
        self._list(self._run.taken_deg)
        figures = f"Mean error {calibration.before_deg:.2f}° before, {calibration.after_deg:.2f}° after"
        self._turn_to(RESULT, figures, f"{verdict} An angle that stands out can be taken again.")

    def _save(self, name: str, write: Callable[[Calibration, Path], None]) -> None:
        if self.calibration:
            self._write(name, partial(write, self.calibration))

    def _write(self, name: str, write: Callable[[Path], None]) -> None:
        if path := QFileDialog.getSaveFileName(self, "Save", name, options=QFileDialog.Option.DontConfirmOverwrite)[0]:
            self._jobs.run(lambda: write(Path(path)), lambda _: self.message.setText(f"Wrote {path}."))


def _save_copy(calibration: Calibration, path: Path) -> None:
    storage.check_free(path)
    calibration.save(path)
