"""The Triton kernels against the plain definitions: on a card if there is one, else through Triton's interpreter."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from helpers import run
from poremark.backends import decoding
from poremark.backends.gpu import cards
from poremark.backends.loss import reference_loss
from poremark.backends.parts import fast_parts, open_backend, open_training_backend
from poremark.backends.torch_layers import MODULES
from poremark.model.architecture import Architecture
from poremark.model.layers import Convolution, FactorisedLstm, Head, Lstm, Transformer
from small_models import LAYERS, random_model

DEVICE = "cpu" if os.environ.get("TRITON_INTERPRET") else "cuda"
pytest.importorskip("triton")

from poremark.backends.gpu import byte_lstm, dense, lstm, transformer  # noqa: E402
from poremark.backends.gpu.backend import TritonBackend  # noqa: E402
from poremark.backends.gpu.decoding import decode  # noqa: E402
from poremark.backends.gpu.loss import crf_loss  # noqa: E402

STAY = 2.0
BOTH_LSTMS = (
    Convolution(1, 16, 5, 2, "tanh"),
    Lstm(16, 16, True),
    FactorisedLstm(16, 16, False, 8),
    Head(16, 64, bias=False, tanh=True, scale=5.0, stay=STAY),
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


def compare_lstm(spec, length, batch, dtype, tolerance):
    plain, fused = MODULES[type(spec)](spec).double(), lstm.MODULES[type(spec)](spec).to(DEVICE, dtype)
    plain.load_state_dict(fused.state_dict())
    x = (2 * torch.randn(batch, length, spec.insize)).to(dtype)
    upstream = torch.randn(batch, length, spec.size)

    def outputs_and_gradients(layer, x):
        hidden, parameters = layer(x.requires_grad_()), [one for one in layer.parameters() if one.requires_grad]
        return [hidden, *torch.autograd.grad((hidden * upstream.to(x.device)).sum(), [x, *parameters])]

    expected = outputs_and_gradients(plain, x.double())
    with torch.no_grad():
        assert_near([fused(x.to(DEVICE))], expected[:1], tolerance)
    assert_near(outputs_and_gradients(fused, x.to(DEVICE)), expected, tolerance)


@pytest.mark.parametrize(
    ("spec", "dtype", "tolerance"),
    [
        (Lstm(70, 24, False), torch.float32, 1e-5),
        (Lstm(70, 24, True), torch.float16, 3e-3),
        (FactorisedLstm(70, 24, False, 20), torch.float32, 1e-5),
        (FactorisedLstm(70, 24, True, 20), torch.float32, 1e-5),
        (FactorisedLstm(70, 24, True, 20), torch.float16, 3e-2),
    ],
)
def test_lstm_and_its_gradients(spec, dtype, tolerance):
    compare_lstm(spec, 4, 3, dtype, tolerance)


@pytest.mark.parametrize("tile", [*lstm.FORWARD_TILES, *lstm.NARROW_TILES], ids=str)
def test_every_tile_covers_a_batch_and_a_layer_that_it_does_not_divide(monkeypatch, tile):
    monkeypatch.setattr(lstm, "FORWARD_TILES" if tile in lstm.FORWARD_TILES else "NARROW_TILES", (tile,))
    compare_lstm(FactorisedLstm(16, tile.units + 8, True, tile.units + 1), 2, tile.rows + 1, torch.float32, 1e-5)


@on_a_card
@pytest.mark.parametrize("batch", [64, 700, 2100])
@pytest.mark.parametrize(
    ("spec", "dtype", "tolerance"),
    [
        (Lstm(384, 384, True), torch.float16, 3e-3),
        (Lstm(384, 384, True), torch.bfloat16, 2e-2),
        # Rounding moves some sums across a hard gate's corner, where the gradient jumps.
        (FactorisedLstm(1024, 1024, True, 128), torch.float16, 5e-2),
    ],
)
def test_replayed_graphs_follow_new_tensors(spec, batch, dtype, tolerance):
    for _ in range(2):
        compare_lstm(spec, 20, batch, dtype, tolerance)


def test_lstm_refuses_a_second_backward_pass():
    total = lstm.MODULES[Lstm](Lstm(16, 16, False)).to(DEVICE)(torch.randn(1, 2, 16, device=DEVICE)).sum()
    total.backward(retain_graph=True)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        total.backward()


def in_whole_steps(values, unit):
    return (values / unit).round() * unit


@pytest.mark.parametrize(
    ("width", "batch", "steps"),
    [(24, 17, 5), *(pytest.param(384, batch, 30, marks=on_a_card) for batch in (3, 300, 700, 2100))],
)
def test_byte_lstms_are_the_plain_ones_with_rounded_weights_and_states(width, batch, steps):
    layers = Convolution(1, 40, 5, 1, "tanh"), Lstm(40, width, True), Lstm(width, width, False)
    model = random_model("bytes", (*layers, Head(width, 64, False, True, 5.0, STAY)))
    network = TritonBackend(model, DEVICE, ["int8"], float32=False, training=False).network
    x = torch.randn(batch, steps, 40).tanh()
    expected = x.double()
    for spec, weights in list(model.layers())[1:3]:
        weights = {name: torch.tensor(values).double() for name, values in weights.items()}
        both = torch.cat([weights["rnn.weight_ih_l0"], weights["rnn.weight_hh_l0"]], 1)
        both = in_whole_steps(both, both.abs().amax(1, keepdim=True) / 127)
        cell, outputs = torch.zeros(batch, width), [torch.zeros(batch, width)]
        for now in (expected.flip(1) if spec.reverse else expected).unbind(1):
            sums = in_whole_steps(torch.cat([now, outputs[-1]], 1), 1 / 127) @ both.T
            admit, keep, candidate, emit = (sums + weights["rnn.bias_ih_l0"] + weights["rnn.bias_hh_l0"]).chunk(4, 1)
            cell = keep.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
            outputs.append(emit.sigmoid() * cell.tanh())
        expected = torch.stack(outputs[:0:-1] if spec.reverse else outputs[1:], 1)
    # On a card, half precision tips a few of the roundings the other way.
    for _ in range(2):
        assert_near([network[2](network[1](x.to(DEVICE)))], [expected], 2e-3 if DEVICE == "cpu" else 3e-2)


def test_a_state_is_rounded_to_the_nearest_of_its_levels():
    x = torch.linspace(-1, 1, 3 * 5 * 70).reshape(3, 5, 70).transpose(0, 1)
    assert (byte_lstm._as_bytes(x.to(DEVICE)).cpu() - 127 * x).abs().max() <= 0.50001


def compare_for_calling(modules, spec, x, tolerance):
    plain, fast = MODULES[type(spec)](spec).double(), modules[type(spec)](spec)
    with torch.no_grad():
        for values in fast.parameters():
            values.mul_(2).add_(0.02 * torch.randn_like(values))
        plain.load_state_dict(fast.to(DEVICE, torch.float16).state_dict())
        assert_near([fast(x.half().to(DEVICE))], [plain(x.half().double())], tolerance)


@pytest.mark.parametrize(
    "spec",
    [
        Convolution(1, 4, 5, 1, "swish"),
        Convolution(16, 16, 5, 1, "swish", clamp=(-0.1, 1.5)),
        Convolution(16, 70, 19, 6, "tanh"),
        Convolution(3, 130, 9, 2, "swish"),
        Head(70, 256, True, True, 5.0, STAY),
        Head(96, 64, False, False, 1.0, STAY, (-1.0, 1.0)),
    ],
    ids=str,
)
def test_convolutions_and_heads_keep_each_chunk_to_itself(spec):
    compare_for_calling(dense.MODULES, spec, torch.randn(91, 3, spec.insize).transpose(0, 1), 2e-3)


@pytest.mark.parametrize(
    ("spec", "steps"),
    [
        (Transformer(48, 48, 3, 70, 1.41, (7, 8)), 75),
        (Transformer(32, 32, 1, 16, 0.5, (70, 0), 100.0), 140),
        pytest.param(Transformer(512, 512, 8, 2048, 2.45, (127, 128)), 1000, marks=on_a_card),
    ],
)
def test_the_transformer_for_calling_keeps_its_window(spec, steps):
    compare_for_calling(transformer.MODULES, spec, torch.randn(2, steps, spec.size), 4e-3)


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


@pytest.mark.parametrize("parts", [["lstm"], ["loss"]])
def test_each_part_finds_the_plain_gradient_alone(parts):
    model = random_model("both", BOTH_LSTMS)
    batch = torch.randn(2, 12), torch.randint(4, (2, 5), dtype=torch.uint8), torch.tensor([5, 4])
    expected_losses, expected = open_training_backend(model, "cpu", float32=True).gradient(*batch)
    losses, found = TritonBackend(model, DEVICE, parts, float32=True, training=True).gradient(*batch)
    assert_near([losses, *found], [expected_losses, *expected], 1e-2)


def test_the_lstms_train_under_autocast():
    model, signal = random_model("both", BOTH_LSTMS), torch.randn(2, 10)

    def outputs_and_gradients(network, signal, half):
        with torch.autocast(DEVICE, torch.float16, enabled=half):
            scores = network(signal)
        return [scores, *torch.autograd.grad(scores.float().square().mean(), network.trained_parameters())]

    fused = TritonBackend(model, DEVICE, ["lstm"], float32=True, training=True).network
    expected = outputs_and_gradients(open_training_backend(model, "cpu").network, signal, False)
    assert_near(outputs_and_gradients(fused, signal.to(DEVICE), True), expected, 5e-2)


def test_compiled_transformer_keeps_its_window():
    model, signal = random_model("transformer"), torch.randn(2, 240).numpy()
    # Without a card the graph is traced but not compiled, which would need a C++ compiler and a minute.
    with torch.compiler.set_stance(force_backend="eager" if DEVICE == "cpu" else None):
        found = TritonBackend(model, DEVICE, ["attention"], float32=False, training=True).scores(signal)
    assert_near([found], [open_backend(model, "cpu").scores(signal)], 2e-2)


def test_a_batch_is_called_on_the_card_as_on_the_host():
    model, signal = random_model("both", BOTH_LSTMS), torch.randn(3, 12).numpy()
    decoded = TritonBackend(model, DEVICE, ["lstm", "dense", "decode"], float32=False, training=False).start(signal)()
    assert_decoded_alike(zip(*decoded, strict=True), open_backend(model, "cpu").scores(signal), 2e-2)


@pytest.mark.parametrize(
    ("layers", "capability", "training", "parts"),
    [
        (LAYERS["factorised"], (8, 6), True, ("lstm", "loss", "decode")),
        (LAYERS["transformer"], (9, 0), False, ("dense", "attention", "decode")),
        (LAYERS["flat"], (8, 0), False, ("int8", "dense", "lstm", "decode")),
        (LAYERS["factorised"], (8, 0), False, ("dense", "lstm", "decode")),
        (LAYERS["flat"], (7, 5), False, ("decode",)),
        (LAYERS["flat"], (7, 0), True, ()),
        ((*LAYERS["flat"][:-1], Head(48, 4**7, True, True, 5.0, 2.0)), (8, 0), True, ("lstm",)),
    ],
)
def test_only_the_parts_that_suit_the_card_and_the_model_are_offered(monkeypatch, layers, capability, training, parts):
    monkeypatch.setattr(cards, "card_of", lambda _device: cards.Card(capability, 1))
    assert fast_parts(Architecture(layers), "cuda", training) == parts


def test_the_engine_does_not_import_triton():
    modules = "poremark.backends.torch_backend, poremark.training.command"
    run(sys.executable, "-c", f"import sys, {modules}; sys.exit('triton' in sys.modules)")


def test_kernels_compile_for_a_card_and_fit_its_shared_memory():
    script = Path(__file__).parents[2] / "benchmarks/gpu_compile.py"
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    assert run(sys.executable, script, "--quick", env=environment).stdout.count("sm_86") >= 20
