"""The CNN-SCL paper's experiments, beside MUSIC, root-MUSIC, ESPRIT and the Cramér-Rao bound."""

import argparse
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import numpy as np
from matplotlib.figure import Figure

from benchmarks.common import IMAGES, print_table
from rtdoa import NarrowbandLocalizer
from rtdoa.dsp import likelihood
from rtdoa.dsp.likelihood import fisher
from rtdoa.dsp.peaks import local_maxima
from rtdoa.dsp.snapshots import GRID_DEG, ideal_covariance, line_steering, sample_covariance
from rtdoa.estimators import narrowband

ELEMENTS = 16
PAPER_DEG = np.array([-3.74, 11.11, 2.12])
FINE_DEG = np.arange(-60, 60.01, 0.1)


def draw(angles_deg, snr_db, snapshots, rng):
    """A covariance for each row of `angles_deg`."""
    ideal = ideal_covariance(angles_deg, np.full(angles_deg.shape, 10 ** (snr_db / 10)), ELEMENTS)
    return sample_covariance(ideal, snapshots, rng)


def scattered(count, trials, rng):
    angles_deg = np.sort(rng.uniform(-58, 58, (20 * trials, count)), axis=1)
    return angles_deg[(np.diff(angles_deg) >= 5).all(axis=1)][:trials]


def hausdorff(found, truth):
    gaps = np.abs(np.subtract.outer(found, truth))
    return max(gaps.min(axis=0).max(), gaps.min(axis=1).max())


def music(covariance, count):
    noise = np.linalg.eigh(covariance).eigenvectors[:, :-count]
    spectrum = -np.sum(np.abs(noise.conj().T @ line_steering(FINE_DEG, ELEMENTS)) ** 2, axis=0)
    return FINE_DEG[np.lexsort((-spectrum, ~local_maxima(spectrum, circular=False)))[:count]]


def from_phase_steps(steps):
    return np.rad2deg(np.arcsin(-np.angle(steps) / np.pi))


def root_music(covariance, count):
    noise = np.linalg.eigh(covariance).eigenvectors[:, :-count]
    roots = np.roots([np.trace(noise @ noise.conj().T, lag) for lag in range(ELEMENTS - 1, -ELEMENTS, -1)])
    inside = roots[np.abs(roots) < 1]
    return from_phase_steps(inside[np.argsort(-np.abs(inside))[:count]])


def esprit(covariance, count):
    signal = np.linalg.eigh(covariance).eigenvectors[:, -count:]
    return from_phase_steps(np.linalg.eigvals(np.linalg.lstsq(signal[:-1], signal[1:])[0]))


def bound_deg(angles_deg, snr_db, snapshots):
    """For unbiased estimators that know the sources to be uncorrelated, but not their powers."""
    parameters = np.r_[angles_deg, [snr_db / 10 * np.log(10)] * len(angles_deg), 0]
    information = fisher(parameters, np.eye(ELEMENTS))[2]
    return np.sqrt(np.diag(np.linalg.inv(snapshots * information))[: len(angles_deg)].mean())


def unknown_count(networks, trials, rng):
    rows, confusion = [], []
    for snr_db in (0, -10, -15):
        for count in (1, 2, 3):
            row = [snr_db, count]
            for truths in (np.tile(PAPER_DEG[:count], (trials, 1)), scattered(count, trials, rng)):
                covariances = draw(truths, snr_db, 1000, rng)
                for name, (network, refined) in networks.items():
                    found = [network.locate(c, 1000, refined=refined).angles_deg for c in covariances]
                    distances = [hausdorff(f, t) for f, t in zip(found, truths, strict=True) if len(f)]
                    row.append(f"{np.mean(distances):.3f} ({np.max(distances):.1f})")
                    if len(row) <= 2 + len(networks):
                        tally = Counter(min(len(f), 4) for f in found)
                        confusion.append([name, snr_db, count, *(f"{100 * tally[k] / trials:.1f}" for k in range(5))])
            rows.append(row)
    columns = [f"{name}, {angles}" for angles in ("paper's angles", "random angles") for name in networks]
    print_table("Mean (maximum) Hausdorff distance in degrees", ["SNR (dB)", "Sources", *columns], rows)
    print_table(
        "Count found, % of trials, paper's angles",
        ["Method", "SNR (dB)", "Sources", 0, 1, 2, 3, "4+"],
        sorted(confusion),
    )


