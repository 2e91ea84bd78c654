"""Nothing is reported to anyone. These runs have no network, so a failure sends nothing either."""

import os
import subprocess
import sys

import pytest
import soundfile

from tests.helpers import RATE_HZ, RTDOA, usb_talker

LIBRARY = "import rtdoa; rtdoa.NarrowbandLocalizer(); print(*rtdoa.locate_file('a.wav', 'respeaker-usb'))"


@pytest.mark.parametrize(
    "command", [[*RTDOA, "locate", "a.wav", "--array", "respeaker-usb", "--json"], [sys.executable, "-c", LIBRARY]]
)
def test_locating_leaves_no_device_id_or_queued_event_in_a_fresh_home(tmp_path, command):
    soundfile.write(tmp_path / "a.wav", usb_talker(200, 1), RATE_HZ)
    (home := tmp_path / "home").mkdir()
    # No more than this, as onnxruntime also keeps quiet where a variable says that this is a build server.
    bare = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ} | {"HOME": str(home)}
    offline = ["unshare", "--map-root-user", "--net"]
    if subprocess.run([*offline, "true"], capture_output=True).returncode:
        pytest.skip("this system allows no network namespace")
    result = subprocess.run([*offline, *command], env=bare, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "azimuth" in result.stdout
    assert list(home.rglob("*")) == []
