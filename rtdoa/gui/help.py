"""The Help menu."""

from html import escape
from importlib.metadata import version

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QMenu, QTextBrowser, QVBoxLayout, QWidget

from rtdoa.gui.widgets import add_action, resize_within_screen
from rtdoa.outputs.colours import SOURCE_COLOURS

FIRST_HINT = "Speak or clap, and a marker shows where. Array > Orient sets which way is 0°. F1 explains the plots."
_ONE, _TWO = (f'<span style="color: {colour}">●</span>' for colour in SOURCE_COLOURS[:2])
LEGEND = {
    f"{_ONE} {_TWO}": "A source. Its colour and number last while it keeps its place. It is larger the surer it is.",
    "· · ·": "Its trail over the last 4 s. In Bearings, it runs inwards as it ages.",
    "Lobes, heat": "The chance of a source in that direction. With Level in dB, how loud it is.",
    "→ 0°": "Azimuth runs counter-clockwise from here, seen from above. The grey dots are the microphones.",
    "↑ ↓": "Elevation, above and below the level.",
    "△": "A true bearing, in the demo.",
    "Hatching": "An ignored sector. Drag round the dial to make one, and right-click to remove it.",
    "Wedge, dashed ring": "What you are listening to. Click a source or any direction, and press Esc to let go.",
    "Dashed line": "The threshold that Sensitivity moves.",
    "▲ ✕": "In Levels: a microphone that clips, and one that is dead.",
}
IN_PICTURES = {
    "Tab": "Go to the next control, plot or table",
    "Arrows": "In a plot, move the pointer; finely with Shift",
    "Enter, F2": "In a plot or table: listen, and name",
}


def fill_help_menu(menu: QMenu, window: QWidget) -> None:
    def keys() -> dict[str, str]:
        actions = [action for action in window.findChildren(QAction) if not action.shortcut().isEmpty()]
        return IN_PICTURES | {action.shortcut().toString(): escape(action.text().rstrip("…")) for action in actions}

    about = {"rtdoa": version("rtdoa"), "Manual": "README.md and docs/, in a checkout", "Commands": "rtdoa --help"}
    add_action(menu, "Legend", "F1", lambda: _show(window, "Legend", LEGEND))
    add_action(menu, "Keyboard", "Shift+F1", lambda: _show(window, "Keyboard", keys()))
    add_action(menu, "About", "", lambda: _show(window, "About", about))


def _show(parent: QWidget, title: str, rows: dict[str, str]) -> None:
    dialog, page = QDialog(parent), QTextBrowser()
    dialog.setWindowTitle(title)
    page.setAccessibleName(title)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    cells = "".join(f"<tr><td><nobr><b>{term}</b></nobr></td><td>{meaning}</td></tr>" for term, meaning in rows.items())
    page.setHtml(f'<table cellpadding="4">{cells}</table>')
    buttons, layout = QDialogButtonBox(QDialogButtonBox.StandardButton.Close), QVBoxLayout(dialog)
    buttons.rejected.connect(dialog.reject)
    layout.addWidget(page)
    layout.addWidget(buttons)
    resize_within_screen(dialog, 640, min(120 + 36 * len(rows), 560))
    dialog.open()
