"""Both beamformers on pairs of talkers in measured rooms, steered by our own tracks, beside delay-and-sum."""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.linalg import solve_toeplitz

from benchmarks.common import RATE_HZ, Talkers, heard, measured_rooms, print_table
from rtdoa import Localizer, MicArray, Setup
from rtdoa.arrays.beamformer.separator import Separator
from rtdoa.dsp.angles import unit_vectors, wrap_deg
from rtdoa.dsp.frames import HOP_S, step_samples
from rtdoa.engine.beam import Beam

SECONDS, SILENT_FROM_S, SETTLED_S = 10, 6, 7
APART_DEG, NOISE_DB = 60, -30
EARLY_TAPS = round(0.05 * RATE_HZ)
DELAY = 2 * round(HOP_S * RATE_HZ)  # of the live beam


def decibels(signal, noise):
    return 10 * np.log10((np.sum(signal**2) + 1e-20) / (np.sum(noise**2) + 1e-20))


def sdr(estimate, dry):
    """The signal is what a short filter can make of the dry speech, so later echoes count against it, as others do."""
    spectrum = np.fft.rfft(dry, 2 * len(dry))
    own, shared = (np.fft.irfft(np.fft.rfft(x, 2 * len(dry)) * spectrum.conj())[:EARLY_TAPS] for x in (dry, estimate))
    own[0] *= 1 + 1e-6
    signal = solve_toeplitz(own, shared) @ shared
    return 10 * np.log10(signal / (estimate @ estimate - signal))


def meeting(voices, responses, rng):
    """Equally loud talkers: their azimuths, each alone at the microphones, and the mixture."""
    while True:
        azimuths_deg = rng.choice(list(responses), len(voices), replace=False)
        if np.abs(wrap_deg(azimuths_deg - np.roll(azimuths_deg, 1))).min() >= APART_DEG:
            break
    images = [heard(voice, responses[azimuth_deg]) for voice, azimuth_deg in zip(voices, azimuths_deg, strict=True)]
    images = np.array([0.03 * image / image.std() for image in images])
    noise = 0.03 * 10 ** (NOISE_DB / 20) * rng.standard_normal(images[0].shape)
    return azimuths_deg, images, (images.sum(axis=0) + noise).astype(np.float32)


def id_near(reports, azimuth_deg):
    near = Counter(s.id for r in reports for s in r.sources if abs(wrap_deg(s.azimuth - azimuth_deg)) < 15)
    return max(near, key=near.get, default=None)


def through_beam(mixture, setup, reports, key):
    """As `rtdoa listen --talker` gives it, but in step with the mixture."""
    beam, step, sound = Beam(RATE_HZ), step_samples(RATE_HZ), np.zeros(len(mixture) + DELAY)
    for at, report in zip(range(0, len(mixture), step), reports, strict=False):
        beam.target = beam.target or next((source for source in report.sources if source.id == key), None)
        if beam.target:
            sound[at : at + step] = beam.process(mixture[at : at + step], setup, report)
    return sound[DELAY:]


def delay_and_sum(array, audio, azimuth_deg):
    steering = array.steering(np.fft.rfftfreq(len(audio), 1 / RATE_HZ), unit_vectors([azimuth_deg]))[:, 0]
    return np.fft.irfft((np.fft.rfft(audio, axis=0) * steering.conj()).mean(axis=1) * steering[:, 0], len(audio))


def trial(setup, target, mixture, azimuth_deg):
    """SDRs while both talk, and then how far down the other is. None if the target was never tracked."""
    reports = Localizer(setup, RATE_HZ).process(mixture)
    if (key := id_near(reports, azimuth_deg)) is None:
        return None
    ours = (
        Separator(setup.array, RATE_HZ).separate(mixture, 0, reports)[key],
        through_beam(mixture, setup, reports, key),
    )
    both, other = slice(SILENT_FROM_S * RATE_HZ), slice(SETTLED_S * RATE_HZ, None)
    sounds = *ours, delay_and_sum(setup.array, mixture, azimuth_deg), mixture[:, 0]
    return [*(sdr(x[both], target[both]) for x in sounds), *(decibels(mixture[other, 0], x[other]) for x in ours)]


def run(arguments):
    rng, (array, rooms), rows = np.random.default_rng(arguments.seed), measured_rooms(arguments.rooms), []
    talkers = Talkers(arguments.speech, rng)
    for count in (len(array), 4):
        setup = Setup(MicArray.from_positions(array.positions[:count]), model=arguments.model)
        for room, responses in rooms.items():
            results = []
            for _ in range(arguments.pairs):
                voices = talkers.take(2, SECONDS)
                voices[0][SILENT_FROM_S * RATE_HZ :] = 0
                azimuths_deg, _, mixture = meeting(voices, responses, rng)
                results.append(trial(setup, voices[0], mixture[:, :count], azimuths_deg[0]))
            tracked = np.array([result for result in results if result])
            figures = *tracked[:, :4].mean(axis=0), *tracked[:, 4:].min(axis=0)
            rows.append([count, room, f"{len(tracked)} of {len(results)}", *(f"{value:.1f}" for value in figures)])
    columns = [
        "`separate`",
        "Live beam",
        "Delay-and-sum",
        "One microphone",
        "Other down, `separate`",
        "Other down, live",
    ]
    print_table("Mean SDR, and the least attenuation, in dB", ["Microphones", "Room", "Tracked", *columns], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rooms", type=Path, required=True, help="a folder of measured responses")
    parser.add_argument("--speech", type=Path, help="a folder of recorded speech")
    parser.add_argument("--pairs", type=int, default=6)
    parser.add_argument("--model", help="a live network, in place of the shipped one")
    parser.add_argument("--seed", type=int, default=2027)
    run(parser.parse_args())
