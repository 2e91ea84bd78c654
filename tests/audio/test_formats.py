"""Files as ffmpeg, sox and recorders write them."""

import io
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

from rtdoa import RtdoaError, locate_file
from rtdoa.audio.pcm import Pcm
from rtdoa.audio.pipe import STANDARD_INPUT, open_audio
from tests.helpers import RATE_HZ, run, usb_talker

FFMPEG = "ffmpeg -v error -i a.wav"
NOISE = np.random.default_rng(0).integers(-30_000, 30_000, (RATE_HZ, 6), np.int16)


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tones(channels, seconds=0.5):
    """Channel n holds 300 + 200 n Hz."""
    time_s = np.arange(round(seconds * RATE_HZ))[:, None] / RATE_HZ
    return 0.3 * np.sin(2 * np.pi * (300 + 200 * np.arange(channels)) * time_s)


def made(command, audio):
    """The command's last word names its output."""
    soundfile.write("a.wav", audio, RATE_HZ)
    subprocess.run(command, shell=True, check=True, stdin=subprocess.DEVNULL)
    return Path(command.split()[-1])


def read(path, dtype="float32"):
    audio = open_audio([path], Pcm())
    samples = np.concatenate(list(audio.blocks(dtype=dtype)))
    audio.check_whole()
    return samples, audio.rate_hz


@pytest.fixture(params=["file", "pipe"])
def given(request, monkeypatch):
    """Hands bytes over in each of the two ways."""

    def give(content):
        Path("given").write_bytes(content)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(content))))
        return STANDARD_INPUT if request.param == "pipe" else Path("given")

    return give


@pytest.mark.parametrize(
    ("command", "counts"),
    [
        (f"{FFMPEG} -y b.ogg", [2, 3, 4, 5, 6, 7, 8, 16]),
        ("sox a.wav b.ogg", [2, 3, 4, 5, 6, 7, 8, 16]),
        (f"{FFMPEG} -y b.opus", [2, 6, 8]),
        (f"{FFMPEG} -y -mapping_family 255 b.opus", [3, 5, 7, 8]),
        (f"{FFMPEG} -y b.m4a", [2, 4, 7]),
        (f"{FFMPEG} -y b.mkv", [6]),
        (f"{FFMPEG} -y -f lavfi -i color=s=16x16:d=2 -c:v mpeg4 b.mp4", [2]),
    ],
)
def test_channels_come_in_the_order_of_the_wav(command, counts):
    for count in counts:
        samples, rate_hz = read(made(command, tones(count)))
        peaks_hz = np.abs(np.fft.rfft(samples, axis=0)).argmax(axis=0) * rate_hz / len(samples)
        assert peaks_hz == pytest.approx(300 + 200 * np.arange(count), abs=5)
        assert len(samples) / rate_hz == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize("command", [f"{FFMPEG} -q 8 b.ogg", "sox a.wav -C 8 b.ogg", f"{FFMPEG} -b:a 1200k b.opus"])
def test_both_makers_files_give_the_bearing(command):
    reports = list(locate_file(made(command, usb_talker(187, 1.5)), "respeaker-usb"))
    assert np.median([source.azimuth for report in reports for source in report.sources]) == pytest.approx(187, abs=4)
    assert reports[-1].left_out == ()


@pytest.mark.parametrize(
    ("command", "count"),
    [("sox a.wav --comment mine b.ogg", 6), (f"{FFMPEG} b.opus", 5), (f"{FFMPEG} -c:a alac b.m4a", 7)],
)
def test_an_order_that_cannot_be_known_is_refused(command, count):
    with pytest.raises(RtdoaError, match=f"order of the {count} channels"):
        read(made(command, tones(count)))


@pytest.mark.parametrize("options", ["b.ogg", "b.oga", "b.opus", "-aac_pns 0 b.m4a", "b.mkv", "-f flac - > b.flac"])
def test_any_stretch_is_the_same_as_in_the_whole(options):
    rng = np.random.default_rng(0)
    bursts = soxr.resample(rng.normal(0, 0.1, (12_000, 2)), 2000, RATE_HZ) * rng.random(120).repeat(800)[:, None] ** 4
    path = made(f"{FFMPEG} {options}", bursts)
    whole, audio = read(path)[0], open_audio([path], Pcm())
    for start in np.linspace(0, audio.frames - 100, 25, dtype=int):
        stretch = np.concatenate(list(audio.blocks(start, start + 3000)))
        assert np.abs(stretch - whole[start : start + 3000]).max() < 1e-3


