"""What the window remembers between runs."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path

import msgspec

from rtdoa import storage
from rtdoa.arrays.geometry import Pose
from rtdoa.errors import RtdoaError
from rtdoa.sectors import Sector
from rtdoa.settings import Mode, Only

FORMAT_VERSION = 1


class Preferences(msgspec.Struct):
    theme: str = "dark"
    size: tuple[int, int] = (1280, 760)
    mode: Mode = "multi"
    sensitivity: float = 0.5
    band_hz: tuple[float, float] | None = None
    only: Only | None = None
    device: str | None = None
    arrays: dict[str, str] = {}  # for each device, the preset or file last chosen
    own_seen: dict[str, int] = {}  # for each device, when the own array that the window last took up was saved
    array_files: list[str] = []
    mountings: dict[str, Pose] = {}  # for each array on a device
    ignored: dict[str, tuple[Sector, ...]] = {}  # for each of those, in each mounting
    hidden_panels: list[str] | None = None  # by default, as suits the screen
    camera: str = "0"  # it is still off until asked for
    hinted: bool = False
    recordings: str = str(storage.USER.user_documents_path / "rtdoa")

    @classmethod
    def load(cls) -> Preferences:
        with suppress(RtdoaError):
            return storage.load(_path(), cls, "preferences", FORMAT_VERSION)
        return cls()

    def new_session(self) -> Path:
        return Path(self.recordings) / datetime.now().strftime("%Y-%m-%d %H.%M.%S")

    def save(self) -> None:
        with suppress(OSError):
            storage.save(_path(), self, "preferences", FORMAT_VERSION)


def _path() -> Path:
    return storage.USER.user_config_path / "window.json"
