"""Site files, recordings with clocks of their own, and the survey."""

import numpy as np
import pytest
import soundfile
import soxr

from rtdoa import RtdoaError, load_site, locate_site, survey_site
from rtdoa.arrays.files import write_array_file
from rtdoa.dsp.angles import wrap_deg
from rtdoa.sites.clocks import FRAME_S, find_clock
from rtdoa.sites.site import Entry, Site, SiteFile
from rtdoa.sites.survey.procedure import survey_bearings
from tests.helpers import RATE_HZ, RING, assert_refused, lines, run
from tests.sites.geometry import TRIANGLE, gaps_m, heard, site_of

ONE = '[[arrays]]\narray = "respeaker-usb"\nat = [1, 1, 1]\n'
TWO = ONE + ONE.replace("[1, 1", "[5, 1")


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    sources = ["--source=speech@2.3,2", "--source=speech@4.2,2:3.2,3.8", "--duration=8"]
    assert run("simulate", folder / "s.wav", "--site", "demo", *sources).returncode == 0
    return folder / "s.toml", sorted(folder.glob("*.wav"))


def truth_m(time_s):
    return [(2.3, 2.0), (4.2 - time_s / 8, 2 + 1.8 * time_s / 8)]


def share_found(reports, start_s=0.0):
    return np.mean([gaps_m(r, truth_m(r.time + start_s)).min(axis=0, initial=9) < 0.5 for r in reports])


def test_the_command_and_the_library_place_both_talkers(scene, tmp_path):
    site, files = scene
    reports, printed = list(locate_site(site, files)), lines(run("locate", *files, "--site", site, "--json").stdout)
    assert share_found(reports) > 0.8 and {p.id for r in reports for p in r.positions} == {1, 2}
    assert [[p["x"] for p in line["positions"]] for line in printed] == [[p.x for p in r.positions] for r in reports]
    assert {"id", "x", "y", "z", "confidence"} < set(printed[-1]["positions"][0])
    assert "Confidence" in run("locate", *files, "--site", site, "--plot", tmp_path / "p.png").stdout
    assert (tmp_path / "p.png").stat().st_size > 10_000


def test_a_file_that_starts_late_at_another_rate_is_set_by_its_sound(scene, tmp_path, caplog):
    site, files = scene
    soundfile.write(
        late := tmp_path / "late.wav", soxr.resample(soundfile.read(files[1])[0][24_000:], RATE_HZ, 44_100), 44_100
    )
    reports = list(locate_site(site, [files[0], late, files[2]]))
    assert "starts 1.5" in caplog.text and reports[10].arrays[1].state == "waiting" and share_found(reports[40:]) > 0.8


@pytest.mark.parametrize(("offset_s", "drift"), [(0.08, 0), (-40.0, 2e-4), (3.0, -1e-4)])
def test_offset_and_drift_are_found_over_an_hour(offset_s, drift):
    rng, frames = np.random.default_rng(0), np.arange(round(3600 / FRAME_S))
    rises = np.convolve(rng.random(len(frames)) < 0.03, [1, 2, 1], "same")
    own = np.interp((frames - offset_s / FRAME_S) / (1 + drift), frames, rises, 0, 0)
    clock = find_clock(*(each - each.mean() + 0.3 * rng.standard_normal(len(frames)) for each in (rises, own)))
    assert [clock.reference_s(offset_s + (1 + drift) * t) for t in (60, 3500)] == pytest.approx([60, 3500], abs=0.02)
    assert find_clock(rises - rises.mean(), rng.permutation(own) - own.mean()) is None


def test_a_site_as_users_type_it_is_the_same_site(tmp_path):
    write_array_file(tmp_path / "my ring.toml", RING)
    text = '[[Arrays]]\r\nArray = "my ring.toml"\r\nAT = [1, 1]\r\nTurn = "20"\r\nMounting = "Ceiling"\r\n\r\n'
    (tmp_path / "site.toml").write_text(text + text.replace("[1, 1]", "[5, 1, 2]"), "utf-16", newline="")
    load_site(tmp_path / "site.toml").save(tmp_path / "again.toml", "A copy")
    assert "my ring.toml" in (again := (tmp_path / "again.toml").read_text()) and str(tmp_path) not in again
    for name in ("site.toml", "again.toml"):
        first, second = load_site(tmp_path / name).stations
        assert (len(first.array), first.array.mounting, first.placed.turn_deg, second.at_m[2]) == (6, "ceiling", 20, 2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("arrays = [", "malformed"),
        (ONE, "2 to 64 arrays, not 1"),
        (ONE * 2, "at one place"),
        (TWO.replace("at = [5, 1, 1]", ""), "array 2 has no place"),
        (TWO.replace("[5, 1, 1]", "[5, nan]"), r"arrays\[1\].at"),
        (TWO + "trun = 3", "unknown field `trun`"),
        (TWO.replace("-usb", "-ubs"), "Did you mean"),
        (TWO + 'room = "hall"', "Only one array"),
        (TWO + 'topic = "a"\ndevice = 2', "both a device and a topic"),
        ('picture = "p.png"\n' + TWO, "picture_width"),
        ("version = 2\n" + TWO, "newer rtdoa"),
    ],
)
def test_a_bad_site_is_refused_by_its_cause(tmp_path, text, cause):
    (tmp_path / "site.toml").write_text(text)
    with pytest.raises(RtdoaError, match=cause):
        load_site(tmp_path / "site.toml")


