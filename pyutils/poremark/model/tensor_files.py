"""Dorado's `.tensor` files: TorchScript archives of a module with one parameter, named "0".

They are read and written directly, because `torch.jit.load` runs code from the archive and newer PyTorch lacks it.
"""

import io
import pickle
import struct
import zipfile
from collections import OrderedDict
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from poremark.support.errors import InputError, reading

_STORAGE_TYPES = {"FloatStorage": "<f4", "HalfStorage": "<f2", "DoubleStorage": "<f8"}
_MAX_PICKLE_BYTES = 1 << 16
_MODULE_SOURCE = 'class Module(Module):\n  __parameters__ = ["0", ]\n  __buffers__ = []\n  __annotations__ = []\n'
_MODULE_SOURCE += '  __annotations__["0"] = Tensor\n  training : bool\n'


class _Module:
    """Stands in for whatever class the archive names."""


class _LayoutReader(pickle.Unpickler):
    """Resolves only the few names that describe a tensor, and to inert stand-ins."""

    def find_class(self, module: str, name: str) -> Any:
        if module.split(".")[0] == "__torch__":
            return _Module
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda storage, offset, shape, strides, *_: (storage, offset, shape, strides)
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if module == "torch" and name in _STORAGE_TYPES:
            return _STORAGE_TYPES[name]
        raise pickle.UnpicklingError(f"it refers to {module}.{name}, which is not tensor data")

    def persistent_load(self, reference: Any) -> tuple[str, str]:
        _, dtype, key, _, _ = reference
        return dtype, key


def read_tensor(path: Path, shape: tuple[int, ...]) -> NDArray[np.float32]:
    """The tensor, which must have the given shape."""
    with reading(path, "a Dorado tensor"), zipfile.ZipFile(path) as archive:
        root = archive.namelist()[0].split("/")[0]
        with archive.open(f"{root}/data.pkl") as file:
            module = _LayoutReader(io.BytesIO(file.read(_MAX_PICKLE_BYTES))).load()
        (dtype, key), offset, stored_shape, strides = vars(module)["0"]
        if tuple(stored_shape) != shape:
            raise InputError(f"{path}: has shape {list(stored_shape)}, but config.toml implies {list(shape)}")
        size = np.dtype(dtype).itemsize
        # A tensor can be a view into a storage that it shares with the rest of its layer.
        if archive.getinfo(f"{root}/data/{key}").file_size > 64 * size * prod(shape) + (1 << 26):
            raise InputError(f"{path}: is far larger than a tensor of shape {list(shape)}")
        storage = archive.read(f"{root}/data/{key}")
        return np.ndarray(shape, dtype, storage, offset * size, [step * size for step in strides]).astype(np.float32)


def write_tensor(path: Path, values: NDArray[np.float32]) -> None:
    values = np.ascontiguousarray(values, "<f4")
    entries = {
        "data/0": values.tobytes(),
        "data.pkl": _module_pickle(values),
        "code/__torch__.py": _MODULE_SOURCE.encode(),
        "constants.pkl": pickle.dumps((), protocol=2),
        "version": b"3\n",
    }
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in entries.items():
            archive.writestr(zipfile.ZipInfo(f"{path.stem}/{name}"), content)


def _module_pickle(values: NDArray[np.float32]) -> bytes:
    """Python's pickler cannot name classes that exist only inside TorchScript, so the opcodes are spelt out."""

    def text(value: str) -> bytes:
        return pickle.BINUNICODE + struct.pack("<I", len(value)) + value.encode()

    def number(value: int) -> bytes:
        return pickle.BININT + struct.pack("<i", value)

    def name(module: str, attribute: str) -> bytes:
        return pickle.GLOBAL + f"{module}\n{attribute}\n".encode()

    def group(*items: bytes) -> bytes:
        return pickle.MARK + b"".join(items) + pickle.TUPLE

    storage = group(text("storage"), name("torch", "FloatStorage"), text("0"), text("cpu"), number(values.size))
    arguments = group(
        storage + pickle.BINPERSID,
        number(0),
        group(*map(number, values.shape)),
        group(*(number(prod(values.shape[axis + 1 :])) for axis in range(values.ndim))),
        pickle.NEWFALSE,
        name("collections", "OrderedDict") + pickle.EMPTY_TUPLE + pickle.REDUCE,
    )
    tensor = name("torch._utils", "_rebuild_tensor_v2") + arguments + pickle.REDUCE
    state = pickle.EMPTY_DICT + pickle.MARK + text("0") + tensor + text("training") + pickle.NEWTRUE + pickle.SETITEMS
    module = name("__torch__", "Module") + pickle.EMPTY_TUPLE + pickle.NEWOBJ
    return pickle.PROTO + b"\x02" + module + state + pickle.BUILD + pickle.STOP