def wrong_counts(networks, trials, rng):
    cases = [
        (2, draw(np.tile(PAPER_DEG[:2], (trials, 1)), -10, 1000, rng)),
        (0, draw(np.zeros((trials, 0)), 0, 1000, rng)),
    ]
    rows = [
        [
            name,
            *(
                100 * np.mean([len(net.locate(c, 1000, refined=refined).angles_deg) != count for c in cs])
                for count, cs in cases
            ),
        ]
        for name, (net, refined) in networks.items()
    ]
    print_table(f"Wrong counts in {trials} trials", ["Method", "Two sources, -10 dB (%)", "Noise alone (%)"], rows)


def known_count(networks, trials, rng):
    figure = Figure((10, 3.8), layout="constrained")
    sweeps = [
        ("SNR (dB)", [10.11, 12.7], [(snr, snr, 1000) for snr in (-20, -15, -10, -5, 0, 10)]),
        ("Snapshots", [9.58, 12.82], [(count, -10, count) for count in (100, 200, 500, 1000, 10_000)]),
    ]
    for axes, (label, pair_deg, points) in zip(figure.subplots(1, 2), sweeps, strict=True):
        for shifted in (False, True):
            rows, curves = [], {}
            for x, snr_db, snapshots in points:
                truths = pair_deg + rng.uniform(-60, 40, (trials, 1)) * shifted
                methods = {
                    name: lambda c, k, net=net, refined=refined, n=snapshots: (
                        net.locate(c, n, count=k, refined=refined).angles_deg
                    )
                    for name, (net, refined) in networks.items()
                } | {"MUSIC": music, "root-MUSIC": root_music, "ESPRIT": esprit}
                covariances, row = draw(truths, snr_db, snapshots, rng), [x]
                for name, method in methods.items():
                    errors = np.sort([method(c, 2) for c in covariances]) - truths
                    resolved = (np.abs(errors) < np.diff(pair_deg) / 2).all(axis=1).mean()
                    curves.setdefault(name, []).append(np.sqrt(np.mean(errors**2)))
                    row.append(f"{curves[name][-1]:.3g} ({100 * resolved:.0f})")
                bound = np.sqrt(np.mean([bound_deg(truth, snr_db, snapshots) ** 2 for truth in truths[:50]]))
                curves.setdefault("Bound", []).append(bound)
                rows.append([*row, bound])
            where = "the pair at random angles" if shifted else "the paper's angles"
            print_table(f"RMSE in degrees (% resolved), {where}", [label, *curves], rows)
            for name, curve in curves.items() if not shifted else ():
                axes.semilogy([p[0] for p in points], curve, "k--" if name == "Bound" else ".-", label=name)
        axes.set(xlabel=label, ylabel="RMSE (°)", xscale="log" if label == "Snapshots" else "linear")
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    figure.savefig(IMAGES / "narrowband-rmse.png", dpi=90)


def anywhere(trials, rng):
    """One to three sources from -20 to 0 dB, up to 6 dB apart, in 100 to 3,000 snapshots. Some hold a close pair."""
    for _ in range(trials):
        angles_deg, snapshots = scattered(rng.integers(1, 4), 1, rng)[0], round(100 * 30 ** rng.random())
        if len(angles_deg) > 1 and rng.random() < 0.5:
            angles_deg[0] = angles_deg[1] - rng.uniform(2, 5)
        powers = 10 ** ((rng.uniform(-17, -3) + rng.uniform(-3, 3, len(angles_deg))) / 10)
        yield angles_deg, sample_covariance(ideal_covariance(angles_deg, powers, ELEMENTS), snapshots, rng), snapshots


