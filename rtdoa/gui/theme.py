"""The light and the dark look."""

from dataclasses import dataclass
from functools import cache

from PySide6.QtGui import QBrush, QColor, QPalette
from PySide6.QtWidgets import QApplication


@dataclass(frozen=True)
class Theme:
    window: str
    panel: str
    grid: str
    text: str
    dim: str
    accent: str
    alarm: str
    notice: str

    def apply(self) -> None:
        role, palette = QPalette.ColorRole, QPalette(QColor(self.panel), QColor(self.window))
        for colour, roles in [
            (self.panel, [role.Base, role.Button, role.ToolTipBase]),
            (self.text, [role.Text, role.WindowText, role.ButtonText, role.ToolTipText]),
            (self.accent, [role.Highlight, role.Link]),
            (self.window, [role.HighlightedText, role.AlternateBase]),
            (self.dim, [role.PlaceholderText]),
        ]:
            for each in roles:
                palette.setColor(each, QColor(colour))
        for each in (role.Text, role.WindowText, role.ButtonText):
            palette.setColor(QPalette.ColorGroup.Disabled, each, faded(self.dim, 150))
        QApplication.setStyle("Fusion")
        QApplication.setPalette(palette)
        palette.setColor(role.Base, QColor(self.panel).lighter(220))  # or an empty box is lost in the dark
        for kind in ("QCheckBox", "QRadioButton"):
            QApplication.setPalette(palette, kind)  # type: ignore[arg-type]

    @property
    def toggle_style(self) -> str:
        """The style only darkens a button that is on, which does not show in the dark."""
        on = f"background: {self.accent}; color: {self.window}; border-radius: 3px; padding: 3px"
        return f":checked {{ {on} }}"


THEMES = {
    "dark": Theme("#14181e", "#1d232b", "#333c48", "#e4e8ee", "#8d98a7", "#7fb2e5", "#ff6b5e", "#4a3b14"),
    "light": Theme("#eceff3", "#ffffff", "#d3d9e1", "#1b222b", "#5d6877", "#2f6fb0", "#c62f22", "#ffefc2"),
}


def faded(colour: str, alpha: int) -> QColor:
    result = QColor(colour)
    result.setAlpha(alpha)
    return result


@cache
def faded_brush(colour: str, alpha: int) -> QBrush:
    """Shared, so change nothing in it. A trail needs dozens for each frame."""
    return QBrush(faded(colour, alpha))
