import pytest

from rtdoa.gui.controller import EngineController
from rtdoa.gui.preferences import Preferences
from rtdoa.gui.window import MainWindow


@pytest.fixture
def window(qtbot, tmp_path):
    window = MainWindow(EngineController(Preferences(recordings=str(tmp_path / "recordings"), hinted=True)))
    window.show()
    yield window
    window.close()
    window.deleteLater()


@pytest.fixture
def until(qtbot):
    return lambda condition, timeout_s=20: qtbot.waitUntil(lambda: bool(condition()), timeout=1000 * timeout_s)