def scores_anywhere(network, refined, cases):
    told, counted = [], []
    for truth, covariance, snapshots in cases:
        told.append(
            np.abs(network.locate(covariance, snapshots, count=len(truth), refined=refined).angles_deg - truth).max()
        )
        counted.append(len(network.locate(covariance, snapshots, refined=refined).angles_deg) == len(truth))
    return [np.median(told), np.minimum(told, 5).mean(), 100 * np.mean(np.array(told) > 5), 100 * np.mean(counted)]


ANYWHERE = ["Median error (°)", "Mean, capped at 5°", "Over 5° off (%)", "Counted right (%)"]


def sweep_constants(network, cases):
    """Each of the refinement's constants at other values, on cases that are none of the paper's."""
    rows = [["as shipped", *scores_anywhere(network, True, cases)]]
    for module, name, values in [
        (narrowband, "EVIDENCE", (5, 8, 11)),
        (likelihood, "POWER_SPREAD", (0.15, 0.3, 0.6)),
    ]:
        for value in [value for value in values if value != getattr(module, name)]:
            with patch.object(module, name, value):
                rows.append([f"{name} = {value}", *scores_anywhere(network, True, cases)])
    print_table("The refinement's constants", ["Constant", *ANYWHERE], rows)


def plot_features(checkpoints, rng):
    import torch
    from sklearn.manifold import TSNE

    from rtdoa.dsp.snapshots import covariance_planes
    from rtdoa.training.narrowband import NarrowbandNetwork

    angles_deg = rng.choice(GRID_DEG, (900, 1))
    planes = torch.from_numpy(covariance_planes(draw(angles_deg, -10, 100, rng)))
    figure = Figure((3.4 * len(checkpoints) + 1, 3.4), layout="constrained")
    for axes, (title, path) in zip(figure.subplots(1, len(checkpoints), squeeze=False)[0], checkpoints, strict=True):
        network = NarrowbandNetwork(ELEMENTS).eval()
        network.load_state_dict(torch.load(path, weights_only=True)["network"])
        points = TSNE(random_state=0).fit_transform(network.features(planes).detach().numpy())
        dots = axes.scatter(*points.T, c=angles_deg, s=6, cmap="viridis")
        axes.set(title=title, xticks=[], yticks=[])
    figure.colorbar(dots, label="Angle (°)")
    figure.savefig(IMAGES / "narrowband-tsne.png", dpi=90)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    parser.add_argument("--constants", action="store_true", help="also try others in the refinement")
    parser.add_argument("--count-trials", type=int, default=10_000)
    parser.add_argument("--without-pretraining", type=Path, help="from: rtdoa train narrowband --pretraining-steps 0")
    parser.add_argument(
        "--features", nargs=2, action="append", metavar=("TITLE", "CHECKPOINT"), help="draw their t-SNE"
    )
    arguments, generator, shipped = parser.parse_args(), np.random.default_rng(2027), NarrowbandLocalizer()
    compared = {"Refined": (shipped, True), "Network": (shipped, False)}
    if arguments.without_pretraining:
        compared["No pretraining"] = NarrowbandLocalizer(arguments.without_pretraining), False
    unknown_count(compared, arguments.trials, generator)
    wrong_counts(compared, arguments.count_trials, generator)
    known_count(compared, arguments.trials, generator)
    mixed = list(anywhere(4 * arguments.trials, generator))
    scores = [[name, *scores_anywhere(*method, mixed)] for name, method in compared.items()]
    print_table("Random angles and unequal powers", ["Method", *ANYWHERE], scores)
    if arguments.constants:
        sweep_constants(shipped, list(anywhere(1500, np.random.default_rng(0))))
    if arguments.features:
        plot_features(arguments.features, generator)
