"""The PyTorch definitions against the published equations, written out another way in float64."""

import numpy as np
import pytest
import torch

from poremark.backends.torch_layers import Attention, FactorisedLstm, Network
from poremark.model import layers
from small_models import LAYERS, random_model


def test_attention_equals_a_position_by_position_definition():
    attention, x = Attention(LAYERS["transformer"][2]).double(), torch.randn(1, 41, 32, dtype=torch.float64)
    query, key, value = attention.Wqkv(x[0]).view(41, 3, 2, 16).unbind(1)
    turn = torch.exp(1j * torch.arange(41)[:, None, None] * 10_000 ** (-torch.arange(8) / 8))
    query, key = ((part[..., :8] + 1j * part[..., 8:]) * turn for part in (query, key))
    rows = []
    for i in range(41):
        seen = slice(max(0, i - 7), i + 9)
        weights = ((query[i] * key[seen].conj()).real.sum(-1) / 4).softmax(0)
        rows.append((weights[..., None] * value[seen]).sum(0).flatten())
    torch.testing.assert_close(attention(x)[0], attention.out_proj(torch.stack(rows)), atol=1e-5, rtol=0)


def hac_v6_by_its_equations(weights, signal):
    """One chunk, with the tensors taken by the names of Dorado's files."""
    w = {name: values.astype(np.float64) for name, values in weights.items()}
    x = signal[:, None]
    for i, stride in enumerate((1, 1, 6)):
        kernel = w[f"{i}.conv.weight"]
        span = kernel.shape[2]
        padded = np.pad(x, ((span // 2, span // 2), (0, 0)))
        z = np.array([(kernel * padded[t : t + span].T).sum((1, 2)) for t in range(0, len(x), stride)])
        z += w[f"{i}.conv.bias"]
        x = np.tanh(z) if i == 2 else z / (1 + np.exp(-z))
    for i in (4, 5, 6):
        h = c = np.zeros(x.shape[1])
        for t in range(len(x)) if i % 2 else reversed(range(len(x))):
            z = sum(
                w[f"{i}.rnn.up_weight_{side}"] @ (w[f"{i}.rnn.dn_weight_{side}"] @ v) + w[f"{i}.rnn.up_bias_{side}"]
                for side, v in (("ih", x[t]), ("hh", h))
            ).reshape(4, -1)
            gate = np.interp(z, [-2.5, 2.5], [0, 1])
            c = gate[1] * c + gate[0] * np.clip(z[2], -1, 1)
            x[t] = h = gate[3] * np.tanh(c)
    return 5 * np.tanh(x @ w["7.linear.weight"].T @ w["8.linear.weight"].T)


def test_a_factorised_network_follows_the_equations_of_hac_v6():
    model, random = random_model("factorised"), np.random.default_rng(0)
    model.weights["5.rnn.up_bias_hh"][:] = random.normal(size=280)
    signal = random.normal(size=(2, 200))
    expected = [hac_v6_by_its_equations(model.weights, row) for row in signal]
    assert np.std(expected, axis=1).mean() > 0.3
    np.testing.assert_allclose(Network.of(model).double()(torch.from_numpy(signal)).detach(), expected, atol=1e-9)


def test_one_factorised_unit_gives_the_figures_worked_by_hand():
    """The first step sets the cell to 0.5, and the second has the gate sums (1, -1, 2, 0)."""
    layer = FactorisedLstm(layers.FactorisedLstm(2, 1, False, 2)).requires_grad_(False)
    layer.rnn["dn_weight_ih"].copy_(torch.eye(2))
    layer.rnn["up_weight_ih"].copy_(torch.tensor([[9, 0, 0.5, 0], [1, -1, 2, 0]]).T)
    layer.rnn["up_weight_hh"].zero_()
    assert layer(torch.eye(2)[None])[0, 1].item() == pytest.approx(0.345535, abs=1e-6)
