"""A sound card for real PortAudio to open: a private PulseAudio server behind a private ALSA configuration."""

import os
import subprocess
import time

import soundfile

NAME, CHANNELS, RATE_HZ = "ReSpeaker 4 Mic Array (UAC1.0)", 6, 16_000
SPEAKERS = ["front-left", "front-right", "rear-left", "rear-right", "front-center", "lfe", "side-left", "side-right"]
MICROPHONES = 'type asym capture.pcm { type pulse device "microphones.monitor" }'
# ALSA lists a name whole, but splits it at dots when it opens it.
ALSA_CONFIG = f"""
pcm.default {{ type asym playback.pcm {{ type pulse device "speakers" }} }}
pcm."{NAME}" {{ {MICROPHONES} }}
"{NAME.replace(".", '"."')}" {{ {MICROPHONES} }}
"""


class SoundCard:
    def __init__(self, folder, channels=CHANNELS, rate_hz=RATE_HZ):
        self.folder, self.channels, self.rate_hz, self.server, self.children = folder, channels, rate_hz, None, []
        # The order in which ALSA's pulse plug-in asks for an even count of channels; any other would be remixed.
        self.channel_map = ",".join([*SPEAKERS, *(f"aux{index}" for index in range(24))][:channels])
        (folder / "asound.conf").write_text(ALSA_CONFIG)
        (folder / "client.conf").write_text("autospawn=no\nenable-shm=no\n")
        (folder / "daemon.conf").write_text("enable-remixing=no\nenable-shm=no\nrescue-streams=no\n")
        self.environment = {
            "ALSA_CONFIG_PATH": f"{folder}/asound.conf",
            "PULSE_SERVER": f"unix:{folder}/socket",
            "PULSE_CLIENTCONFIG": f"{folder}/client.conf",
            "PULSE_CONFIG": f"{folder}/daemon.conf",
            "PULSE_COOKIE": f"{folder}/cookie",
            "PULSE_RUNTIME_PATH": f"{folder}/run",
            "PULSE_STATE_PATH": f"{folder}/state",
            "DBUS_SESSION_BUS_ADDRESS": f"unix:path={folder}/no-bus",
            "DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={folder}/no-bus",
            "JACK_DEFAULT_SERVER": folder.name,
            "JACK_NO_START_SERVER": "1",
        }

    def plug_in(self):
        if self.server:
            return
        sink = "module-null-sink format=float32le norewinds=1"
        modules = [
            f"{sink} sink_name=speakers rate=48000 channels=2",
            f"{sink} sink_name=microphones rate={self.rate_hz} channels={self.channels} channel_map={self.channel_map}",
            f"module-native-protocol-unix socket={self.folder}/socket",
        ]
        options = [
            "-n",
            "--daemonize=no",
            "--use-pid-file=no",
            "--exit-idle-time=-1",
            "--realtime=no",
            "--high-priority=no",
        ]
        self.server = self._start(["pulseaudio", *options, *(f"--load={module}" for module in modules)])
        deadline_s = time.monotonic() + 15
        while self._start(["pactl", "info"]).wait():
            assert self.server.poll() is None and time.monotonic() < deadline_s, "PulseAudio did not start"
            time.sleep(0.02)

    def unplug(self):
        for child in self.children:
            child.kill()
            child.wait()
        (self.folder / "socket").unlink(missing_ok=True)
        self.server, self.children = None, []

    def play(self, audio):
        """Into the microphones. Returns the player's process at once."""
        path = self.folder / f"played-{time.monotonic_ns()}.wav"
        soundfile.write(path, audio, self.rate_hz, "PCM_16")
        return self._start([*self._player, str(path)])

    def pipe(self):
        """A player of the raw 16-bit samples that are written to its standard input."""
        raw = ["--raw", "--format=s16le", f"--rate={self.rate_hz}", f"--channels={self.channels}"]
        return self._start([*self._player, *raw], subprocess.PIPE)

    @property
    def _player(self):
        return ["paplay", "-d", "microphones", f"--channel-map={self.channel_map}", "--latency-msec=500"]

    def record_speakers(self, path):
        """Raw stereo float32 at 48 kHz, until the process is ended."""
        options = [
            "-d",
            "speakers.monitor",
            "--format=float32le",
            "--channels=2",
            "--rate=48000",
            "--latency-msec=20",
            "--raw",
        ]
        return self._start(["parec", *options, str(path)])

    def _start(self, command, stdin=None):
        environment = os.environ | self.environment | {"HOME": str(self.folder), "XDG_RUNTIME_DIR": str(self.folder)}
        self.children.append(
            subprocess.Popen(
                command, env=environment, stdin=stdin, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
        )
        return self.children[-1]
