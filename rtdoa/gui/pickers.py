"""The tool bar's choices: input, array, mode, calibration and sensitivity."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QComboBox, QFileDialog, QHBoxLayout, QLabel, QSlider, QWidget

from rtdoa.arrays.catalogue import own_paths, presets
from rtdoa.arrays.files import FOREIGN
from rtdoa.gui.controller import EngineController
from rtdoa.simulate.demo import DEVICE_NAME

MODE_TIPS = {
    "multi": "Any sound, several sources: the neural network.",
    "tone": "One pure tone, with the most exact bearing: curve fit, PPMCC and SVR.",
    "srp": "The classical steered response power, for reference.",
    "music": "The classical MUSIC, for reference.",
}
BROWSE, RESCAN = "<browse>", "<rescan>"


def array_choices(controller: EngineController) -> dict[str, str]:
    """Each label, and the preset's name or the file that it stands for."""
    files = {Path(path).name: path for path in controller.preferences.array_files}
    own = {key: str(path) for key, path in own_paths().items()}
    return own | {preset.name: key for key, preset in presets().items()} | files | {"Array file…": BROWSE}


def browse_array(parent: QWidget, controller: EngineController) -> str:
    path = QFileDialog.getOpenFileName(parent, "Array file", "", f"Array files (*.toml *.sofa *{' *'.join(FOREIGN)})")[
        0
    ]
    if path and path not in controller.preferences.array_files:
        controller.preferences.array_files.append(path)
    return path


class Pickers(QWidget):
    def __init__(self, controller: EngineController) -> None:
        super().__init__()
        self._controller, self._row = controller, QHBoxLayout(self)
        self._row.setContentsMargins(0, 0, 0, 0)
        self.input = self._picker("Input", "The device to listen with.", self._input_chosen, 9)
        self.array = self._picker(
            "Array", "Where the microphones are: a preset, or your own file.", self._array_chosen, 9
        )
        self.mode = self._picker(
            "Mode", "How bearings are made.", lambda mode: controller.configure(mode=mode, only=None), 0
        )
        self.voices = QCheckBox("Voices only")
        self.voices.setToolTip("Leaves out fans, machines and every other sound that is not speech.")
        self.voices.clicked.connect(lambda on: controller.configure(only="speech" if on else None))
        self._row.addWidget(self.voices)
        self.calibration = self._picker("", "Which measured response to steer with.", self._calibration_chosen, 0)
        self.sensitivity = QSlider(Qt.Orientation.Horizontal)
        self.sensitivity.setRange(5, 95)
        self.sensitivity.setSingleStep(5)
        self.sensitivity.setTracking(False)
        self.sensitivity.setFixedWidth(80)
        self.sensitivity.setToolTip("Further right finds fainter sources, and shows more that are not there.")
        self.sensitivity.valueChanged.connect(lambda percent: controller.configure(sensitivity=percent / 100))
        self._row.addWidget(QLabel("Sensitivity"))
        self._row.addWidget(self.sensitivity)

    def refresh(self) -> None:
        controller, engine = self._controller, self._controller.engine
        setup = engine.setup if engine else None
        inputs = {name: name for name in [DEVICE_NAME, *controller.launcher.inputs]} | {
            "Look for devices again": RESCAN
        }
        _fill(self.input, inputs, engine.name if engine else controller.input or "Choose…")
        _fill(self.array, array_choices(controller), setup.array.name if setup else "Choose…")
        _fill(self.mode, {mode: mode for mode in MODE_TIPS}, setup.mode if setup else controller.preferences.mode)
        for index, tip in enumerate(MODE_TIPS.values()):
            self.mode.setItemData(index, tip, Qt.ItemDataRole.ToolTipRole)
        self.voices.setEnabled(self.mode.currentText() == "multi")
        self.voices.setChecked(bool(setup.only if setup else controller.preferences.only))
        calibrations = {"Uncalibrated": "none", "Calibrated": "auto", "From a file…": BROWSE}
        _fill(self.calibration, calibrations, "Calibrated" if setup and setup.calibration else "Uncalibrated")
        self.sensitivity.blockSignals(True)
        self.sensitivity.setValue(round(100 * (setup.sensitivity if setup else controller.preferences.sensitivity)))
        self.sensitivity.blockSignals(False)
        for picker in (self.input, self.array):  # a change would end the recording
            picker.setEnabled(controller.recorder is None)
        self.calibration.setEnabled(engine is not None)

    def _picker(self, label: str, tip: str, chosen: Callable[[str], None], stretch: int) -> QComboBox:
        box = QComboBox()
        box.setToolTip(tip)
        box.setAccessibleName(label or "Calibration")
        if stretch:
            box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
            box.setMinimumContentsLength(8)
            box.view().setMinimumWidth(320)
        box.activated.connect(lambda index: chosen(box.itemData(index)) if box.itemData(index) else None)
        if label:
            self._row.addWidget(QLabel(label))
        self._row.addWidget(box, stretch)
        return box

    def _input_chosen(self, name: str) -> None:
        if name == RESCAN:
            self._controller.open_any()
        else:
            self._controller.open_input(name)

    def _array_chosen(self, array: str) -> None:
        if array := browse_array(self, self._controller) if array == BROWSE else array:
            self._controller.choose_array(array)
        self.refresh()

    def _calibration_chosen(self, choice: str) -> None:
        if choice := QFileDialog.getOpenFileName(self, "Calibration")[0] if choice == BROWSE else choice:
            self._controller.choose_calibration(choice)
        self.refresh()


def _fill(box: QComboBox, choices: dict[str, str], current: str) -> None:
    box.clear()
    if current not in choices:
        box.addItem(current)
    for label, value in choices.items():
        box.addItem(label, value)
    box.setCurrentText(current)
