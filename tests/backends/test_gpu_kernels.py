"""The Triton kernels against the plain definitions: on a card if there is one, else through Triton's interpreter."""

import os
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from helpers import run
from poremark.backends import decoding
from poremark.backends.gpu import SWITCH, use_kernels
from poremark.backends.loss import reference_loss
from poremark.basecalling.runner import make_runner
from poremark.formats.chemistry import Chemistry
from poremark.model import config
from poremark.model.layers import Network, Recurrent
from poremark.model.model import Model
from poremark.training import dataset, gradients

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
if DEVICE == "cpu":
    # Triton reads this as it is imported.
    os.environ["TRITON_INTERPRET"] = "1"
pytest.importorskip("triton")

from poremark.backends.gpu import lstm, network, runner  # noqa: E402
from poremark.backends.gpu.decoding import decode  # noqa: E402
from poremark.backends.gpu.loss import crf_loss  # noqa: E402

STAY = 2.0
LSTM_NETWORK = config.Architecture(
    convolutions=(config.Convolution(1, 16, 5, 2, 2, "tanh"),),
    recurrent=(config.Recurrent(16, 16, True), config.Recurrent(16, 16, False)),
    head=config.Head(16, 2, bias=False, tanh=True, scale=5.0, stay=STAY),
)
on_a_card = pytest.mark.skipif(DEVICE == "cpu", reason="needs a CUDA card")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def assert_near(found, expected, tolerance):
    """By the relative size of the difference, which NaN fails."""
    for one, other in zip(found, expected, strict=True):
        assert one.shape == other.shape
        assert (one.detach().cpu().double() - other).norm() <= tolerance * other.norm()


def lively(architecture):
    """PyTorch's initial weights are so small that a network would hardly heed its input."""
    weights = {name: 4 * values for name, values in Network(architecture).weights().items()}
    return Model(config.ModelConfig("test", architecture, config.Scaling("quantile"), Chemistry()), weights)


def compare_lstm(spec, length, batch, dtype, tolerance):
    layer = Recurrent(spec).double()
    x = (2 * torch.randn(length, batch, spec.insize, dtype=torch.float64)).requires_grad_()
    upstream = torch.randn(length, batch, spec.size)
    parameters = [values for values in layer.parameters() if values.requires_grad]
    expected = layer(x)
    expected_gradients = torch.autograd.grad((expected * upstream).sum(), [x, *parameters])

    layer, x = layer.to(DEVICE), x.to(DEVICE)
    with torch.inference_mode():
        assert_near([lstm.lstm(layer, x, dtype)], [expected], tolerance)
    found = lstm.lstm(layer, x, dtype)
    found_gradients = torch.autograd.grad((found * upstream.to(DEVICE)).sum(), [x, *parameters])
    assert_near([found, *found_gradients], [expected, *expected_gradients], tolerance)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.float16, 3e-3)])
def test_lstm_and_its_gradients(reverse, dtype, tolerance):
    compare_lstm(config.Recurrent(70, 24, reverse), 4, 3, dtype, tolerance)


@pytest.mark.parametrize("tile", lstm.TILES, ids=lambda tile: f"{tile.rows} rows")
def test_every_tile_covers_a_batch_and_a_layer_that_it_does_not_divide(monkeypatch, tile):
    monkeypatch.setattr(lstm, "TILES", (tile,))
    compare_lstm(config.Recurrent(16, tile.units + 8, True), 2, tile.rows + 1, torch.float16, 3e-3)


@on_a_card
@pytest.mark.parametrize("batch", [64, 700, 2100])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float16, 3e-3), (torch.bfloat16, 2e-2)])
def test_replayed_graphs_follow_new_tensors(batch, dtype, tolerance):
    for _ in range(2):
        compare_lstm(config.Recurrent(384, 384, True), 20, batch, dtype, tolerance)


