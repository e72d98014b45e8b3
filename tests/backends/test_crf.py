import itertools
import math

import numpy as np
import pytest
import torch

from poremark.backends.decoding import NO_BASE, decode
from poremark.backends.loss import chunk_loss, crf_loss, reference_loss

STAY = 2.0


def every_path(scores, k):
    """Each path's bases (its first k-mer included), its edges, and its weight."""
    for start in itertools.product(range(4), repeat=k):
        for choices in itertools.product([None, 0, 1, 2, 3], repeat=len(scores)):
            bases, edges, total = list(start), [], 0.0
            for step, base in enumerate(choices):
                before = tuple(bases[-k:])
                if base is None:
                    total += STAY
                else:
                    bases.append(base)
                    state = int("".join(map(str, bases[-k:])), 4)
                    total += float(scores[step, 4 * state + before[0]])
                edges.append((step, before, base))
            yield tuple(bases), edges, math.exp(total)


@pytest.mark.parametrize(("k", "steps", "label"), [(1, 4, (2, 2, 0)), (2, 4, (0, 3, 3, 3, 1)), (2, 3, (1, 0, 2, 2, 3))])
def test_loss_equals_brute_force(k, steps, label):
    scores = torch.randn(1, steps, 4 ** (k + 1), generator=torch.Generator().manual_seed(k)) * 2
    paths = list(every_path(scores[0], k))
    expected = -math.log(sum(w for bases, _, w in paths if bases == label) / sum(w for *_, w in paths)) / len(label)
    for loss in (crf_loss, reference_loss):
        assert loss(
            scores, torch.tensor([label], dtype=torch.uint8), torch.tensor([len(label)]), STAY
        ).item() == pytest.approx(expected, rel=1e-4)


def test_reference_gradient_passes_a_numerical_check():
    generator = torch.Generator().manual_seed(0)
    scores = torch.randn(2, 6, 64, generator=generator, dtype=torch.float64, requires_grad=True)
    labels = torch.randint(4, (2, 6), generator=generator)
    assert torch.autograd.gradcheck(lambda values: reference_loss(values, labels, torch.tensor([6, 4]), STAY), scores)


@pytest.mark.parametrize(("k", "steps", "spread"), [(3, 300, 2), (4, 120, 3), (5, 40, 6)])
def test_compiled_loss_and_gradient_equal_the_reference(k, steps, spread):
    generator = torch.Generator().manual_seed(steps)
    scores = (spread * torch.randn(3, steps, 4 ** (k + 1), generator=generator)).requires_grad_()
    lengths = torch.tensor([steps // 2, k + 1, steps + k])
    labels = torch.randint(4, (3, steps + k), generator=generator, dtype=torch.uint8)
    weights = torch.tensor([1.0, 0.1, 3.0])
    found, expected = crf_loss(scores, labels, lengths, STAY), reference_loss(scores.double(), labels, lengths, STAY)
    torch.testing.assert_close(found.double(), expected, rtol=1e-4, atol=1e-5)
    gradients = [torch.autograd.grad((loss * weights).sum(), scores)[0] for loss in (found, expected)]
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-6)


def test_a_label_beyond_the_kernels_range_still_gets_the_right_loss():
    scores = torch.full((1, 200, 64), 30.0)
    scores[:, 100:] = -30
    scores = (scores.flip(1) + torch.randn(1, 200, 64, generator=torch.Generator().manual_seed(1))).requires_grad_()
    labels, lengths = (
        torch.randint(4, (1, 172), generator=torch.Generator().manual_seed(2), dtype=torch.uint8),
        torch.tensor([172]),
    )
    values = scores[0].detach().numpy()
    assert math.isnan(chunk_loss(values, labels[0].numpy(), STAY, np.empty_like(values)))
    assert crf_loss(scores, labels, lengths, STAY).item() == pytest.approx(
        reference_loss(scores.double(), labels, lengths, STAY).item()
    )


@pytest.mark.parametrize("seed", range(4))
def test_decoder_takes_the_path_of_likeliest_edges(seed):
    scores = np.random.default_rng(seed).normal(1, 2.5, (5, 64)).astype(np.float32)
    paths = list(every_path(scores, 2))
    posterior = {}
    for _, edges, weight in paths:
        for edge in edges:
            posterior[edge] = posterior.get(edge, 0) + weight
    _, best, _ = max(paths, key=lambda path: sum(math.log(posterior[edge]) for edge in path[1]))
    bases, confidence = decode(scores, STAY)
    # The first step always starts a base.
    assert bases[1:].tolist() == [NO_BASE if base is None else base for _, _, base in best[1:]]
    assert bases[0] != NO_BASE and ((confidence > 0) & (confidence <= 1)).all()