def test_a_wrong_number_of_files_or_an_option_of_one_array_gets_one_message(scene):
    site, files = scene
    assert_refused(run("locate", *files[:2], "--site", site), "3 arrays, but 2 were given")
    assert_refused(run("locate", *files[:2], files[0], "--site", site), "given twice")
    assert_refused(run("locate", *files, "--site", site, "--turn", 0), "--turn cannot be used")


def walker(corners_m, seconds=30):
    return lambda t: [[np.interp(t, np.linspace(0, seconds, len(axis)), axis) for axis in np.transpose(corners_m)]]


def assert_near(found, site, place_m, turn_deg):
    for one, true in zip(found.stations, site.stations, strict=True):
        assert np.linalg.norm(one.at_m[:2] - true.at_m[:2]) < place_m
        assert abs(wrap_deg(one.entry.turn - true.entry.turn)) < turn_deg


@pytest.mark.parametrize(
    "places", [TRIANGLE[:2], TRIANGLE, [TRIANGLE[n] for n in (0, 2, 1)], [*TRIANGLE, (6.5, 4.5, 1)]]
)
def test_bearings_alone_survey_any_count_and_either_handedness(places):
    site = site_of(places)
    near_m = 0.85 * np.array(places) + 0.15 * np.mean(places, axis=0) + [0, 0, 0.5]
    moments = heard(site, walker([*near_m, near_m[0], *near_m[::-1]]), 30)
    assert_near(survey_bearings(site, moments, np.hypot(*np.subtract(*places[:2])[:2])).site, site, 0.08, 1)


@pytest.mark.parametrize(
    ("places", "corners_m", "seconds", "cause"),
    [
        (TRIANGLE, [(3, 2, 1.5), (3.4, 2.2, 1.5)], 30, "too little of the room"),
        (TRIANGLE, [(2, 2, 1.5), (5, 2, 1.5), (3, 4, 1.5)], 6, "10 s are needed"),
        (TRIANGLE[:2], [(3, 3, 1.5), (3, 3, 1.5)], 30, "along the line"),
    ],
)
def test_a_poor_walk_is_refused_with_what_to_do(places, corners_m, seconds, cause):
    with pytest.raises(RtdoaError, match=f"{cause}.* from each array straight to the next"):
        survey_bearings(site_of(places), heard(site_of(places), walker(corners_m, seconds), seconds), 4.5)


def test_a_recorded_walk_gives_a_site_file_that_locates(scene, tmp_path):
    site, corners = load_site(scene[0]), ["1.4,1.3", "5,1.5", "3,4.5"]
    walk = f"--source=speech@{':'.join([*corners, corners[0], *corners[::-1]])}"
    run("simulate", tmp_path / "w.wav", "--site", scene[0], "--duration=30", walk)
    command = ["survey", *sorted(tmp_path.glob("w-*.wav")), "--distance=4.405", "--out", tmp_path / "site.toml"]
    assert run(*command, "--site", scene[0]).returncode == 0
    assert_near(load_site(tmp_path / "site.toml"), site, 0.3, 3.5)
    assert share_found(locate_site(tmp_path / "site.toml", scene[1])) > 0.8
    assert_refused(run(*command, "--array=respeaker-usb"), "never overwritten")
    with pytest.raises(RtdoaError, match="in metres"):
        survey_site(site, scene[1], 440)


@pytest.mark.parametrize("turns_deg", [(-60, 60), (15, -15), (135, 45)])
def test_two_lines_are_surveyed_on_the_side_that_the_draft_gives(turns_deg):
    def site(errors_deg, places=((0, 0, 1), (4, 0, 1))):
        entries = map(Entry, 2 * ["respeaker-linear-4"], places, np.add(turns_deg, errors_deg).tolist(), strict=True)
        return Site.of(SiteFile(tuple(entries)))

    walk = heard(site(0), lambda time_s: [[0.5 + 0.1 * time_s, 0, 1.5]], 30)
    found = [station.entry.turn for station in survey_bearings(site(6), walk, 4).site.stations]
    assert np.abs(wrap_deg(np.subtract(found, turns_deg))).max() < 6
    with pytest.raises(RtdoaError, match="before or behind"):
        survey_bearings(site(0, (None, None)), walk, 4)