def test_lstm_refuses_a_second_backward_pass():
    layer = Recurrent(config.Recurrent(16, 16, False)).to(DEVICE)
    total = lstm.lstm(layer, torch.randn(2, 1, 16, device=DEVICE), torch.float32).sum()
    total.backward(retain_graph=True)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        total.backward()


def random_scores(batch, steps, state_len, spread):
    """Time comes first in memory, as it does after the LSTMs."""
    return (spread * torch.randn(steps, batch, 4 ** (state_len + 1))).transpose(0, 1)


@pytest.mark.parametrize(
    ("state_len", "steps", "spread", "dtype", "tolerance"),
    [
        (1, 6, 3, torch.float32, 1e-5),
        (3, 8, 60, torch.float32, 1e-4),
        (5, 4, 3, torch.float16, 2e-3),
        pytest.param(4, 1000, 3, torch.float32, 1e-3, marks=on_a_card),
    ],
)
def test_loss_and_its_gradient(state_len, steps, spread, dtype, tolerance):
    scores = random_scores(3, steps, state_len, spread).to(dtype)
    # The longest label that fits, the shortest, and a homopolymer, whose moves all share one edge.
    lengths = state_len + torch.tensor([steps, 1, steps // 2])
    labels = torch.randint(4, (3, steps + state_len), dtype=torch.uint8).index_fill(0, torch.tensor(2), 1)
    upstream = torch.tensor([1.0, -2.0, 0.5])

    exact, scores = scores.double().requires_grad_(), scores.to(DEVICE).requires_grad_()
    expected, found = reference_loss(exact, labels, lengths, STAY), crf_loss(scores, labels, lengths, STAY)
    assert_near(found, expected, 1e-5)
    gradient = torch.autograd.grad(found, scores, upstream.to(DEVICE))[0]
    assert_near(gradient, torch.autograd.grad(expected, exact, upstream.double())[0], tolerance)


def assert_decoded_alike(rows, scores, tolerance):
    for (bases, confidence), row in zip(rows, scores, strict=True):
        expected_bases, expected_confidence = decoding.decode(row.float().contiguous().numpy(), STAY)
        np.testing.assert_array_equal(bases, expected_bases)
        np.testing.assert_allclose(confidence, expected_confidence, atol=tolerance)


@pytest.mark.parametrize(
    ("state_len", "length", "dtype"),
    [
        (1, 12, torch.float32),
        (2, 24, torch.float16),
        (5, 6, torch.float32),
        pytest.param(4, 1000, torch.float32, marks=on_a_card),
    ],
)
def test_decoding_gives_the_bases_and_confidences_of_the_host(state_len, length, dtype):
    scores = (random_scores(3, length, state_len, 2) - 2).to(dtype)
    bases, confidence = (part.cpu().numpy() for part in decode(scores.to(DEVICE), STAY))
    assert 1 < (bases[0] == decoding.NO_BASE).sum() < length - 1
    assert_decoded_alike(zip(bases, confidence, strict=True), scores, 1e-4)


def test_network_trains_through_the_kernels_under_autocast():
    plain, signal = Network.of(lively(LSTM_NETWORK)), torch.randn(2, 10)
    parameters = [values for values in plain.parameters() if values.requires_grad]
    expected = plain(signal)
    expected_gradients = torch.autograd.grad(expected.square().mean(), parameters)
    with torch.autocast(DEVICE, torch.float16):
        found = network.kernel_scores(plain.to(DEVICE), signal.to(DEVICE))
    found_gradients = torch.autograd.grad(found.float().square().mean(), parameters)
    assert_near([found, *found_gradients], [expected, *expected_gradients], 2e-2)


def test_training_passes_take_the_kernels_and_find_the_same_gradient(monkeypatch):
    batch = dataset.Batch(torch.randn(2, 12), torch.randint(4, (2, 5), dtype=torch.uint8), torch.tensor([5, 4]))
    chunks, model = SimpleNamespace(batch=lambda _: batch), lively(LSTM_NETWORK)

    def gradient(device, kernels):
        monkeypatch.setattr(gradients, "use_kernels", lambda *_: kernels)
        trained = Network.of(model).to(device)
        gradients.Passes(LSTM_NETWORK, device, 1, float32=True).gradient(trained, chunks, np.arange(2), [0])
        parameters = [values for values in trained.parameters() if values.requires_grad]
        assert [values.grad.stride() for values in parameters] == [values.stride() for values in parameters]
        return [values.grad for values in parameters]

    expected = gradient("cpu", kernels=False)
    monkeypatch.setattr(gradients, "crf_loss", None)
    assert_near(gradient(DEVICE, kernels=True), expected, 1e-2)


def test_compiled_transformer_keeps_its_window():
    spec = config.Transformer(2, 32, 2, 32, alpha=1.4, window=(3, 4), rotary_base=10_000.0, upsample=2)
    architecture = replace(
        LSTM_NETWORK,
        convolutions=(config.Convolution(1, 32, 5, 2, 2, "swish"),),
        recurrent=(),
        transformer=spec,
        head=replace(LSTM_NETWORK.head, insize=32),
    )
    plain, signal = Network(architecture), torch.randn(2, 40)
    # Without a card the graph is traced but not compiled, which would need a C++ compiler and a minute.
    with torch.inference_mode(), torch.compiler.set_stance(force_backend="eager" if DEVICE == "cpu" else None):
        expected = plain(signal)
        found = network.kernel_scores(plain.to(DEVICE).half(), signal.to(DEVICE).half())
    assert_near([found], [expected], 5e-3)


def test_runner_decodes_in_order_and_shrinks_batches_that_do_not_fit(monkeypatch):
    def short_of_memory(plain, signal):
        if len(signal) > 2:
            raise torch.OutOfMemoryError
        return network.kernel_scores(plain.half(), signal.half())

    monkeypatch.setattr(runner, "kernel_scores", short_of_memory)
    model, batch = lively(LSTM_NETWORK), torch.randn(4, 12).numpy()
    kernels = runner.KernelRunner(model, DEVICE, 1, 12)
    first, second = kernels.run([batch[:3], batch[3:]])
    assert kernels.batch_size == 2
    with torch.no_grad():
        scores = Network.of(model)(torch.from_numpy(batch))
    assert_decoded_alike(first + second, scores, 2e-2)


def test_kernels_need_the_switch_and_step_aside_for_what_they_cannot_run(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "get_device_capability", {"cuda:0": (7, 5), "cuda:1": (6, 1)}.get)
    monkeypatch.delenv(SWITCH, raising=False)
    assert not use_kernels(LSTM_NETWORK, "cuda:0")
    monkeypatch.setenv(SWITCH, "1")
    assert use_kernels(LSTM_NETWORK, "cuda:0")
    assert not use_kernels(LSTM_NETWORK, "cpu")
    assert not use_kernels(LSTM_NETWORK, "cuda:1")
    assert "compute capability" in caplog.text
    assert not use_kernels(replace(LSTM_NETWORK, head=replace(LSTM_NETWORK.head, state_len=6)), "cuda:0")


@on_a_card
def test_the_switch_chooses_the_runner(monkeypatch):
    monkeypatch.setenv(SWITCH, "1")
    assert isinstance(make_runner(lively(LSTM_NETWORK), DEVICE, 1, 12), runner.KernelRunner)
    assert not isinstance(make_runner(lively(LSTM_NETWORK), DEVICE, 1, 12, float32=True), runner.KernelRunner)


def test_the_engine_does_not_import_triton():
    modules = "poremark.basecalling.torch_runner, poremark.training.gradients"
    run(sys.executable, "-c", f"import sys, {modules}; sys.exit('triton' in sys.modules)")


def test_kernels_compile_for_a_card_and_fit_its_shared_memory():
    script = Path(__file__).parents[2] / "benchmarks/gpu_compile.py"
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    assert run(sys.executable, script, "--quick", env=environment).stdout.count("sm_86") == 9
