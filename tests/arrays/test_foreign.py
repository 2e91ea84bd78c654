from pathlib import Path

import numpy as np
import pytest

from rtdoa import RtdoaError, load_array
from tests.helpers import USB

SAMPLES = Path(__file__).parent.parent / "samples"
ODAS, ACOULAR, SHEET = ((SAMPLES / name).read_text() for name in ("odas.cfg", "acoular.xml", "sheet.csv"))
ROWS = "-0.032,0\n0,-0.032\n0.032,0\n0,0.032\n"


def load(folder, name, text, encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return load_array(folder / name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("name", "text", "first_channel"),
    [
        ("a.CFG", "# Régie\n" + ODAS.replace("mapping", "Mapping"), 1),
        ("a.xml", ACOULAR.replace("square", "carré"), 0),
        ("a.csv", SHEET.replace("west", "café"), 0),
    ],
)
def test_each_peers_format_gives_the_array(tmp_path, name, text, first_channel, encoding):
    array = load(tmp_path, name, text.replace("\n", "\r\n"), encoding)
    assert np.array_equal(array.positions, USB.positions)
    assert array.channels == tuple(range(first_channel, first_channel + 4))


@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        "Desk array\n\n" + ROWS.replace(",", "\t") + "\n\n",
        "# x y\n" + ROWS.replace(",", "   "),
        "sep=;\nMicrophones (x, y);;\n;;\n" + SHEET.replace(",", ";").replace(".", ",") + ";;;\n",
        '"X","Y"\n"-0,032","0"\n"0","-0,032"\n"0,032","0"\n"0","0,032"\n',
        "Mic,Y (mm),X (mm),Z (mm)\n4,32,0,\n1,0,−32,\n3,0,32,\n2,-32,0,\nTotal,0,0,\n",
        "x_cm,y_cm\n-3.2,0\n0,-3.2\n3.2,0\n0,3.2\nmeasured in May\n",
        "posX,posY\nmm,mm\n-32,0\n0,-32\n32,0\n0,32\n",
        "1,-0.032,0\n2,0,-0.032\n3,0.032,0\n4,0,3.2E-02\n",
        "x;y\r-32 mm;0\r0;-3,2cm\r0.032 m;0\r0;32 mm\r",
        "Measured in cm\nx,y,height\n-3.2,0,0\n#1,1,0\n0,-3.2,0\n3.2,0,0\n0,3.2,0\n",
        "mic,x,y,unit\n#1,-32,0,mm\n#2,0,-3.2,cm\n#3,32,0,mm\n#4,0,32,mm\n",
        "positions = [[-0.032, 0], [0, -0.032], [0.032, 0], [0, 0.032]]",
    ],
)
def test_a_sheet_reads_alike_however_it_was_saved(tmp_path, text):
    assert load(tmp_path, "a.csv", text).positions == pytest.approx(USB.positions)


@pytest.mark.parametrize("header", ["", "x,y\n", "x in the room,y in the room\n"])
@pytest.mark.parametrize(
    ("title", "unit_m"),
    [
        ("# 50 cm square, coordinates in metres", 1),
        ("Array on rubber feet", 1),
        ("# Built in May from 3 mm plywood", 1),
        ("# units: in", 0.0254),
        ("Units,mm,,", 0.001),
        ("# Unit is 12 inches from the wall; positions in mm", 0.001),
        ("Positions [cm]", 0.01),
        ("Desk array, mm,,", 0.001),
    ],
)
def test_a_title_sets_the_unit_only_where_it_states_one(tmp_path, title, header, unit_m):
    text = f"{title}\n{header}{ROWS.replace('0.032', str(0.032 / unit_m))}"
    assert load(tmp_path, "a.csv", text).positions == pytest.approx(USB.positions)


@pytest.mark.parametrize("header", ["# x (mm) y (mm) z (mm)", "X [mm] Y [mm] Z [mm]", "x mm y mm z in mm"])
def test_a_unit_stays_with_its_heading_where_spaces_separate_the_columns(tmp_path, header):
    array = load(tmp_path, "a.txt", f"{header}\n30 0 0\n-15 26 10\n-15 -26 0\n")
    assert array.positions[1] == pytest.approx([-0.015, 0.026, 0.01])


def test_channels_are_taken_from_a_sheet_and_an_unmapped_odas_microphone_is_left_out(tmp_path):
    rows = "".join(f"{channel},{row}\n" for channel, row in zip((4, 3, 2, 1), ROWS.split(), strict=True))
    assert load(tmp_path, "a.csv", "Channel from 1,x,y\n" + rows).channels == (3, 2, 1, 0)
    assert load(tmp_path, "a.csv", "Channel (0-based),x,y\n" + rows).channels == (4, 3, 2, 1)
    assert load(tmp_path, "a.csv", "Input gain,x,y\n" + rows).channels == (0, 1, 2, 3)
    five = ODAS.replace("(2, 3", "(0, 2, 3").replace("# mu = ( +9.000, +9.000, +9.000 );", "{ mu = (0, 0, 0) },")
    assert load(tmp_path, "a.cfg", five).channels == (1, 2, 3, 4)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.cfg", ODAS.replace("(2, 3, 4, 5)", "(2, 3, 4)"), "3 channels"),
        ("a.cfg", ODAS.replace("mics =", "mikes ="), "general.mics"),
        ("a.cfg", ODAS[:400], "not an ODAS"),
        ("a.cfg", '@include "other.cfg"\n' + ODAS, "@include"),
        ("a.xml", '<Calib><pos Name="1" factor="0.8"/></Calib>', "gains"),
        ("a.xml", ACOULAR.replace('x="0.032"', 'x="0,032"'), "number 3"),
        ("a.xml", ACOULAR[:-12], "not XML"),
        ("a.csv", SHEET.replace("east,0.032", "east,n/a"), "line 4, column 2"),
        ("a.csv", ROWS.replace("0.032,0\n0,0.032", "0.032,\n0,0.032"), "line 3"),
        ("a.csv", ROWS.replace("0.032", "32"), "millimetres"),
        ("a.csv", "x,y\n-3.5,0\n3.5,0\n", "states no unit"),
        ("a.csv", "channel,x,y\n1,0,0\n2,0.1,0\n3,0.2,0\n4,0.3,0\n", "from 0 or from 1"),
        ("a.csv", ROWS.replace(".", ","), "more numbers|columns|across"),
        ("a.csv", "n/a,0.1\n" + ROWS, "line 1"),
        ("a.cfg", ODAS.replace("mapping:", "napping:"), "no mapping.map"),
        ("a.csv", "radius,angle\n" + ROWS, "no columns x and y"),
        ("a.csv", "x (px),y (px)\n" + ROWS, "unit"),
        ("a.csv", ROWS + "#DIV/0!,0.1\n", "line 5"),
        ("a.csv", "y,0,-0.032,0\nx,-0.032,0,0.032\n", "each microphone a row"),
        ("a.csv", "-0.032,0,0.032,0\n0,-0.032,0,0.032\n", "each microphone a row"),
        ("a.csv", "# in cm\n# units: mm\n" + ROWS, "cm and mm"),
        ("a.csv", "", "no coordinates"),
    ],
)
def test_a_bad_or_ambiguous_file_names_its_cause(tmp_path, name, text, cause):
    with pytest.raises(RtdoaError, match=cause):
        load(tmp_path, name, text)
