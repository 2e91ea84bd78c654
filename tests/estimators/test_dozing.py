from types import SimpleNamespace

import numpy as np
import pytest

from rtdoa import Localizer, Setup, locate
from rtdoa.estimators import dozing
from rtdoa.network import live
from rtdoa.report import Detection, Estimate
from rtdoa.simulate.scene import Emitter
from tests.helpers import RATE_HZ, USB, between, scene, share_right, sound

CALM_S = 8.3


def clap(duration_s):
    since_s = np.arange(round(duration_s * RATE_HZ)) / RATE_HZ - CALM_S
    return np.random.default_rng(0).standard_normal(len(since_s)) * np.exp(-np.abs(since_s) / 0.006) * (since_s >= 0)


def first_s(reports):
    return next(report.time for report in reports if report.sources)


def test_in_a_calm_room_the_network_hears_few_steps_and_the_first_clap_is_caught(monkeypatch):
    heard, step = [], live.step
    monkeypatch.setattr(live, "step", lambda *inputs: heard.append(1) or step(*inputs))
    audio, localizer = scene(USB, Emitter(clap(10), 33)), Localizer(Setup(USB), RATE_HZ)
    localizer.process(audio[: 3 * RATE_HZ])
    heard.clear()
    calm = localizer.process(audio[3 * RATE_HZ : 8 * RATE_HZ])
    assert 0 < len(heard) < len(calm) / 4
    assert share_right(between(localizer.process(audio[8 * RATE_HZ :]), CALM_S + 0.1, CALM_S + 0.5), [33]) == 1


@pytest.mark.parametrize(("kind", "snr_db"), [("speech", 0), ("chirps", 0), ("noise", 3), ("tone", 10)])
def test_a_faint_sound_is_found_about_as_soon_as_by_a_network_that_never_dozes(monkeypatch, kind, snr_db):
    audio = scene(USB, Emitter(sound(kind, 11, on=[(CALM_S, 11)]), 200), snr_db=snr_db)
    dozed_s = first_s(locate(audio, RATE_HZ, USB))
    monkeypatch.setattr(dozing, "CALM_STEPS", 10**6)
    assert CALM_S < dozed_s < first_s(locate(audio, RATE_HZ, USB)) + 0.15


def test_a_sound_that_creeps_in_is_found(monkeypatch):
    monkeypatch.setattr(dozing, "SURPRISING", np.inf)
    audio = scene(USB, Emitter(sound("noise", 12, on=[(CALM_S, 12)]), 200), snr_db=15)
    assert share_right(between(locate(audio, RATE_HZ, USB), CALM_S + 2), [200]) == 1


def test_dozing_does_not_depend_on_how_the_audio_is_cut():
    audio, localizer = (
        scene(USB, Emitter(clap(14) + np.roll(clap(14), 4 * RATE_HZ), 33)),
        Localizer(Setup(USB), RATE_HZ),
    )
    cuts = np.sort(np.random.default_rng(0).integers(len(audio), size=150))
    assert [r for block in np.split(audio, cuts) for r in localizer.process(block)] == locate(audio, RATE_HZ, USB)


def test_at_a_high_sensitivity_a_fainter_peak_keeps_it_awake():
    def steps_heard(threshold):
        heard = []
        estimate = Estimate(np.zeros(72), [Detection((1.0, 0.0, 0.0), 0.08, -60.0, 0.0)])

        def push(audio):
            heard.extend(steps := [estimate] * (audio.shape[1] // 768))
            return steps

        faint = SimpleNamespace(step=768, push=push, skip=lambda _: None)
        dozing.Dozing(faint, RATE_HZ, lambda: threshold).push(np.zeros((4, 200 * 768), np.float32))
        return len(heard)

    assert steps_heard(0.5) < 60
    assert steps_heard(0.05) == 200
