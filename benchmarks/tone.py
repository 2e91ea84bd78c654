"""The SVR paper's tables at 2 kHz, 8 cm and 48 kHz, with the product and the maximum-likelihood limit beside them."""

import argparse
import time

import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import curve_fit
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.svm import SVR

from benchmarks.common import IMAGES, line, print_table
from rtdoa import Localizer, Setup, locate
from rtdoa.dsp.angles import SOUND_SPEED_M_S
from rtdoa.dsp.sinusoid import fit_sinusoids, ppmccs

RATE_HZ, TONE_HZ, SPACING_M, SAMPLES = 48_000, 2000, 0.08, 1200
ARRAY, BAND_HZ, SNRS_DB = line(4, SPACING_M), (200, 7800), (22, 18, 14, 10)
TIME_S = np.arange(SAMPLES) / RATE_HZ
STEP_RAD = 2 * np.pi * TONE_HZ * SPACING_M / SOUND_SPEED_M_S


def frames_at(angle_deg, snr_db, count, rng):
    """(count, 4, SAMPLES). The angle is the paper's, from broadside."""
    phases = rng.uniform(0, 2 * np.pi, (count, 1, 1)) + STEP_RAD * np.sin(np.deg2rad(angle_deg)) * np.arange(4)[:, None]
    tone = np.sin((2 * np.pi * TONE_HZ * TIME_S + phases).astype(np.float32))
    return tone + np.float32(np.sqrt(0.5 / 10 ** (snr_db / 10))) * rng.standard_normal(tone.shape, np.float32)


def raw_ppmccs(frames):
    unit = frames - frames.mean(axis=2, keepdims=True)
    unit /= np.linalg.norm(unit, axis=2, keepdims=True)
    return (unit @ unit.mT)[:, *ARRAY.pairs].astype(float)


def gcc(frames):
    """The peak of the neighbouring pairs' summed cross-correlation, interpolated to a sixteenth of a sample."""
    spectra = np.fft.rfft(frames)
    cross = (spectra[:, 1:] * spectra[:, :-1].conj()).sum(axis=1)
    most = SPACING_M / SOUND_SPEED_M_S
    lags_s = np.arange(-int(16 * most * RATE_HZ), int(16 * most * RATE_HZ) + 1) / (16 * RATE_HZ)
    correlation = cross @ np.exp(-2j * np.pi * np.outer(np.fft.rfftfreq(SAMPLES, 1 / RATE_HZ), lags_s)).astype(
        np.complex64
    )
    return np.rad2deg(np.arcsin(lags_s[correlation.real.argmax(axis=1)] / most))


def maximum_likelihood(frames):
    """Told the frequency: the beam's peak, by Newton's method."""
    phasors, places = frames @ np.exp(-2j * np.pi * TONE_HZ * TIME_S), np.arange(4) - 1.5
    step = np.angle(np.sum(phasors[:, 1:] * phasors[:, :-1].conj(), axis=1))
    for _ in range(3):
        aligned = phasors * np.exp(-1j * step[:, None] * places)
        aligned *= aligned.sum(axis=1, keepdims=True).conj()
        step += (aligned.imag @ places) / (aligned.real @ places**2)
    return np.rad2deg(np.arcsin(np.clip(step / STEP_RAD, -1, 1)))


class PaperChains:
    """The paper's regressions on six PPMCCs, trained at 26 dB in 2 degree steps."""

    def __init__(self, rng, frames_each=40):
        angles_deg = np.arange(0, 91, 2)
        frames = np.concatenate([frames_at(angle, 26, frames_each, rng) for angle in angles_deg])
        targets, self.models = angles_deg.repeat(frames_each), {}
        fitted = ppmccs(fit_sinusoids(frames, RATE_HZ, BAND_HZ).phasors, ARRAY.pairs).real
        for kind, features in {"raw": raw_ppmccs(frames), "fit": fitted}.items():
            self.models["SVR", kind] = SVR().fit(features, targets)
            for order in range(1, 8):
                polynomial = make_pipeline(PolynomialFeatures(order), LinearRegression())
                self.models[f"Polynomial, order {order}", kind] = polynomial.fit(features, targets)
        first = self.models["SVR", "fit"].predict(fitted)
        self.end_fire = np.polyfit(first[first >= 80], targets[first >= 80], 1)

    def predict(self, frames, fit):
        features = {"raw": raw_ppmccs(frames), "fit": ppmccs(fit.phasors, ARRAY.pairs).real}
        found = {key: model.predict(features[key[1]]) for key, model in self.models.items()}
        curves = (fit.phasors[..., None] * np.exp(2j * np.pi * fit.frequency_hz[:, None, None] * TIME_S)).real
        first = found["SVR", "fit"]
        return found | {
            ("GCC", "raw"): gcc(frames),
            ("GCC", "fit"): gcc(curves.astype(np.float32)),
            ("The paper's chain (SVR and end-fire line)", "fit"): np.where(
                first >= 80, np.polyval(self.end_fire, first), first
            ),
        }


