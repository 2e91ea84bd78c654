"""A private MQTT broker on loopback."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

from tests.helpers import wait_until


@contextmanager
def broker(folder, port, *, anonymous=True):
    def answers():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    program = shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    assert program, "mosquitto is missing: run scripts/system-packages test"
    (settings := folder / "mosquitto.conf").write_text(
        f"listener {port} 127.0.0.1\nallow_anonymous {str(anonymous).lower()}\n"
    )
    with subprocess.Popen([program, "-c", settings], stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(answers)
            yield
        finally:
            process.kill()
