"""The trainer's step against plain convolutions, the loss's definition, and AdamW written out."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.nn import functional

from poremark.backends import torch_layers
from poremark.backends.choice import choose_backend
from poremark.backends.loss import reference_loss
from poremark.backends.torch_layers import Network
from poremark.model.download import locate_model
from poremark.model.model import load_model
from poremark.training.augmentation import Augmenter
from poremark.training.chunk_runner import ChunkRunner
from poremark.training.dataset import Batch
from poremark.training.loop import Schedule, Trainer

RATE, CHUNKS = 1e-3, 12


class Chunks(SimpleNamespace):
    def __len__(self):
        return CHUNKS

    def subset(self, _which):
        return self

    def batch(self, rows):
        return Batch(self.signal[rows], self.labels[rows], self.lengths[rows])


@pytest.fixture
def chunks(monkeypatch):
    monkeypatch.setattr(Augmenter, "vary", lambda _self, signal, _random: signal)
    torch.manual_seed(0)
    labels = torch.randint(4, (CHUNKS, 14), dtype=torch.uint8)
    return Chunks(signal=torch.randn(CHUNKS, 100), labels=labels, lengths=torch.full((CHUNKS,), 14))


def trained_for_one_step(model, chunks, checkpoint):
    runner = ChunkRunner(choose_backend(model, "cpu", None, "torch", training=True, float32=True), 100)
    trainer = Trainer(model, runner, Schedule(1, CHUNKS, RATE, 1, 1, 0), checkpoint, "job")
    trainer.train(chunks, chunks)
    return trainer.best.weights()


def plain_convolution(layer, x):
    activation = functional.silu if layer.spec.activation == "swish" else torch.tanh
    return activation(layer.conv(x.transpose(1, 2))).transpose(1, 2)


def test_a_whole_step_moves_every_weight_as_plain_adamw_does(chunks, tmp_path, monkeypatch):
    model = load_model(locate_model("starter"))
    found = trained_for_one_step(model, chunks, tmp_path / "checkpoint.pt")

    monkeypatch.setattr(torch_layers.Convolution, "forward", plain_convolution)
    network = Network.of(model)
    stay = model.config.architecture.head.stay
    reference_loss(network(chunks.signal), chunks.labels, chunks.lengths, stay).mean().backward()
    slopes = {name: values.grad.numpy() for name, values in network.named_parameters() if values.requires_grad}
    norm = np.sqrt(sum(np.square(slope).sum() for slope in slopes.values()))
    rate = RATE / 1.05  # The first step of the warm-up.
    for name, slope in slopes.items():
        clipped = slope / max(1, norm)
        # After one step, the corrected moments are the gradient and its square.
        expected = model.weights[name] * (1 - 0.01 * rate) - rate * clipped / (np.abs(clipped) + 1e-8)
        assert np.mean(np.abs(found[name] - expected) > 0.01 * rate) < 0.005, name


def test_the_misfiled_moments_of_an_old_checkpoint_are_not_used(chunks, tmp_path):
    model = load_model(locate_model("starter"))
    expected = trained_for_one_step(model, chunks, tmp_path / "fresh.pt")
    network = Network.of(model)
    parameters = [values for values in network.parameters() if values.requires_grad]
    optimiser = torch.optim.AdamW(parameters, betas=(0.9, 0.98), weight_decay=0.01, fused=True)
    for values in (values for values in parameters if values.ndim == 3):
        moments = {"exp_avg": torch.randn_like(values), "exp_avg_sq": torch.ones_like(values)}
        optimiser.state[values] = moments | {"step": torch.tensor(29.0)}
    state = dict.fromkeys(("network", "average", "best"), network.state_dict()) | {"optimiser": optimiser.state_dict()}
    torch.save(state | {"format_version": 1, "fingerprint": "job", "progress": {}}, tmp_path / "old.pt")
    found = trained_for_one_step(model, chunks, tmp_path / "old.pt")
    assert all(np.array_equal(found[name], expected[name]) for name in expected)


def test_a_step_whose_gradient_is_not_finite_moves_no_weight(chunks, tmp_path):
    model = load_model(locate_model("starter"))
    runner = ChunkRunner(choose_backend(model, "cpu", None, "torch", training=True, float32=True), 100)
    runner.network[0].conv.bias.register_hook(lambda gradient: gradient / 0)
    Trainer(model, runner, Schedule(1, CHUNKS, RATE, 1, 1, 0), tmp_path / "a.pt", "job").step(
        chunks, np.arange(4), 0, 9
    )
    assert all(np.array_equal(values, model.weights[name]) for name, values in runner.network.weights().items())
