import re
import shlex
import subprocess
import sys

from tests.helpers import run


def test_the_examples_in_the_docs(tmp_path, pytestconfig):
    docs, printed = (pytestconfig.rootpath / "docs" / "meetings.md").read_text(), ""
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", docs, re.DOTALL):
        if language == "python":
            printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
        for line in code.splitlines() if language == "sh" else ():
            command, _, target = line.partition(" > ")
            result = run(*shlex.split(command)[1:], cwd=tmp_path)
            assert result.returncode == 0, result.stderr
            (tmp_path / (target or "log")).write_text(result.stdout)
    for name, talkers in ("meeting.rttm", 2), ("one.rttm", 1):
        rows = [line.split() for line in (tmp_path / name).read_text().splitlines()]
        assert ({row[1] for row in rows}, len({row[7] for row in rows})) == ({"meeting"}, talkers)
    assert [25 < int(line.split()[1].rstrip("%")) < 75 for line in printed.splitlines()] == [True, True]
