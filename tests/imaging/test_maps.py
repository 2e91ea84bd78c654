import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtdoa import RtdoaError, load_array, locate
from rtdoa.arrays.geometry import Pose
from rtdoa.dsp.angles import unit_vectors
from rtdoa.imaging.alignment import Sighting, align
from rtdoa.imaging.camera_pose import CameraPose
from rtdoa.imaging.heat import LEVEL_PIXELS, PROBABILITY_PIXELS, LevelMap, ProbabilityMap
from rtdoa.imaging.projections import Pinhole, looking_along, map_projection, pixel_directions
from rtdoa.sessions.format import StoredReport, encode_line
from rtdoa.simulate.scene import Emitter
from tests.helpers import LINE, RATE_HZ, RING, SOLID, scene, sound, talker

UPRIGHT = load_array("uma-16").posed(Pose("upright"))
CEILING = RING.posed(Pose("ceiling"))
CAMERA = Pinhole(looking_along(unit_vectors(96, -7)), 78, 16 / 9)
CORNERS = np.array([[0.1, 0.15], [0.9, 0.2], [0.5, 0.5], [0.15, 0.85], [0.85, 0.8]])


def off_deg(one, other):
    return np.rad2deg(np.arccos(np.clip(np.sum(one * other, axis=-1), -1, 1)))


def hottest(heat, projection, pixels):
    return pixel_directions(projection, pixels).reshape(-1, 3)[np.nanargmax(heat)]


@given(st.floats(0.2, 0.8), st.floats(0.2, 0.8), st.sampled_from([RING, CEILING, UPRIGHT, SOLID, None]))
def test_a_place_is_where_its_direction_is_drawn(x, y, array):
    projection = map_projection(array.coverage) if array else CAMERA
    assert projection.places(projection.directions(np.array([x, y]))) == pytest.approx([x, y], abs=1e-6)


def test_each_array_gets_the_view_of_what_it_resolves():
    dome, hanging, front = (map_projection(array.coverage) for array in (RING, CEILING, UPRIGHT))
    assert dome.places(unit_vectors(90, 45)) == pytest.approx([0.5, 0.25])
    assert hanging.places(unit_vectors(90, -45)) == pytest.approx([0.5, 0.25])
    assert front.places(unit_vectors([135, 90], [0, 45])).ravel() == pytest.approx([0.25, 0.5, 0.5, 0.25])
    assert np.isnan(front.places(unit_vectors(270))).all()
    assert map_projection(LINE.coverage) is None


@pytest.mark.parametrize(("array", "angles_deg"), [(UPRIGHT, (120, -20)), (RING, (200, 50)), (SOLID, (310, -40))])
def test_a_stored_map_is_small_and_hottest_at_the_source(array, angles_deg):
    reports = locate(talker(array, angles_deg[0], elevation_deg=angles_deg[1]), RATE_HZ, array)
    stored = StoredReport.of(max(reports, key=lambda report: report.spectrum.max()), 0)
    projection = map_projection(array.coverage)
    heat = ProbabilityMap(projection, array)(stored.report().map)
    assert heat.max() > 0.7
    assert off_deg(hottest(heat, projection, PROBABILITY_PIXELS), unit_vectors(*angles_deg)) < 7
    assert len(stored.map) < 60 and len(encode_line(stored)) < 350


def test_the_level_map_picks_out_a_band_at_its_own_level():
    whine, hiss = (
        Emitter(sound("tone", 1, frequency_hz=3200), 70, 10, level_db=-12),
        Emitter(sound("noise", 1), 115, -15),
    )
    audio = scene(UPRIGHT, whine, hiss, room=None)[-1600:]
    whole, narrow = (LevelMap(CAMERA, UPRIGHT, RATE_HZ, band)(audio) for band in (None, (3100, 3300)))
    assert off_deg(hottest(whole, CAMERA, LEVEL_PIXELS), unit_vectors(115, -15)) < 3
    assert off_deg(hottest(narrow, CAMERA, LEVEL_PIXELS), unit_vectors(70, 10)) < 3
    assert narrow.max() == pytest.approx(-26 - 12, abs=1)


def sightings(camera, places, rng):
    heard = camera.directions(places) + rng.normal(0, np.deg2rad(0.5), (len(places), 3))
    return [Sighting(way / np.linalg.norm(way), place) for way, place in zip(heard, places, strict=True)]


@given(st.integers(0, 999), st.floats(60, 120), st.floats(-20, 20), st.floats(35, 110), st.sampled_from([1, -1]))
def test_five_claps_solve_any_camera_mirrored_or_not(seed, azimuth_deg, elevation_deg, fov_deg, mirror):
    camera = Pinhole(looking_along(unit_vectors(azimuth_deg, elevation_deg)) * [[mirror], [1], [1]], fov_deg, 4 / 3)
    found = align(UPRIGHT, sightings(camera, CORNERS, np.random.default_rng(seed)), 4 / 3)
    assert off_deg(found.pose.projection(UPRIGHT, 4 / 3).directions(CORNERS), camera.directions(CORNERS)).max() < 2


def test_one_wrong_click_is_left_out_and_nonsense_is_refused():
    good = sightings(CAMERA, CORNERS, np.random.default_rng(0))
    found = align(UPRIGHT, [*good[:4], good[4]._replace(place=np.array([0.4, 0.2]))], 16 / 9)
    assert (found.wrong, found.pose.fov_deg) == (1, pytest.approx(78, abs=2))
    with pytest.raises(RtdoaError, match="do not agree"):
        align(UPRIGHT, [one._replace(place=CORNERS[at]) for one, at in zip(good, [2, 0, 4, 1, 3], strict=True)], 16 / 9)
    with pytest.raises(RtdoaError, match="too close"):
        align(UPRIGHT, sightings(CAMERA, 0.4 + 0.2 * CORNERS, np.random.default_rng(0)), 16 / 9)


def test_a_kept_pose_turns_with_the_array_and_fits_only_its_own_picture(tmp_path):
    CameraPose(CAMERA.axes @ UPRIGHT.rotation, 78, 16 / 9).save(tmp_path / "c.json")
    pose = CameraPose.load(tmp_path / "c.json")
    turned = pose.projection(UPRIGHT.posed(Pose("upright", 40)), 16 / 9)
    assert turned.places(unit_vectors(136, -7)) == pytest.approx([0.5, 0.5])
    assert pose.projection(UPRIGHT, 4 / 3) is None


def test_claps_along_one_line_do_not_mirror_a_level_camera():
    for seed in range(20):
        places = np.linspace((0.12, 0.15), (0.88, 0.85), 3)
        found = align(UPRIGHT, sightings(CAMERA, places, np.random.default_rng(seed)), 16 / 9)
        assert off_deg(found.pose.projection(UPRIGHT, 16 / 9).directions(CORNERS), CAMERA.directions(CORNERS)).max() < 5
