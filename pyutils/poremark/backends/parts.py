"""The fast parts that can stand in for plain PyTorch, and the backend that runs any choice of them."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from poremark.backends import cpu, gpu
from poremark.backends.interface import Backend
from poremark.model.architecture import Architecture
from poremark.model.model import Model

if TYPE_CHECKING:
    from poremark.backends.torch_backend import TorchBackend


def fast_parts(architecture: Architecture, device: str, training: bool = False) -> tuple[str, ...]:
    """The names of the parts that suit this model and device, the most daring first. Any subset of them works."""
    if device == "cpu":
        return cpu.fast_parts(architecture, training)
    return gpu.fast_parts(architecture, device, training)


def backend_name(device: str, parts: Collection[str]) -> str:
    return "torch" if not parts else "integer" if device == "cpu" else "triton"


def open_backend(model: Model, device: str, parts: Collection[str] = (), float32: bool = False) -> Backend:
    """For calling. `float32` keeps a card from using half precision."""
    if backend_name(device, parts) == "integer":
        from poremark.backends.cpu.backend import IntegerBackend

        return IntegerBackend(model, parts)
    return _on_pytorch(model, device, parts, float32, training=False)


def open_training_backend(
    model: Model, device: str, parts: Collection[str] = (), float32: bool = False
) -> "TorchBackend":
    """For gradients. Weights stay in float32, and products use bfloat16 where the device has it, unless `float32`."""
    if backend_name(device, parts) == "integer":
        from poremark.backends.cpu.training import integer_training_backend

        return integer_training_backend(model)
    return _on_pytorch(model, device, parts, float32, training=True)


def _on_pytorch(model: Model, device: str, parts: Collection[str], float32: bool, training: bool) -> "TorchBackend":
    if backend_name(device, parts) == "triton":
        from poremark.backends.gpu.backend import TritonBackend

        return TritonBackend(model, device, parts, float32, training)
    from poremark.backends.torch_backend import TorchBackend

    return TorchBackend(model, device, float32, training)
