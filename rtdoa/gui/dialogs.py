"""Small questions. None blocks: each calls back when it is answered."""

from collections.abc import Callable, Iterable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QLineEdit,
    QWidget,
)

from rtdoa.arrays.geometry import MOUNTINGS, Pose
from rtdoa.features.bands import HIGHEST_HZ
from rtdoa.gui.controller import EngineController
from rtdoa.gui.pickers import BROWSE, array_choices, browse_array
from rtdoa.gui.widgets import NumberBox, add_row, plain_label
from rtdoa.sessions.talkers import LONGEST_NAME

MOUNTING_NAMES = ["Flat, face up", "On the ceiling, face down", "Upright, its front facing 90°"]


def ask(
    parent: QWidget, title: str, text: str, rows: dict[str, QWidget], then: Callable[[], object], ok: str = "OK"
) -> QDialog:
    dialog = QDialog(parent)
    dialog.setWindowTitle(title)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setMinimumWidth(420)
    buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
    buttons.addButton(ok, QDialogButtonBox.ButtonRole.AcceptRole)
    buttons.accepted.connect(dialog.accept)
    buttons.rejected.connect(dialog.reject)
    dialog.accepted.connect(then)
    form = QFormLayout(dialog)
    form.addRow(plain_label(text))
    for label, widget in rows.items():
        add_row(form, label, widget)
    form.addRow(buttons)
    dialog.open()
    return dialog


def ask_mounting(parent: QWidget, controller: EngineController) -> None:
    if controller.engine is None:
        return
    setup = controller.engine.setup
    mounting, angles = QComboBox(), [NumberBox(-360, 360, angle_deg, "°", 1) for angle_deg in setup.array.pose[1:]]
    mounting.addItems(MOUNTING_NAMES)
    mounting.setCurrentIndex(list(MOUNTINGS).index(setup.array.mounting))
    text = "To move zero, speak from where it should be, and subtract the azimuth shown from the turn."
    labels = "Mounted", "Turned by", "Tilted, raising 90°, by", "Rolled, raising 0°, by"

    def mount() -> None:
        controller.mount(Pose(list(MOUNTINGS)[mounting.currentIndex()], *(angle.value() for angle in angles)))

    ask(parent, "Mounting", text, dict(zip(labels, [mounting, *angles], strict=True)), mount)


def ask_band(parent: QWidget, controller: EngineController) -> None:
    band_hz = controller.engine.setup.band_hz if controller.engine else controller.preferences.band_hz
    limited = QCheckBox("Use only this band")
    limited.setChecked(band_hz is not None)
    low, high = (NumberBox(0, HIGHEST_HZ, edge_hz, " Hz") for edge_hz in band_hz or (300, 4000))
    for edge in (low, high):
        edge.valueChanged.connect(lambda _: limited.setChecked(True))
    ask(
        parent,
        "Frequency band",
        "Rarely needed: a band can leave out a machine's noise, or pick out one kind of sound.",
        {"": limited, "From": low, "To": high},
        lambda: controller.configure(band_hz=(low.value(), high.value()) if limited.isChecked() else None),
    )


def ask_array(parent: QWidget, controller: EngineController, path: Path) -> None:
    arrays = QComboBox()
    for label, value in array_choices(controller).items():
        arrays.addItem(label, value)
    arrays.setCurrentIndex(arrays.findData(BROWSE))  # a preset that merely came first would give wrong bearings
    arrays.setCurrentText(controller.engine.setup.array.name if controller.engine else "")

    def chosen() -> None:
        if array := browse_array(parent, controller) if arrays.currentData() == BROWSE else arrays.currentData():
            controller.open_path(path, array)

    ask(parent, "Open", f"Which array recorded {path.name}?", {"Array": arrays}, chosen, "Open")


def ask_marker(parent: QWidget, then: Callable[[str], None]) -> None:
    text = QLineEdit("Marker")
    text.selectAll()
    ask(
        parent,
        "Marker",
        "It marks the moment at which you asked for it.",
        {"Name": text},
        lambda: then(text.text()),
        "Add",
    )
    text.setFocus()


def ask_talker(parent: QWidget, controller: EngineController, key: int, others: Iterable[int]) -> None:
    if (engine := controller.engine) is None:
        return
    before = engine.history.talkers
    name, same = QLineEdit(before.names.get(key, ""), maxLength=LONGEST_NAME), QComboBox()
    same.addItem("Nobody else")
    for other in sorted({*others, *before.names} - {key}):
        same.addItem(before.label(other), other)
    parts = ", ".join(str(part) for part, whole in sorted(before.merged.items()) if whole == key)
    hidden, split = QCheckBox("Leave out of the plots and all outputs"), QCheckBox(f"Undo the merge with {parts}")
    hidden.setChecked(key in before.hidden)

    def edit() -> None:
        talkers = (before.with_split(key) if split.isChecked() else before).with_hidden(key, hidden.isChecked())
        talkers = talkers.with_name(key, name.text())
        if same.currentData() is not None:
            talkers = talkers.with_merge(talkers.merged.get(key, key), same.currentData())
        if controller.engine is engine:
            controller.set_talkers(talkers)

    rows = {"Name": name, "The same as": same, "Hide": hidden} | ({"Split": split} if parts else {})
    ask(parent, f"Source {key}", "This holds for the past too, and can be undone.", rows, edit)
    name.selectAll()
    name.setFocus()


def ask_ignored(parent: QWidget, controller: EngineController) -> None:
    if controller.engine is None:
        return
    sectors = QLineEdit(", ".join(map(str, controller.engine.setup.ignore)))
    ask(
        parent,
        "Ignored sectors",
        "Counter-clockwise from the first azimuth, with elevations if you like: 100-140, 340-20:30-90. "
        "You can also drag on the polar plot.",
        {"Never report": sectors},
        lambda: controller.ignore([text for text in sectors.text().split(",") if text.strip()]),
    )
    sectors.setFocus()


def ask_headphones(parent: QWidget, then: Callable[[], None]) -> None:
    text = "Put headphones on first. Through loudspeakers, the array would hear itself and howl."
    ask(parent, "Listen", text, {}, then, "I am wearing headphones")
