"""A private MQTT broker on loopback."""

import getpass
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

from tests.helpers import wait_until


@contextmanager
def broker(folder, port, *, login=None):
    def answers():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    program = shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    assert program, "mosquitto is missing: run scripts/system-packages test"
    access = "allow_anonymous true"
    if login:
        subprocess.run(["mosquitto_passwd", "-c", "-b", folder / "passwords", *login], check=True, capture_output=True)
        access = f"password_file {folder / 'passwords'}\nuser {getpass.getuser()}"  # as root, it would become another
    (settings := folder / "mosquitto.conf").write_text(f"listener {port} 127.0.0.1\n{access}\n")
    with subprocess.Popen([program, "-c", settings], stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(answers)
            yield
        finally:
            process.kill()
