import math

import numpy as np
import pytest
import soundfile
import torch

from rtdoa import Localizer, NarrowbandLocalizer, RtdoaError, Setup
from rtdoa.dsp.snapshots import covariance_planes, ideal_covariance
from rtdoa.estimators.models import open_live, shipped
from rtdoa.network import live
from rtdoa.training import recipes, trainer
from rtdoa.training.contrastive import supervised_contrastive_loss
from rtdoa.training.live import LiveTask
from rtdoa.training.muon import BlockMuon
from rtdoa.training.narrowband import NarrowbandNetwork, NarrowbandTask
from rtdoa.training.recipes import Recipe
from rtdoa.training.shards import as_batch, as_tensors
from rtdoa.training.trainer import Schedule
from tests.helpers import RATE_HZ, RING, sound, talker

SHORT = Schedule(seed=1, pretraining_steps=2, training_steps=3, batch=4, learning_rate=1e-3)


@pytest.fixture(autouse=True)
def _denormals_back():
    yield
    torch.set_flush_denormal(False)  # Hypothesis needs them


def quiet(*_):
    pass


def weights(checkpoint):
    return torch.load(checkpoint, weights_only=True)["network"]


def compiled(path, inputs):
    setting, *steps = (values[:, 0].numpy() for values in inputs)
    w, state = open_live(path)[0], np.zeros((*live.MEMORIES, steps[-1].shape[1], live.WIDTH), np.float32)
    return [live.step(w, live.acquaint(w, setting[0]), *each, state)[1] for each in zip(*steps, strict=True)]


def test_the_contrastive_loss_is_equation_5():
    features, classes = torch.tensor([[1.0, 0], [0.6, 0.8], [0, 1], [-1, 0], [0, -1]]), [0, 0, 0, 1, 1]
    scores = torch.exp(features @ features.T / 0.5).tolist()
    terms = [
        np.mean([row[p] for p in range(5) if p != i and classes[p] == classes[i]]) / (sum(row) - row[i])
        for i, row in enumerate(scores)
    ]
    expected = -np.mean([math.log(term) for term in terms])
    assert supervised_contrastive_loss(features, torch.tensor(classes), 0.5).item() == pytest.approx(expected, rel=1e-5)


def test_the_networks_keep_their_size_limits():
    assert sum(p.numel() for p in NarrowbandNetwork(16).parameters()) <= 1_750_000
    assert shipped("live.npz").stat().st_size < 2_000_000
    assert all(recipes.read_recipe(name).schedule.pretraining_steps for name in ("live", "narrowband"))


def test_a_resumed_run_equals_an_unbroken_one(tmp_path, monkeypatch):
    def crash(what, done, _):
        if what.startswith("Training") and done == 1:
            raise KeyboardInterrupt

    def run(name, progress, schedule=SHORT):
        torch.manual_seed(0)
        trainer.train(NarrowbandTask(16, "cpu"), schedule, tmp_path / name, progress)

    monkeypatch.setattr(trainer, "CHECKPOINT_EVERY_S", 0)
    run("whole", quiet)
    with pytest.raises(KeyboardInterrupt):
        run("broken", crash)
    run("broken", quiet)
    torch.testing.assert_close(weights(tmp_path / "broken"), weights(tmp_path / "whole"), rtol=0, atol=0)
    with pytest.raises(RtdoaError, match="another recipe"):
        run("whole", quiet, Schedule(2, 2, 3, 4, 1e-3))
    with pytest.raises(RtdoaError, match="another recipe"):
        trainer.train(NarrowbandTask(16, "cpu"), SHORT, tmp_path / "whole", quiet, "other voices")


@pytest.mark.parametrize("elements", [8, 24])
def test_a_narrowband_network_for_another_line_matches_torch(tmp_path, elements):
    path = recipes.train_narrowband(Recipe(SHORT), elements, tmp_path, "cpu", quiet)
    network, covariance = NarrowbandNetwork(elements).eval(), ideal_covariance(np.array([20.0]), np.ones(1), elements)
    network.load_state_dict(weights(path.with_suffix(".checkpoint")))
    expected = torch.sigmoid(network(torch.from_numpy(covariance_planes(covariance[None]))))[0].detach()
    assert NarrowbandLocalizer(path).locate(covariance, 100).spectrum == pytest.approx(expected.numpy(), abs=1e-5)


def test_the_live_recipe_runs_through_and_its_file_matches_torch(tmp_path):
    soundfile.write(tmp_path / "voice.wav", sound("speech"), RATE_HZ, "FLOAT")
    (tmp_path / "noise.g722").write_bytes(np.random.default_rng(0).bytes(4000))
    files = {"voices": (f"{tmp_path}/*.wav",), "sounds": (f"{tmp_path}/*.g722",)}
    path = recipes.train_live(
        Recipe(SHORT, arrays_per_shard=2, contrastive_weight=0.1, **files), tmp_path, "cpu", quiet
    )
    task, examples = LiveTask(None, 0, "cpu"), np.load(next(tmp_path.rglob("scenes-*.npy")))
    task.network.load_state_dict(weights(tmp_path / "live.checkpoint"))
    inputs = task.inputs(as_batch(as_tensors(examples, "cpu"), np.arange(1)))
    np.testing.assert_allclose(compiled(path, inputs), task.network(*inputs)[1].detach()[:, 0], atol=2e-3)
    # The shipped weights drive every gate and every series far further than three steps of training do.
    trained = {name: torch.from_numpy(values) for name, values in open_live(shipped("live.npz"))[0]._asdict().items()}
    task.network.weights = lambda: trained
    np.testing.assert_allclose(compiled(shipped("live.npz"), inputs), task.network(*inputs)[1][:, 0], atol=5e-3)
    assert len(Localizer(Setup(RING, model=str(path)), RATE_HZ).process(talker(RING, 0, 1))) == 20


def test_a_first_version_recipe_opens(tmp_path):
    schedule = "seed = 0\npretraining_steps = 100\ntraining_steps = 13000\nbatch = 6\nlearning_rate = 0.005"
    (path := tmp_path / "old.toml").write_text(f"scene_shards = 32\nview_shards = 4\n[schedule]\n{schedule}")
    assert recipes.read_recipe("live", path) == Recipe(Schedule(0, 100, 13000, 6, 0.005), scene_shards=32)


def test_missing_sounds_are_named(tmp_path):
    with pytest.raises(RtdoaError, match=r"No file matches .*nowhere"):
        recipes.train_live(Recipe(SHORT, voices=(f"{tmp_path}/nowhere/*.ogg",)), tmp_path, "cpu", quiet)


def test_muon_steps_alike_in_every_direction():
    matrix = torch.nn.Parameter(torch.zeros(256, 300))
    matrix.grad = torch.randn(256, 300, generator=torch.manual_seed(0)) * torch.logspace(0, -1, 256)[:, None]
    BlockMuon([matrix], 1.0).step()
    values = torch.linalg.svdvals(matrix.detach().reshape(2, 128, 300))
    assert values.max() < 2 * values.min() and (matrix * matrix.grad).sum() < 0
