import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from tests.soundcard import SoundCard

settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

# Before PortAudio or Qt is loaded, and in a short path, as a socket's must be.
CARD = SoundCard(Path(tempfile.mkdtemp(prefix="rtdoa-")))
os.environ.update(CARD.environment, QT_QPA_PLATFORM="offscreen", XDG_CACHE_HOME=str(CARD.folder / "cache"))


@pytest.fixture(scope="session", autouse=True)
def _session():
    with threadpool_limits(1):
        yield
    CARD.unplug()
    shutil.rmtree(CARD.folder)


@pytest.fixture(autouse=True)
def _own_home(tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("home")
    for name in ("XDG_DATA_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(home / name))


@pytest.fixture
def card():
    from rtdoa.audio.devices import rescan

    CARD.plug_in()
    rescan()
    yield CARD
    CARD.unplug()
