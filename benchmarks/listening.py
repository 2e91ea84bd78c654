"""The beamformer on pairs of talkers in measured rooms, steered by our own tracks, beside delay-and-sum."""

import argparse
from bisect import bisect_right
from pathlib import Path

import numpy as np

from benchmarks.common import RATE_HZ, Talkers, heard, measured_rooms, print_table
from rtdoa import MicArray, locate
from rtdoa.arrays.beamformer import Beamformer
from rtdoa.dsp.angles import unit_vectors, wrap_deg


class Shadowed(Beamformer):
    """Also puts each talker alone through the very filter that the mixture gets, to see what is left of each."""

    def __init__(self, array, images):
        super().__init__(array, RATE_HZ)
        self.images = np.pad(images[..., self._used], [(0, 0), (self.delay, len(self._window)), (0, 0)])
        self.parts = np.zeros(self.images.shape[:2])

    def _filter(self, bins):
        weights, span = super()._filter(bins), slice(self._hops * self.hop, self._hops * self.hop + len(self._window))
        spectra = np.fft.rfft(self.images[:, span] * self._window[:, None], axis=1)
        filtered = np.zeros(spectra.shape[:2], complex)
        filtered[:, self._bins] = np.sum(weights * spectra[:, self._bins], axis=2)
        self.parts[:, span] += np.fft.irfft(filtered, len(self._window)) * self._window
        return weights


def decibels(signal, noise):
    return 10 * np.log10(np.sum(signal**2) / np.sum(noise**2))


def si_sdr(estimate, reference):
    scaled = reference * (estimate @ reference) / (reference @ reference)
    return decibels(scaled, estimate - scaled)


def delay_and_sum(array, audio, source):
    steering = array.steering(
        np.fft.rfftfreq(len(audio), 1 / RATE_HZ), unit_vectors([source.azimuth], source.elevation or 0)
    )[:, 0]
    return np.fft.irfft((np.fft.rfft(audio, axis=-2) * steering.conj()).mean(axis=-1) * steering[:, 0], len(audio))


def trial(array, images, azimuth_deg, rng):
    """Images are (target, interferer). Returns gains in SIR, then SI-SDRs; None if the target was never tracked."""
    mixture = images.sum(axis=0) + 10 ** (-30 / 20) * rng.standard_normal(images[0].shape)
    reports = locate(mixture, RATE_HZ, array)
    near = [s for r in reports for s in r.sources if abs(wrap_deg(s.azimuth - azimuth_deg)) < 15]
    if not near:
        return None
    key = np.bincount([source.id for source in near]).argmax()
    own = [source for source in near if source.id == key]
    beam, target, sounds, times_s = Shadowed(array, images), own[0], [], [report.time for report in reports]
    for at in range(0, len(mixture), beam.hop):
        sources = reports[max(0, bisect_right(times_s, at / RATE_HZ) - 1)].sources
        target = next((source for source in sources if source.id == key), target)
        sounds.append(beam.process(mixture[at : at + beam.hop], target, sources))
    output = np.concatenate(sounds)[beam.delay :]
    reference, plain = (
        images[0, : len(output), 0],
        [delay_and_sum(array, x, own[len(own) // 2]) for x in (*images, mixture)],
    )
    before = decibels(*images[..., 0])
    gains = [decibels(*beam.parts) - before, decibels(*plain[:2]) - before]
    return [*gains, *(si_sdr(x[: len(output)], reference) for x in (output, plain[2], mixture[:, 0]))]


def run(folder, speech, pairs, seed):
    rng, (array, rooms), rows = np.random.default_rng(seed), measured_rooms(folder), []
    talkers = Talkers(speech, rng)
    for count in (len(array), 4):
        part = MicArray.from_positions(array.positions[:count])
        for room, responses in rooms.items():
            results = []
            while len(results) < pairs:
                azimuths_deg = rng.choice(list(responses), 2)
                if abs(wrap_deg(azimuths_deg[0] - azimuths_deg[1])) >= 60:
                    images = [
                        heard(dry, responses[a][:, :count])
                        for dry, a in zip(talkers.take(2, 6), azimuths_deg, strict=True)
                    ]
                    results.append(
                        trial(part, np.array([image / image.std() for image in images]), azimuths_deg[0], rng)
                    )
            tracked = [result for result in results if result]
            rows.append(
                [count, room, f"{len(tracked)} of {pairs}", *(f"{value:.1f}" for value in np.mean(tracked, axis=0))]
            )
    columns = ["SIR gain", "SIR gain, delay-and-sum", "SI-SDR", "SI-SDR, delay-and-sum", "SI-SDR, one microphone"]
    print_table("In dB, over all 6 s, learning included", ["Microphones", "Room", "Tracked", *columns], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rooms", type=Path, required=True, help="a folder of measured responses")
    parser.add_argument("--speech", type=Path, help="a folder of recorded speech")
    parser.add_argument("--pairs", type=int, default=12)
    parser.add_argument("--seed", type=int, default=2027)
    arguments = parser.parse_args()
    run(arguments.rooms, arguments.speech, arguments.pairs, arguments.seed)