def ours(angle_deg, snr_db, rng, ramp_s=None):
    """Each report's angle from `rtdoa.locate`, for a tone of 0.5 s. With a ramp, it is switched on after 0.1 s."""
    leads_s = SPACING_M / SOUND_SPEED_M_S * np.sin(np.deg2rad(angle_deg)) * np.arange(4)
    time_s = np.arange(round(RATE_HZ * (0.5 if ramp_s is None else 0.6)))[:, None] / RATE_HZ + leads_s
    gate = 1 if ramp_s is None else np.clip((time_s - 0.1 - rng.uniform(0, 0.025)) / (ramp_s + 1e-9), 0, 1)
    audio = gate * np.sin(2 * np.pi * TONE_HZ * time_s + rng.uniform(0, 2 * np.pi))
    audio += np.sqrt(0.5 / 10 ** (snr_db / 10)) * rng.standard_normal(audio.shape)
    found = [90 - source.azimuth for report in locate(audio, RATE_HZ, ARRAY, mode="tone") for source in report.sources]
    return np.array(found or [np.nan])  # a tone that got no bearing would make the figure NaN


def accuracy(frames_each, rng):
    paper, curves = PaperChains(rng), {}
    for snr_db in SNRS_DB:
        for angle_deg in range(91):
            frames = frames_at(angle_deg, snr_db, frames_each, rng)
            found = paper.predict(frames, fit_sinusoids(frames, RATE_HZ, BAND_HZ)) | {
                ("Maximum likelihood, on one frame", "raw"): maximum_likelihood(frames),
                ("Ours, always on", "fit"): ours(angle_deg, snr_db, rng),
                ("Ours, switched on", "fit"): ours(angle_deg, snr_db, rng, 0.0),
                ("Ours, switched on over 10 ms", "fit"): ours(angle_deg, snr_db, rng, 0.01),
                ("Ours, switched on, the other side of broadside", "fit"): -ours(-angle_deg, snr_db, rng, 0.0),
            }
            for key, estimates in found.items():
                curves.setdefault(key, {}).setdefault(snr_db, []).append(np.sqrt(np.mean((estimates - angle_deg) ** 2)))
    rows = [
        [
            name,
            *(
                " / ".join(f"{np.mean(c):.3g}" for c in curves.get((name, kind), {}).values())
                for kind in ("raw", "fit")
            ),
        ]
        for name in dict.fromkeys(name for name, _ in curves)
    ]
    print_table("Mean RMSAE in degrees at 22 / 18 / 14 / 10 dB", ["Method", "Without the curve fit", "With it"], rows)
    figure = Figure((10, 3.6), layout="constrained")
    for axes, snr_db in zip(figure.subplots(1, 2, sharey=True), (22, 10), strict=True):
        for key in curves:
            if key[0].startswith(("The paper", "Maximum")) or key in [("Ours, switched on", "fit"), ("GCC", "raw")]:
                axes.semilogy(np.maximum(curves[key][snr_db], 1e-3), label=key[0].split(" (")[0])
        axes.set(title=f"{snr_db} dB", xlabel="Angle from broadside (°)", ylabel="RMSAE (°)")
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    figure.savefig(IMAGES / "tone-rmsae.png", dpi=90)
    return paper


def speed(paper, rng):
    def sine(time_s, amplitude, frequency_hz, phase):
        return amplitude * np.sin(2 * np.pi * frequency_hz * time_s + phase)

    frames, fitted, start_s = frames_at(35, 18, 200, rng), [], time.process_time()
    for frame in frames:  # started at the true frequency, which spares curve_fit the search
        fitted.append([curve_fit(sine, TIME_S, channel, (1, TONE_HZ, 0))[0] for channel in frame])
        paper.models["SVR", "fit"].predict(raw_ppmccs(np.array([[sine(TIME_S, *p) for p in fitted[-1]]])))
    rows = [["`curve_fit` and `SVR.predict`", 1e3 * (time.process_time() - start_s) / len(frames)]]
    delays = STEP_RAD * np.sin(np.deg2rad(35)) * np.arange(4)
    audio = np.sin(2 * np.pi * TONE_HZ * np.arange(2000 * SAMPLES)[:, None] / RATE_HZ + delays)
    audio = (audio + 0.09 * rng.standard_normal(audio.shape)).astype(np.float32)
    for name, block in [("Ours, a file", len(audio)), ("Ours, live (one frame a call)", SAMPLES)]:
        localizer, start_s = Localizer(Setup(ARRAY, "tone"), RATE_HZ), time.process_time()
        for at in range(0, len(audio), block):
            localizer.process(audio[at : at + block])
        rows.append([name, 1e3 * (time.process_time() - start_s) / 2000])
    print_table(
        "The whole chain", ["Chain", "ms a frame", "Times faster"], [[n, ms, rows[0][1] / ms] for n, ms in rows]
    )
    theirs, fit = (
        np.array([[sine(TIME_S, *p) for p in frame] for frame in fitted]),
        fit_sinusoids(frames, RATE_HZ, BAND_HZ),
    )
    curves = (fit.phasors[..., None] * np.exp(2j * np.pi * fit.frequency_hz[:, None, None] * TIME_S)).real
    print(f"\nOur curves differ from curve_fit's by {100 * (curves - theirs).std() / theirs.std():.2f} % rms.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=200, help="for each angle and SNR")
    generator = np.random.default_rng(2027)
    speed(accuracy(parser.parse_args().frames, generator), generator)
