"""The tool bar's choices: input, array, mode, calibration and sensitivity."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QResizeEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QCheckBox,
    QComboBox,
    QFileDialog,
    QHBoxLayout,
    QLabel,
    QSizePolicy,
    QSlider,
    QToolButton,
    QWidget,
)

from rtdoa.arrays.catalogue import own_paths, presets
from rtdoa.arrays.files import FOREIGN
from rtdoa.gui.controller import EngineController
from rtdoa.simulate.demo import DEVICE_NAME

MODES = {  # each one's name in plain words, and its tool tip
    "multi": ("Any sound", "Several sources at once: the neural network. On the command line it is multi."),
    "tone": ("One pure tone", "The most exact bearing of a tone: curve fit, PPMCC and SVR. It is tone."),
    "srp": ("Classic: beam scan", "The steered response power, for reference. It is srp."),
    "music": ("Classic: subspace", "The MUSIC algorithm, for reference. It is music."),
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
    def __init__(self, controller: EngineController, *actions: QAction) -> None:
        super().__init__()
        self._controller, self._rows = controller, QBoxLayout(QBoxLayout.Direction.LeftToRight, self)
        self._rows.setContentsMargins(0, 0, 0, 0)
        self._rows.setSizeConstraint(QBoxLayout.SizeConstraint.SetNoConstraint)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)  # it wraps, rather than hold the width
        self._rows.addLayout(first := QHBoxLayout(), 1)
        self._rows.addLayout(second := QHBoxLayout())
        self._row = first
        self.input = self._picker("Input", "The device to listen with.", self._input_chosen, 9)
        self.array = self._picker(
            "Array", "Where the microphones are: a preset, or your own file.", self._array_chosen, 9
        )
        self.calibration = self._picker("", "Which measured response to steer with.", self._calibration_chosen, 0)
        self._row = second
        self.mode = self._picker(
            "Mode", "How bearings are made.", lambda mode: controller.configure(mode=mode, only=None), 0
        )
        self.voices = QCheckBox("Voices only")
        self.voices.setToolTip("Leaves out fans, machines and every other sound that is not speech.")
        self.voices.clicked.connect(lambda on: controller.configure(only="speech" if on else None))
        self._row.addWidget(self.voices)
        self.sensitivity = QSlider(Qt.Orientation.Horizontal)
        self.sensitivity.setAccessibleName("Sensitivity")
        self.sensitivity.setRange(5, 95)
        self.sensitivity.setSingleStep(5)
        self.sensitivity.setTracking(False)
        self.sensitivity.setFixedWidth(80)
        self.sensitivity.setToolTip("Further right finds fainter sources, and shows more that are not there.")
        self.sensitivity.valueChanged.connect(lambda percent: controller.configure(sensitivity=percent / 100))
        self._row.addWidget(QLabel("Sensitivity"))
        self._row.addWidget(self.sensitivity)
        self._row.addStretch()
        for action in actions:
            self._row.addWidget(button := QToolButton())
            button.setMinimumWidth(76)
            button.setDefaultAction(action)

    def resizeEvent(self, event: QResizeEvent) -> None:
        is_narrow = self.width() < sum(row.sizeHint().width() for row in self._rows.findChildren(QHBoxLayout))
        self._rows.setDirection(QBoxLayout.Direction.TopToBottom if is_narrow else QBoxLayout.Direction.LeftToRight)

    def refresh(self) -> None:
        controller, engine = self._controller, self._controller.engine
        setup = engine.setup if engine else None
        inputs = {name: name for name in [DEVICE_NAME, *controller.launcher.inputs]} | {
            "Look for devices again": RESCAN
        }
        _fill(self.input, inputs, engine.name if engine else controller.input or "Choose…")
        _fill(self.array, array_choices(controller), setup.array.name if setup else "Choose…")
        mode = setup.mode if setup else controller.preferences.mode
        _fill(self.mode, {name: key for key, (name, _) in MODES.items()}, MODES[mode][0])
        for index, (_, tip) in enumerate(MODES.values()):
            self.mode.setItemData(index, tip, Qt.ItemDataRole.ToolTipRole)
        self.voices.setEnabled(mode == "multi")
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
