from dataclasses import replace

import numpy as np
import pytest
import scipy.special
import sofar
from hypothesis import given
from hypothesis import strategies as st

from rtdoa import MicArray, RtdoaError, load_array, locate
from rtdoa.arrays import layouts
from rtdoa.arrays.files import write_array_file
from rtdoa.arrays.grid import DirectionGrid
from rtdoa.dsp.angles import angles_deg, unit_vectors
from rtdoa.dsp.lattices import even_sphere
from rtdoa.sessions.recording import Recording
from rtdoa.simulate.room import Room
from rtdoa.simulate.scene import Emitter
from tests.helpers import (
    LINE,
    RATE_HZ,
    RING,
    SOLID,
    assert_same,
    between,
    scene,
    share_right,
    sound,
    talker,
    write_session,
)

HEAD = replace(MicArray.from_positions(layouts.ring(6, 0.06)), body="sphere")


def write_sofa(path, array, directions, *, turned=False):
    """With `turned`, the loudspeaker stands still and the array faces each way."""
    spectra = array.response(np.fft.rfftfreq(128, 1 / RATE_HZ), directions)
    file, (azimuths_deg, elevations_deg) = sofar.Sofa("GeneralFIR"), angles_deg(directions)
    file.Data_IR, file.Data_SamplingRate = np.roll(np.fft.irfft(spectra, axis=0), 40, 0).transpose(1, 2, 0), RATE_HZ
    file.ReceiverPosition, file.Data_Delay = array.positions, np.zeros((1, len(array)))
    file.SourcePosition = np.c_[azimuths_deg * (not turned), elevations_deg, np.full(len(directions), 2)]
    if turned:
        file.ListenerView, file.ListenerView_Type, file.ListenerView_Units = (
            unit_vectors(-azimuths_deg),
            "cartesian",
            "metre",
        )
    sofar.write_sofa(path, file)
    return path


def test_a_sphere_follows_the_textbook_series():
    order, size, cosines = np.arange(40)[:, None], 2 * np.pi * 5000 * 0.06 / 343, HEAD.positions[:, 0] / 0.06
    slopes = scipy.special.spherical_jn(order, size, True) - 1j * scipy.special.spherical_yn(order, size, True)
    terms = (2 * order + 1) * 1j ** (order - 1.0) * scipy.special.eval_legendre(order, cosines) / (size**2 * slopes)
    assert HEAD.response(np.array([5000.0]), np.eye(3)[:1])[0, 0] == pytest.approx(terms.sum(axis=0), abs=1e-3)


def test_ambisonic_channels_follow_their_conventions():
    direction, hz = np.array([[0.48, 0.6, 0.64]]), np.ones(1)
    assert load_array("ambix").response(hz, direction)[0, 0] == pytest.approx([1, 0.6, 0.64, 0.48])
    assert load_array("fuma").response(hz, direction)[0, 0] == pytest.approx([0.7071, 0.48, 0.6, 0.64], abs=1e-4)


@given(
    array=st.sampled_from([RING, SOLID, LINE]),
    pose_deg=st.tuples(st.floats(0, 360), st.floats(-80, 80), st.floats(-60, 60)),
    angles=st.tuples(st.floats(0, 360), st.floats(-89, 89)),
)
def test_what_is_reported_sounds_as_the_truth_does(array, pose_deg, angles):
    array = replace(array, turn_deg=pose_deg[0], tilt_deg=pose_deg[1], roll_deg=pose_deg[2])
    azimuth_deg, elevation_deg = array.coverage.angles_deg(
        array.coverage.point_at(angles[0], angles[1] * (array.coverage.dimensions > 1))
    )
    reported, true = (
        unit_vectors(azimuth_deg, elevation_deg or 0),
        unit_vectors(angles[0], angles[1] * (elevation_deg is not None)),
    )
    assert array.room_positions @ reported == pytest.approx(array.room_positions @ true, abs=1e-6)
    assert array.coverage.dimensions != 2 or reported @ array.rotation[:, 2] > -1e-6  # on the side of its own +z


