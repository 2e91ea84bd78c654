"""The map and the camera. A live camera is a pipe that real OpenCV reads."""

import os
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtWidgets import QFileDialog, QLineEdit

from rtdoa import RtdoaError
from rtdoa.arrays.files import write_array_file
from rtdoa.dsp.angles import angles_deg, unit_vectors
from rtdoa.gui.aligning import Aligning
from rtdoa.imaging.camera_pose import CameraPose, kept_pose_path
from rtdoa.sessions.recording import Recording
from rtdoa.simulate.demo import DEVICE_NAME
from rtdoa.simulate.scene import Emitter
from rtdoa.video.camera import camera_pictures
from rtdoa.video.files import VideoFile
from tests.filming import CAMERA, POSE, UPRIGHT, miss_and_lag, path_deg, place_of, write_video
from tests.gui.test_window import dialog, drop, shows
from tests.helpers import RATE_HZ, assert_refused, run, scene, sound, talker, usb_talker, write_session

LEFT = Qt.MouseButton.LeftButton


def click(qtbot, view, place):
    at = view.area.topLeft() + QPointF(place[0] * view.area.width(), place[1] * view.area.height())
    qtbot.mouseClick(view, LEFT, pos=at.toPoint())


def filmed(folder, audio, **options):
    soundfile.write(folder / "scene.wav", audio, RATE_HZ)
    write_array_file(folder / "scene.toml", UPRIGHT)
    write_video(folder / "scene.mp4", len(audio) / RATE_HZ, **options)
    return folder / "scene.wav"


def moving(seconds):
    return scene(UPRIGHT, Emitter(sound("speech", seconds), *path_deg(np.linspace(0, seconds, 100))))


def test_an_upright_array_opens_on_its_map_and_a_click_aims_in_both_angles(window, until, qtbot, tmp_path):
    drop(window, write_session(tmp_path / "s", UPRIGHT, talker(UPRIGHT, 120, 4, elevation_deg=25)))
    view = window.panels.views.map
    until(lambda: view.isVisible() and view.overlay.report.sources and view.overlay.heat.max() > 150)
    window.controller.player.play(False)
    click(qtbot, view, view.overlay.projection.places(unit_vectors(60, -30)))
    target = window.controller.player.listener.target
    assert (target.id, target.azimuth, target.elevation) == pytest.approx((-1, 60, -30), abs=1)
    click(qtbot, view, view.overlay.projection.places(unit_vectors(120, 25)))
    assert window.controller.player.listener.target.id == 1


def test_the_overlay_keeps_to_a_moving_marker_in_replay(window, until, tmp_path):
    POSE.save(kept_pose_path(UPRIGHT))
    drop(window, filmed(tmp_path, moving(5)))
    view, seen = window.panels.views.camera, {}

    def ended():
        if view.frame and view.overlay and (sources := view.overlay.report.sources):
            assert (
                np.abs(place_of(view.frame.pixels) - CAMERA.places(unit_vectors(*path_deg(view.frame.time_s)))).max()
                < 0.01
            )
            seen[view.frame.time_s] = view.overlay.place_of(sources)[0]
        return window.controller.player and window.controller.player.now_s == 5

    until(ended)
    miss_deg, lag_s = miss_and_lag(list(seen), list(seen.values()))
    assert len(seen) > 15 and miss_deg < 2 and abs(lag_s) < 0.08


def test_the_exported_video_has_the_overlay_in_step_and_the_sound(tmp_path):
    audio = filmed(tmp_path, moving(4), rows=360)
    command = ["replay", audio, "--array", tmp_path / "scene.toml", "--export", tmp_path / "out.mp4"]
    assert_refused(run(*command), "not aligned")
    POSE.save(kept_pose_path(UPRIGHT))
    assert run(*command).returncode == 0
    assert_refused(run(*command), "never overwritten")
    video, times_s, places = VideoFile(tmp_path / "out.mp4"), [], []
    for time_s in np.arange(0.5, 3.9, 0.1):
        pixels = video.frame_at(time_s).pixels
        tag = np.argwhere(
            (np.abs(pixels[..., :3] - np.array([0, 159, 230])) < 22).all(axis=2) & (np.arange(360) < 320)[:, None]
        )
        if len(tag) > 100:  # the ring's foot is 12 pixels below the source
            times_s.append(time_s)
            places.append((np.median(tag[:, 1]) / 640, (tag[:, 0].max() - 11) / 360))
    miss_deg, lag_s = miss_and_lag(times_s, places)
    assert len(times_s) > 20 and miss_deg < 2 and abs(lag_s) < 0.08
    heard = subprocess.run(
        ["ffmpeg", "-i", tmp_path / "out.mp4", "-ar", "16000", "-f", "f32le", "-"], capture_output=True
    )
    track, first = np.frombuffer(heard.stdout, np.float32), soundfile.read(audio)[0][:, UPRIGHT.channels[0]]
    assert np.corrcoef(track[: len(first)], first)[0, 1] > 0.8