@pytest.mark.parametrize("options", ["flac", "wav", "wav -rf64 always", "caf", "matroska -c:a pcm_s16le"])
def test_what_ffmpeg_writes_to_a_pipe_is_read_whole(options, given):
    samples, _ = read(given(made(f"{FFMPEG} -f {options} - | cat > piped", NOISE).read_bytes()))
    assert np.array_equal(samples * 2**15, NOISE)


@pytest.mark.parametrize("options", ["b.mkv", "b.opus", "-movflags faststart b.m4a"])
def test_a_cut_file_is_noticed(options, given):
    content = made(f"{FFMPEG} {options}", tones(2, 4)).read_bytes()
    with pytest.raises(RtdoaError, match="truncated"):
        read(given(content[: len(content) * 2 // 3]))


def test_a_damaged_ogg_page_is_not_skipped_in_silence(given):
    content = bytearray(made(f"{FFMPEG} b.ogg", tones(2, 4)).read_bytes())
    content[len(content) * 2 // 3] ^= 1
    with pytest.raises(RtdoaError, match="damaged after"):
        read(given(bytes(content)))


def as_wav(samples, stated_bytes=None, subtype="PCM_16"):
    soundfile.write(file := io.BytesIO(), samples, RATE_HZ, subtype, format="WAV")
    content = bytearray(file.getvalue())
    if stated_bytes is not None:
        content[4:8], content[40:44] = ((stated_bytes + more).to_bytes(4, "little") for more in (36, 0))
    return bytes(content)


@pytest.mark.parametrize("stated_bytes", [0, 1200, 1201, 100_000, 0x7FFFF000])
def test_a_stale_size_or_a_placeholder_hides_no_samples(stated_bytes, given):
    samples = NOISE.copy()
    samples[100, :4] = np.frombuffer(b"loud\x10\0\0\0", "<i2")  # as a chunk would start, at byte 1200
    assert np.array_equal(read(given(as_wav(samples, stated_bytes)), "int16")[0], samples)


@pytest.mark.parametrize(
    "tail",
    [b"LIST\x04\0\0\0INFO" * 9, b"note\x15\0\0\0" + b"x" * 21 + b"\0", b"TAG" + b"x" * 125, b"ID3\3" + bytes(99)],
)
def test_tags_are_not_taken_for_samples(tail, given):
    assert len(read(given(as_wav(NOISE) + tail))[0]) == len(NOISE)
    assert len(read(given(as_wav(NOISE[:333, :3], subtype="PCM_24") + tail))[0]) == 333


def test_a_second_header_is_not_taken_for_samples(given):
    with pytest.raises(RtdoaError, match="one WAV after another"):
        read(given(2 * as_wav(NOISE)))


@pytest.mark.parametrize("tail", [b"", b"LIST\x04\0\0\0INFO"])
def test_a_size_that_wrapped_at_4_gib_hides_no_samples(tail):
    size_bytes = 12 * 370_000_000
    with Path("long.wav").open("wb") as file:  # sparse
        file.write(as_wav(NOISE, size_bytes % 2**32))
        file.seek(44 + size_bytes - NOISE.nbytes)
        file.write(NOISE.tobytes() + tail)
    audio = open_audio([Path("long.wav")], Pcm())
    assert audio.frames == 370_000_000
    assert np.array_equal(next(audio.blocks(audio.frames - len(NOISE), dtype="int16")), NOISE)


def test_compressed_samples_past_the_stated_size_are_not_dropped_in_silence(given):
    with pytest.raises(RtdoaError, match="more than its header says"):
        read(given(as_wav(NOISE, subtype="ULAW") + NOISE.tobytes()))


def test_an_aiff_that_understates_its_size_is_not_cut_short_in_silence():
    soundfile.write("a.aiff", NOISE, RATE_HZ)
    Path("a.aiff").write_bytes(Path("a.aiff").read_bytes() + NOISE.tobytes())
    with pytest.raises(RtdoaError, match=r"damaged after 1\.00 s"):
        read(Path("a.aiff"))


def test_a_playlist_is_not_followed():
    other = made(f"{FFMPEG} b.mkv", tones(4))
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/b.ts"
        hls = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n"
        for name, text in {"list.mkv": f"ffconcat version 1.0\nfile {other}\n", "list.m3u8": hls}.items():
            Path(name).write_text(text)
            with pytest.raises(RtdoaError, match="cannot be read as audio"):
                read(Path(name))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_plain_wav_does_not_wait_for_ffmpegs_libraries():
    soundfile.write("a.wav", NOISE, RATE_HZ)
    profiled = run("locate", "a.wav", "--array", "respeaker-usb", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.split()[-1] for line in profiled.stderr.splitlines()}
    assert loaded & {"soundfile", "av"} == {"soundfile"}
