"""Lets the keyboard do what the mouse does in a picture."""

from PySide6.QtCore import QEvent, QObject, QPointF, Qt
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QApplication, QWidget

Key, Button = Qt.Key, Qt.MouseButton
WAYS = {Key.Key_Left: (-1, 0), Key.Key_Right: (1, 0), Key.Key_Up: (0, -1), Key.Key_Down: (0, 1)}
CLICKS = {Key.Key_Return: Button.LeftButton, Key.Key_Enter: Button.LeftButton, Key.Key_F2: Button.RightButton}
STEP_PX, FINE_STEP_PX, SIZE_PX = 12, 2, 24


class KeyboardPointer(QWidget):
    """A cross that shows while its parent has the focus. Arrows move it, finely with Shift. Enter and F2 click."""

    def __init__(self, parent: QWidget, name: str) -> None:
        super().__init__(parent)
        self._picture = parent
        self.resize(SIZE_PX, SIZE_PX)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.hide()
        parent.setAccessibleName(name)
        parent.setAccessibleDescription("The arrow keys move a pointer. Enter clicks, and F2 right-clicks.")
        parent.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        parent.setCursor(Qt.CursorShape.CrossCursor)
        parent.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.FocusIn, QEvent.Type.FocusOut):
            self.move(self._picture.rect().center() - self.rect().center())
            self.setVisible(event.type() == QEvent.Type.FocusIn)
        if not isinstance(event, QKeyEvent) or (key := event.key()) not in WAYS | CLICKS:
            return False
        event.accept()  # or a shortcut of the window would take it
        if event.type() == QEvent.Type.KeyPress and key in WAYS:
            step_px = FINE_STEP_PX if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else STEP_PX
            moved = self.geometry().translated(*(step_px * way for way in WAYS[Key(key)]))
            if self._picture.rect().contains(moved.center()):
                self.setGeometry(moved)
        elif event.type() == QEvent.Type.KeyPress:
            at, button = QPointF(self.geometry().center()), CLICKS[Key(key)]
            for kind in (QEvent.Type.MouseButtonPress, QEvent.Type.MouseButtonRelease):
                QApplication.sendEvent(watched, QMouseEvent(kind, at, at, button, button, event.modifiers()))
        return True

    def paintEvent(self, event: QPaintEvent) -> None:
        middle = SIZE_PX // 2
        with QPainter(self) as painter:
            for pen in (QPen(QColor("black"), 4), QPen(QColor("white"), 2)):
                painter.setPen(pen)
                painter.drawLine(0, middle, SIZE_PX, middle)
                painter.drawLine(middle, 0, middle, SIZE_PX)