def test_claps_and_clicks_align_a_camera_and_it_is_kept_with_the_array(window, until, qtbot, tmp_path):
    corners = np.array([[0.15, 0.2], [0.85, 0.2], [0.5, 0.5], [0.15, 0.8], [0.85, 0.8]])
    azimuths_deg, elevations_deg = angles_deg(CAMERA.directions(corners))
    clap = np.pad(sound("noise", 0.05) * np.exp(-np.arange(800) / 150), (6000, 7600))
    audio = np.concatenate(
        [scene(UPRIGHT, Emitter(clap, *at)) for at in zip(azimuths_deg, elevations_deg, strict=True)]
    )
    drop(
        window, filmed(tmp_path, audio, angles_deg=lambda t: (azimuths_deg[int(t / 0.9)], elevations_deg[int(t / 0.9)]))
    )
    until(lambda: "Align" in window.panels.views.camera.hint and not window.controller.player.analysing)
    window.controller.player.play(False)
    window.controller.player.seek(0)
    window.camera_menu.align.trigger()
    until(lambda: isinstance(dialog(window), Aligning))
    aligning = dialog(window)
    window.controller.player.play(True)
    until(lambda: len(aligning.waiting) == 5)
    for _ in corners:
        until(lambda: aligning.view.frame is aligning.waiting[0][1])
        click(qtbot, aligning.view, place_of(aligning.view.frame.pixels))
    assert "5 of 5 claps agree" in aligning.message.text()
    aligning.save.click()
    until(kept_pose_path(UPRIGHT).exists)
    found = CameraPose.load(kept_pose_path(UPRIGHT)).projection(UPRIGHT, 16 / 9)
    assert np.rad2deg(np.linalg.norm(found.directions(corners) - CAMERA.directions(corners), axis=1)).max() < 2


def test_the_demos_camera_is_off_until_asked_and_is_recorded_in_step(window, until, tmp_path, monkeypatch):
    window.controller.open_input(DEVICE_NAME)
    until(lambda: window.controller.live and window.controller.live.now_s > 1)
    assert window.controller.live.video is None
    window.camera_menu.on.trigger()
    until(lambda: window.panels.views.camera.frame)
    scene_, began_s = window.controller.scene, window.controller.live.feed.clock_s()
    window.record.trigger()
    until(lambda: window.controller.recorder and window.controller.recorder.recorded_s > 2.6 - began_s + 0.8)
    window.record.trigger()
    until(lambda: window.controller.last_session)
    session = Recording.of_session(window.controller.last_session)
    video, at_deg = (
        VideoFile(*session.video()),
        session.camera_pose(session.video()).projection(scene_.array, 16 / 9).directions,
    )
    assert angles_deg(at_deg(place_of(video.frame_at(0.05).pixels[:, 640:]) / [2, 1] + [0.5, 0]))[0] == pytest.approx(
        40, abs=1
    )
    assert video.frame_at(session.samples / RATE_HZ - 0.1)
    drop(window, session.path)
    until(lambda: window.controller.player and window.controller.player.video and window.panels.views.camera.frame)
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda _parent, _title, name, *_: (str(tmp_path / name), ""))
    window.exports.video(level=True)
    until(lambda: "Wrote" in window.banner.text(), 60)
    assert VideoFile(tmp_path / "bearings.mp4").shape == (720, 1280)


def test_a_stalled_camera_is_told_of_and_costs_no_audio(card, window, until, tmp_path):
    os.mkfifo(camera := tmp_path / "camera.y4m")
    window.controller.open_any()
    until(lambda: window.controller.live and window.controller.live.now_s)
    window.record.trigger()
    window.camera_menu.on.trigger()
    dialog(window).findChild(QLineEdit).setText(str(camera))
    dialog(window).accept()
    until(lambda: window.controller.live.video)
    with camera.open("wb", buffering=0) as lens:
        lens.write(b"YUV4MPEG2 W64 H48 F30:1 C420jpeg\n" + 400 * (b"FRAME\n" + bytes([128]) * (64 * 72)))
        until(lambda: "camera has stalled" in window.banner.text())
        card.play(usb_talker(225, 6))
        until(lambda: shows(window, 225))
        window.record.trigger()
        until(lambda: window.controller.last_session)
    session = Recording.of_session(window.controller.last_session)
    assert (session.gaps, session.ending, VideoFile(*session.video()).shape) == ([], "", (48, 64))


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    with pytest.raises(RtdoaError, match=r"\.\[camera\]"):
        camera_pictures("0")


def test_a_band_is_dragged_on_the_spectrogram_and_a_click_undoes_it(window, until, qtbot):
    window.controller.open_input(DEVICE_NAME)
    window.view_menu.shown["Spectrogram"].trigger()
    plot = window.panels.spectrogram
    until(lambda: window.controller.live and plot.isVisible() and plot.viewRange()[1] == [0, 8])
    qtbot.wait(100)
    low, high = (plot.mapFromScene(plot.getViewBox().mapViewToScene(QPointF(-5, khz))) for khz in (2, 5))
    qtbot.mousePress(plot.viewport(), LEFT, pos=high)
    qtbot.mouseRelease(plot.viewport(), LEFT, pos=low)
    assert window.controller.live.setup.band_hz == pytest.approx((2000, 5000), abs=150)
    qtbot.mouseClick(plot.viewport(), LEFT, pos=low + QPoint(5, 0))
    assert window.controller.live.setup.band_hz is None
