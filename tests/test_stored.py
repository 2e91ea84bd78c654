"""What each release stored must open in every later one. The files are never written again."""

from pathlib import Path

import numpy as np
import pytest

from rtdoa import Calibration, NarrowbandLocalizer, load_array, load_site, locate, locate_site
from rtdoa.arrays.catalogue import describe_array
from rtdoa.calibrate.runs import Run
from rtdoa.imaging.camera_pose import CameraPose
from rtdoa.sessions.recording import Recording
from rtdoa.sites.session import stored_reports, stored_site
from tests.helpers import RATE_HZ, between, share_right, talker

STORED = Path(__file__).parent / "stored"
every_release = pytest.mark.parametrize("folder", sorted(STORED.iterdir()), ids=lambda folder: folder.name)


@pytest.mark.parametrize(
    ("release", "samples", "left_out"), [("0.1.0", 5600, ()), ("0.2.0", 12_000, (3,)), ("0.3.0", 12_000, ())]
)
def test_a_session_opens_whole(release, samples, left_out):
    recording = Recording.of_session(STORED / release / "session")
    assert (recording.samples, recording.markers[0].text, recording.gaps[0].lost) == (samples, "door", 800)
    assert [change.setup.mode for change in recording.changes] == ["multi", "srp"]
    stored, again = (
        [r for batch in batches for r in batch][-1] for batches in (recording.reports(), recording.analyse())
    )
    assert [report.sources[0].azimuth for report in (stored, again)] == pytest.approx([60, 60], abs=6)
    assert stored.left_out == left_out


@every_release
def test_a_calibration_steers_its_array(folder):
    calibration, array = Calibration.load(folder / "calibration.json"), load_array(folder / "array.toml")
    assert calibration.helps
    assert not np.allclose(
        *(each.steering(np.array([1000.0]), np.eye(3)[:1]) for each in (calibration.apply(array), array))
    )
    assert share_right(between(locate(talker(array, 70), RATE_HZ, array, calibration=calibration), 0.6), [70], 10) > 0.8


@every_release
def test_a_run_resumes(folder):
    run = Run.open(folder / "run")
    assert (run.plan.azimuths_deg, run.finished) == ([0, 30, 60, 90, 120, 150, 180], False)


def test_an_arrays_device_and_the_shipped_model_open():
    assert describe_array(STORED / "0.2.0/array.toml").device.names == ("USB thing",)
    assert NarrowbandLocalizer().elements == 16


def test_a_site_its_session_and_a_cameras_pose_open():
    folder = STORED / "0.3.0"
    site, stored = load_site(folder / "site.toml"), stored_site(folder / "site-session")
    assert [station.name for station in site.stations] == [station.name for station in stored.stations] != []
    for reports in (stored_reports(folder / "site-session", stored), locate_site(site, folder / "site-session")):
        position = list(reports)[-1].positions[0]
        assert (position.x, position.y) == pytest.approx((3.0, 2.5), abs=0.15)
    assert CameraPose.load(folder / "camera.json").fov_deg == 80