@pytest.mark.parametrize("array", [RING, SOLID, LINE, MicArray.from_positions(layouts.ring(5, 0.4))])
def test_a_grids_neighbours_are_the_nearest_cells(array):
    grid = DirectionGrid(array)
    inside = np.linalg.norm(grid.points, axis=1) < 1.001
    gaps = np.linalg.norm(grid.points[inside, None] - grid.points, axis=2)
    found = np.sort(np.take_along_axis(gaps, grid.neighbours[inside], 1), axis=1)
    assert found == pytest.approx(np.sort(gaps, axis=1)[:, 1 : found.shape[1] + 1], abs=1e-5)


@pytest.mark.parametrize(
    ("directions", "turned"),
    [
        (unit_vectors(np.arange(0, 360, 10)), False),
        (unit_vectors(np.arange(0, 360, 10)), True),
        (even_sphere(500), False),
    ],
)
def test_measured_responses_are_interpolated(tmp_path, directions, turned):
    measured = load_array(write_sofa(tmp_path / "head.sofa", HEAD, directions, turned=turned))
    assert share_right(between(locate(talker(HEAD, 125), RATE_HZ, measured), 0.6), [125], 2.5) > 0.9


def test_where_nothing_was_measured_the_array_is_open_air(tmp_path):
    measured = load_array(write_sofa(tmp_path / "front.sofa", HEAD, unit_vectors(np.arange(-40, 41, 10))))
    for azimuth_deg in (20, 100, 200):
        assert share_right(between(locate(talker(HEAD, azimuth_deg), RATE_HZ, measured), 0.6), [azimuth_deg]) > 0.8


def test_measured_ears_face_the_listeners_front(tmp_path):
    ears = replace(MicArray.from_positions([[0, 0.0875], [0, -0.0875]]), body="sphere")
    measured = load_array(write_sofa(tmp_path / "ears.sofa", ears, unit_vectors(np.arange(0, 360, 10))))
    assert share_right(between(locate(talker(ears, 330), RATE_HZ, measured), 0.6), [330]) > 0.8


def test_measured_responses_follow_the_speed_of_sound(tmp_path):
    measured = load_array(write_sofa(tmp_path / "line.sofa", LINE, unit_vectors(np.arange(0, 360, 10))))
    audio = talker(replace(LINE, sound_speed_m_s=300), 40)
    assert share_right(between(locate(audio, RATE_HZ, replace(measured, sound_speed_m_s=300)), 0.6), [40], 4) > 0.9


def test_two_small_arrays_side_by_side_are_no_line():
    pair = MicArray.from_positions([[x + side, y] for x, y, *_ in layouts.ring(4, 0.032) for side in (-0.3, 0.3)])
    audio = scene(pair, Emitter(sound("speech"), 250, 0, 4), room=Room(0.3, (12, 11, 3), (6, 6, 1.4)))
    assert share_right(between(locate(audio, RATE_HZ, pair), 0.6), [250]) > 0.9


def test_a_session_keeps_measured_responses_when_their_file_is_gone(tmp_path):
    path = write_sofa(tmp_path / "head.sofa", HEAD, unit_vectors(np.arange(0, 360, 10)))
    write_array_file(tmp_path / "turned.toml", replace(load_array(path), turn_deg=20, tilt_deg=5))
    session = write_session(tmp_path / "session", load_array(tmp_path / "turned.toml"), talker(HEAD, 100, 1))
    path.unlink()
    recording = Recording.of_session(session)
    stored, again = ([r for batch in batches for r in batch] for batches in (recording.reports(), recording.analyse()))
    assert_same(stored, again, 0.1)
    assert stored[-1].sources[0].azimuth == pytest.approx(120, abs=3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('ambisonics = "ambix"\npositions = [[0, 0], [1, 0]]', "exactly one"),
        ('ambisonics = "ambix"\nchannels = [0, 1, 2]', "3 channels"),
        ('ambisonics = "acn"', "ambisonics"),
        ('body = "Sphere"\npositions = [[0, 0], [0.05, 0], [0, 0.05]]', "equally far"),
        ("sound_speed = 34300\npositions = [[0, 0], [0.05, 0]]", "metres a second"),
        ('responses = "gone.sofa"', "gone.sofa"),
        ('responses = "a.toml"', "as SOFA"),
        ("roll = 90\npositions = [[0, 0], [0.05, 0]]", "vertical line"),
    ],
)
def test_a_bad_description_names_its_cause(tmp_path, text, cause):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(RtdoaError, match=cause):
        load_array(tmp_path / "a.toml")
