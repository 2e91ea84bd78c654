"""How a camera stands on its array, and the file that keeps it."""

import zlib
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from rtdoa import storage
from rtdoa.arrays.catalogue import fingerprint
from rtdoa.arrays.geometry import MicArray
from rtdoa.imaging.projections import Pinhole

FORMAT_VERSION = 1
FOV_DEG = (10.0, 150.0)
MOST_LAG_S = 3600.0
SAME_SHAPE = 0.02


class CameraPose(msgspec.Struct, frozen=True, eq=False):
    axes: np.ndarray  # right, down and ahead in the array's own frame, so that they hold however it is mounted
    fov_deg: Annotated[float, msgspec.Meta(ge=FOV_DEG[0], le=FOV_DEG[1])]
    aspect: Annotated[float, msgspec.Meta(ge=0.1, le=10)]
    lag_s: Annotated[float, msgspec.Meta(ge=-MOST_LAG_S, le=MOST_LAG_S)] = 0.0  # of the picture behind the sound

    def __post_init__(self) -> None:
        storage.check_shapes((self.axes, (3, 3)))
        if not np.allclose(self.axes @ self.axes.T, np.eye(3), atol=1e-3):
            raise ValueError("Expected three axes at right angles")

    @classmethod
    def load(cls, path: Path) -> CameraPose | None:
        return storage.load(path, cls, "camera", FORMAT_VERSION) if path.exists() else None

    def save(self, path: Path) -> None:
        storage.save(path, self, "camera", FORMAT_VERSION)

    def projection(self, array: MicArray, aspect: float) -> Pinhole | None:
        """None for a picture of another shape, which is another camera's, or another crop."""
        fits = abs(aspect / self.aspect - 1) < SAME_SHAPE
        return Pinhole(self.axes @ array.rotation.T, self.fov_deg, aspect) if fits else None


def kept_pose_path(array: MicArray, video: Path | None = None) -> Path:
    """The array's own, or the one for a video file."""
    take = f"-{zlib.crc32(bytes(video.resolve())):08x}" if video else ""
    return storage.USER.user_data_path / "cameras" / f"{fingerprint(array)}{take}.json"


def keep_for_array(array: MicArray, pose: CameraPose) -> None:
    """A pose that was found on a file. Its lag is that file's alone."""
    before = CameraPose.load(path := kept_pose_path(array))
    msgspec.structs.replace(pose, lag_s=before.lag_s if before else 0.0).save(path)
