import csv
import io
import json

import numpy as np
import pytest
from rich.console import Console

from rtdoa.outputs.lines import CsvWriter, as_json
from rtdoa.outputs.names import as_file_name
from rtdoa.outputs.summary import Summary
from rtdoa.outputs.turn_lines import RttmWriter
from rtdoa.outputs.turns import source_turns, talker_turns
from rtdoa.report import Report, Source

STEP_S = 0.048


def reports_of(seconds, *spells):
    """As the network reports each (id, start, stop, speech): late, with a smoothed level, and held."""
    powers = dict.fromkeys([spell[0] for spell in spells], 0.0)
    for time_s in np.arange(STEP_S, seconds, STEP_S).round(3).tolist():
        for key in powers:
            sounding = any(key == own and start_s < time_s <= stop_s for own, start_s, stop_s, _ in spells)
            powers[key] = 0.85 * powers[key] + 0.15 * 1e-3 * sounding
        shown = {key: speech for key, start_s, stop_s, speech in spells if start_s + 0.07 < time_s < stop_s + 0.7}
        levels_db = {key: round(10 * np.log10(powers[key]).item(), 1) for key in shown}
        yield Report(time_s, [Source(key, 50.0 * key, None, 0.9, levels_db[key], shown[key]) for key in sorted(shown)])


def test_turns_start_and_end_with_the_speech_and_bridge_a_breath():
    turns = list(source_turns(reports_of(16, (1, 1, 3, 0.9), (1, 3.4, 5, 0.9), (2, 4, 9, 0.9), (1, 11, 20, 0.9))))
    spans = [(turn.id, turn.start_s, turn.stop_s) for turn in turns]
    assert np.array(spans) == pytest.approx(np.array([(1, 1, 5), (2, 4, 9), (1, 11, 16)]), abs=0.15)
    assert turns[1].azimuth_deg == 100 and turns[1].level_db == pytest.approx(-30, abs=1.5)


def test_ghosts_and_fans_are_no_talkers_but_a_talkers_first_word_is_kept():
    reports = reports_of(20, (1, 1, 1.4, 0.9), (2, 0, 20, 0.1), (3, 6, 6.2, 0.9), (4, 7, 8.3, 0.6), (1, 10, 15, 0.9))
    assert [(turn.id, round(turn.start_s)) for turn in talker_turns(reports)] == [(1, 1), (1, 10)]


def test_the_table_sets_other_sounds_apart_and_only_counts_ghosts_however_often_they_come():
    ghosts = [(4, at_s, at_s + 0.3, 0.9) for at_s in range(2, 29, 3)]
    summary, console = Summary(), Console(file=io.StringIO(), width=100)
    summary.write(reports_of(30, (1, 1, 7, 0.9), (2, 8, 26, 0.9), (3, 0, 30, 0.1), *ghosts))
    console.print(summary.table("meeting"))
    firsts = [line.split()[0] for line in console.file.getvalue().splitlines()]
    assert firsts == ["meeting", "Source", "1", "2", "Shares:", "Other", "Source", "3", "Left"]
    assert "source 1 25%, source 2 75%" in console.file.getvalue() and "9 brief" in console.file.getvalue()


def test_rttm_has_ten_fields_and_never_one_word_for_two_talkers_or_files():
    writer, names = RttmWriter(text := io.StringIO()), ["Ann Lee", "Ann_Lee", "x\nSPEAKER y"]
    sources = [Source(key, 0.0, None, 0.9, name=name) for key, name in enumerate(names)]
    for file in "a/my talk.wav", "b/my talk.wav":
        writer.write([Report(0.5, sources), Report(1.0, sources)], file)
        writer.finish()
    rows = [line.split() for line in text.getvalue().splitlines()]
    assert rows[0] == ["SPEAKER", "my_talk", "1", "0.452", "0.548", "<NA>", "<NA>", "Ann_Lee", "<NA>", "<NA>"]
    assert {len(row) for row in rows} == {10} and len({(row[1], row[7]) for row in rows}) == len(rows) == 6


def test_names_and_headings_are_last_and_only_where_there_are_some():
    report = Report(1.0, [Source(1, 5.0, None, 0.9), Source(2, 9.0, None, 0.9, name='=1+1,"x"')], heading=0.0)
    line = json.loads(as_json(report))
    assert line["heading"] == 0 and "heading" not in as_json(Report(1.0, []))
    assert [list(source)[-1] for source in line["sources"]] == ["speech", "name"]
    CsvWriter(text := io.StringIO()).write([report])
    rows = [row[-2:] for row in csv.reader(text.getvalue().splitlines())]
    assert rows == [["name", "heading"], ["", "0.0"], ['\'=1+1,"x"', "0.0"]]


@pytest.mark.parametrize(
    ("name", "part"),
    [("Zoë O'Neil", "Zoë_O'Neil"), ("../../x", "x"), ("..", "_"), ("nul", "_nul"), ("李" * 99, "李" * 40)],
)
def test_a_name_makes_a_plain_file_name(name, part):
    assert as_file_name(name) == part
