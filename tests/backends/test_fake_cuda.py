"""Whole training steps and basecalls on PyTorch's fake CUDA tensors, which hold no data but refuse what a card would.

They refuse to mix devices and to hand values to the host. Triton's kernels are not run; their arguments are checked.
"""

from contextlib import nullcontext
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode

from poremark.backends.choice import Choice
from poremark.backends.parts import fast_parts, open_backend
from poremark.backends.torch_layers import Network
from poremark.backends.trials import Setting
from poremark.training.chunk_runner import ChunkRunner
from poremark.training.dataset import Batch
from poremark.training.loop import Schedule, Trainer
from small_models import random_model

pytest.importorskip("triton")
SAMPLES = 60


def moved(network, device, dtype):
    """`Module.to` swaps tensors in place, which fake ones do not allow."""
    network.load_state_dict({name: one.to(device, dtype) for name, one in network.state_dict().items()}, assign=True)
    return network


@torch.no_grad()
def gradients(total, parameters):
    """Autograd's own scheduler asks the driver for a context, so this runs the backward nodes, latest first."""
    waiting, found = {total.grad_fn: {0: torch.ones_like(total)}}, {}
    while waiting:
        node = max(waiting, key=lambda node: node._sequence_nr())
        given = waiting.pop(node)
        outputs = getattr(node, "apply", node)(*map(given.get, range(len(node._input_metadata))))
        outputs = outputs if isinstance(outputs, tuple) else [outputs]
        # Nodes of our own give a gradient for each argument, and have a next node for each tensor.
        edges = [edge for edge in node.next_functions if edge[0]]
        for (earlier, place), gradient in zip(edges, [one for one in outputs if one is not None], strict=True):
            wanted = earlier._input_metadata[place]
            gradient = gradient.sum_to_size(wanted.shape).to(wanted.dtype)
            is_leaf = hasattr(earlier, "variable")
            sums, key = (found, id(earlier.variable)) if is_leaf else (waiting.setdefault(earlier, {}), place)
            sums[key] = sums[key] + gradient if key in sums else gradient
    return [found[id(parameter)] for parameter in parameters]


@pytest.fixture
def launched(monkeypatch):
    """Stands in for the driver of an A100, and gives the names of the kernels that were launched."""
    from triton.runtime.jit import KernelInterface

    from poremark.backends.gpu import byte_lstm, lstm

    names = []

    def launch(kernel, _grid):
        def check(*arguments, **_constants):
            assert all(one.is_cuda for one in arguments if isinstance(one, torch.Tensor))
            names.append(kernel.__name__)

        return check

    def run_steps(launches, _times, tensors):
        assert all(one.is_cuda and one.is_contiguous() for one in tensors)
        names.extend(one.kernel.__name__ for one in launches)

    for module in (lstm, byte_lstm):
        monkeypatch.setattr(module, "run_steps", run_steps)
    monkeypatch.setattr(KernelInterface, "__getitem__", launch)
    driver = {
        "get_device_properties": lambda _: SimpleNamespace(major=8, minor=0, multi_processor_count=108),
        "get_device_capability": lambda _: (8, 0),
        "mem_get_info": lambda _: (40 << 30, 40 << 30),
        "is_available": lambda: True,
        "is_bf16_supported": lambda: True,
        **dict.fromkeys(["stream", "device_of"], lambda *_, **__: nullcontext()),
        **dict.fromkeys(["Stream", "Event", "current_stream"], Mock()),
    }
    with FakeTensorMode(allow_non_fake_inputs=True):
        for name, stand_in in driver.items():
            monkeypatch.setattr(torch.cuda, name, stand_in)
        monkeypatch.setattr(FakeTensor, "record_stream", Mock())
        monkeypatch.setattr(Network, "to", moved)
        monkeypatch.setattr(torch.backends.cudnn, "is_acceptable", lambda _: False)
        monkeypatch.setattr(FakeTensor, "data_ptr", lambda _: 0)
        monkeypatch.setattr(torch.autograd, "grad", gradients)
        yield names


MODELS = {name: random_model(name) for name in ("bottleneck", "factorised", "transformer")}


def parts_for(model, training):
    """PyTorch's compiler needs a real card."""
    parts = fast_parts(model.config.architecture, "cuda", training)
    return tuple(part for part in parts if not (training and part == "attention"))


def batch(rows):
    labels = torch.empty(len(rows), 8, dtype=torch.uint8)
    return Batch(torch.empty(len(rows), SAMPLES), labels, torch.full([len(rows)], 8))


@pytest.mark.parametrize("name", MODELS)
def test_a_training_step_never_leaves_the_card(launched, name, tmp_path):
    model = MODELS[name]
    runner = ChunkRunner(Choice(Setting(model, "cuda", training=True), parts_for(model, True), ""), SAMPLES)
    trainer = Trainer(model, runner, Schedule(1, 3, 1e-3, 1, 1, 0), tmp_path / "checkpoint.pt", "job")
    trainer.step(SimpleNamespace(batch=batch), np.arange(3), 0, 2)
    assert runner.precision == "bfloat16" and all(one.grad.is_cuda for one in runner.network.trained_parameters())
    assert "_write_posteriors" in launched and ("backward_step" in launched) == (name != "transformer")


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("training", [False, True], ids=["calling", "validating"])
def test_scores_stay_on_the_card_and_only_calls_come_back(launched, name, training):
    backend = Setting(MODELS[name], "cuda", training).open(parts_for(MODELS[name], training))
    scores = backend.scores(signal := np.zeros((3, SAMPLES), np.float32))
    assert (scores.device.type, scores.dtype) == ("cuda", torch.float16)
    backend.start(signal)
    assert launched[-1] == "_trace_back"
    if training:
        assert backend.loss(scores, batch(signal).labels, batch(signal).lengths).is_cuda


def test_without_fast_parts_the_host_takes_a_bounded_batch_of_scores(launched):
    backend = open_backend(MODELS["factorised"], "cuda")
    assert backend.scores(np.zeros((3, SAMPLES), np.float32)).is_cuda and not launched
    assert 1 << 29 < backend.batch_size(600_000) * 100_000 * 64 * 2 <= 1 << 30
