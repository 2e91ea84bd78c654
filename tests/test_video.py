"""Video files as they come from other programs."""

import subprocess
from contextlib import closing

import av
import numpy as np
import pytest
from msgspec.structs import replace

from rtdoa.imaging.camera_pose import keep_for_array
from rtdoa.sessions.recording import Recording
from rtdoa.video.camera import LiveVideo
from rtdoa.video.files import VideoFile
from tests.filming import POSE
from tests.helpers import RING, assert_refused, run, talker, wait_until, write_session

TIMES_S = np.arange(0, 5.9, 0.1)


def clip(path, rate_hz=25):
    source = ["-f", "lavfi", "-i", f"color=s=64x48:r={rate_hz}:d=6,geq=lum=16+25*T:cb=128:cr=128"]
    subprocess.run(["ffmpeg", "-v", "error", *source, "-g", "25", "-c:v", "libx264", path], check=True)
    return path


@pytest.mark.parametrize(("name", "rate_hz"), [("a.ts", 25), ("slides.mp4", 0.5)])
def test_every_moment_has_its_picture_in_any_order(tmp_path, name, rate_hz):
    with closing(VideoFile(clip(tmp_path / name, rate_hz))) as video:
        for time_s in np.random.default_rng(0).permutation(TIMES_S):
            shot_s = video.frame_at(time_s).pixels[..., 1].mean() * 219 / 255 / 25  # it brightens with time
            assert shot_s == pytest.approx(int(time_s * rate_hz + 1e-6) / rate_hz, abs=0.13)


def test_a_damaged_packet_costs_only_its_own_picture(tmp_path):
    with av.open(path := clip(tmp_path / "a.mp4")) as container:
        at = [packet.pos for packet in container.demux()][53]
    with path.open("r+b") as file:
        file.seek(at)
        file.write(8 * b"\xff")
    with closing(VideoFile(path)) as video:
        assert all(video.frame_at(time_s) for time_s in TIMES_S)


def test_a_live_camera_shows_its_newest_picture_whatever_the_lag():
    with closing(LiveVideo((np.zeros((9, 16, 4), np.uint8) for _ in range(1)), lambda: 5.0, id)) as video:
        wait_until(lambda: video.frame_at(5.0))
        assert video.frame_at(7.0).time_s == 5.0


def test_a_files_lag_does_not_reach_the_arrays_other_recordings(tmp_path):
    keep_for_array(RING, replace(POSE, lag_s=30.0))
    session = Recording.of_session(write_session(tmp_path / "s", RING, talker(RING, 30, 0.5)))
    replace(POSE, lag_s=9.0).save(session.camera_pose_path(session.video(tmp_path / "one.mp4")))
    pose = session.camera_pose(session.video(tmp_path / "other.mp4"))
    assert (pose.fov_deg, pose.lag_s) == (POSE.fov_deg, 0)


def test_a_sessions_own_video_keeps_its_time_when_chosen_by_name(tmp_path):
    session = write_session(tmp_path / "s", RING, talker(RING, 30, 0.5))
    assert Recording.of_session(session).video(clip(session / "video.mkv")).origin_s == 0
    assert_refused(run("replay", session, "--export", tmp_path / "no" / "a.mp4"), "folder that exists")
