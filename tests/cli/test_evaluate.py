from dataclasses import replace
from pathlib import Path

import pytest

from rtdoa import Report, RtdoaError, Source
from rtdoa.evaluation.labels import Stretch, labels_beside, read_labels
from rtdoa.evaluation.score import score
from tests.helpers import LINE, RING, SOLID, assert_refused, lines, run


def reports(sources_at):
    return [Report(step / 10, sources_at(step / 10)) for step in range(1, 101)]


def test_each_kind_of_fault_is_counted():
    def sources_at(t):
        return [Source(1 + (t > 6), 358.0, 0.0, 0.9)] * (not 2 < t <= 3) + [Source(9, 200.0, 0.0, 0.9)] * (t > 9.5)

    found = score(reports(sources_at), [Stretch("a", -1, 10, (1, 1), None)], RING.coverage)
    assert found.figures == {"error": 7.69, "missed": 10, "ghosts": 5.26, "mean_deg": 3, "id_switches": 1}


@pytest.mark.parametrize(
    ("array", "reported", "error"), [(LINE, (60, None), 0), (RING, (300, 25), 0), (SOLID, (300, 25), 100)]
)
def test_a_label_is_held_against_what_the_array_can_tell(array, reported, error):
    labels = [Stretch("a", -1, 10, (300, 300), (0, 0))]
    assert score(reports(lambda _: [Source(1, *reported, 0.9)]), labels, array.coverage).figures["error"] == error


def test_labels_as_a_spreadsheet_saves_them(tmp_path):
    text = "Tuesday's meeting\r\n\r\nName;Start (s);END;Azimuth (deg)\r\nAnn;0,5;2;40:120\r\n;;;\r\n;3;4;-10°\r\n"
    (path := tmp_path / "a.csv").write_text(text, "utf-16", newline="")
    assert read_labels(path) == [Stretch("Ann", 0.5, 2, (40, 120), None), Stretch("-10°", 3, 4, (-10, -10), None)]
    for bad, cause in [
        ("start,end\n1,2", "no header"),
        ("start (ms),end,azimuth", "another unit"),
        ("start,end,azimuth\n2,1,0", "line 2"),
        ("start,end,azimuth\n1,2,350:10", "either way round"),
    ]:
        path.write_text(bad)
        with pytest.raises(RtdoaError, match=cause):
            read_labels(path)


def test_a_simulated_scene_scores_well_by_its_own_labels_and_badly_by_others(tmp_path):
    scene, command = tmp_path / "s.wav", ["--json"]  # its array file lies beside it
    run("simulate", scene, "--source=speech@330:400", "--source=speech@200", "--duration=5")
    own = lines(run("evaluate", scene, *command, "--plot", tmp_path / "p.png").stdout)[0]
    assert own["error"] < 10 and own["mean_deg"] < 4 and own["id_switches"] == 0 and (tmp_path / "p.png").exists()
    (tmp_path / "wrong.csv").write_text("start,stop,azimuth\n0,5,100\n")
    assert lines(run("evaluate", scene, *command, "--labels", tmp_path / "wrong.csv").stdout)[0]["error"] == 100
    (tmp_path / "wrong.csv").write_text("start,end,azimuth\n500,4000,100\n")
    command += ["--array", tmp_path / "s.toml"]
    assert_refused(run("evaluate", scene, *command, "--labels", tmp_path / "wrong.csv"), "in seconds")
    (tmp_path / "s.json").unlink()
    assert_refused(run("evaluate", scene, *command), "has no labels")


def test_a_clap_is_one_hit_or_one_miss():
    claps = [Stretch("clap", start_s, start_s + 0.05, (90, 90), None) for start_s in (1, 4, 7, 9.5)]
    found = score(reports(lambda t: [Source(1, 90.0, 0.0, 0.9)] * (4.1 < t < 4.6)), claps, RING.coverage)
    assert (len(found.hits), len(found.misses), len(found.ghosts)) == (1, 3, 0)


def test_a_turned_line_is_scored_in_the_fixed_frame():
    turned = [replace(report, heading=180.0) for report in reports(lambda _: [Source(1, 270.0, None, 0.9)])]
    errors = [
        score(turned, [Stretch("a", -1, 10, (at, at), None)], LINE.coverage).figures["error"] for at in (270, 200)
    ]
    assert errors == [0, 100]


def test_a_sessions_labels_bear_its_whole_name(tmp_path, monkeypatch):
    (session := tmp_path / "2027-01-08 18.17.28").mkdir()
    (labels := tmp_path / "2027-01-08 18.17.28.csv").touch()
    monkeypatch.chdir(session)
    assert labels_beside(session) == labels_beside(Path()) == labels
