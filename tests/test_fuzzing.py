import json
import subprocess
import sys


def test_a_damaged_file_is_read_or_refused_but_never_crashes(pytestconfig):
    command = [sys.executable, "-m", "tests.fuzzing", "12", "0"]
    result = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True, check=True)
    assert json.loads(result.stdout).keys() == {"read", "refused"}, result.stderr
