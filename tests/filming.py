"""A ball that moves and talks: its video, and its simulated sound at an upright array."""

import numpy as np

from rtdoa import load_array
from rtdoa.arrays.geometry import Pose
from rtdoa.dsp.angles import unit_vectors
from rtdoa.imaging.camera_pose import CameraPose
from rtdoa.imaging.projections import Pinhole, looking_along
from rtdoa.simulate.picture import BALL, ScenePicture
from rtdoa.video.frames import FRAME_RATE_HZ, Frame
from rtdoa.video.writer import VideoWriter

UPRIGHT = load_array("uma-16").posed(Pose("upright"))
CAMERA = Pinhole(looking_along(unit_vectors(94, 3)), 80, 16 / 9)
POSE = CameraPose(CAMERA.axes @ UPRIGHT.rotation, CAMERA.fov_deg, CAMERA.aspect)


def path_deg(time_s):
    """Up to 25° a second."""
    return 90 + 22 * np.sin(1.1 * time_s), 10 * np.cos(0.8 * time_s)


def write_video(path, seconds, rows=180, angles_deg=path_deg):
    picture = ScenePicture(CAMERA, rows)
    with VideoWriter(path, "mp4", (round(rows * CAMERA.aspect), rows)) as writer:
        for time_s in np.arange(0, seconds, 1 / FRAME_RATE_HZ):
            writer.add_frame(Frame(time_s, picture.with_sources(unit_vectors(*angles_deg(time_s))[None])))
    return path


def place_of(pixels, colour=BALL[:3], within=30):
    """The middle of all that has this colour, in blue, green and red."""
    rows, columns = np.nonzero((np.abs(pixels[..., :3].astype(int) - colour) < within).all(axis=2))
    return (np.array([columns.mean(), rows.mean()]) + 0.5) / pixels.shape[1::-1] if len(rows) > 8 else None


def miss_and_lag(times_s, places):
    """The median angle from the path, and the delay of the path that fits best."""
    lags_s, shown = np.arange(-0.3, 0.3, 0.005), CAMERA.directions(np.array(places))
    truths = unit_vectors(*path_deg(np.array(times_s) - lags_s[:, None]))
    misses_deg = np.median(np.rad2deg(np.linalg.norm(truths - shown, axis=2)), axis=1)
    return misses_deg[np.abs(lags_s).argmin()], lags_s[misses_deg.argmin()]
