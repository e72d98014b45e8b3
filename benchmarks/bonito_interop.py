"""Check poremark's model files and chunks against the real Bonito, on a CPU.

Needs a Python with ont-bonito 1.1.0, torch 2.11 (for `torch.jit`) and poremark. Calling reads and training with
Bonito need CUDA, so `benchmarks/gpu.py` checks those.
"""

import argparse
import base64
import importlib
import json
import runpy
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w
import torch
from peer import BonitoModel, bonito_module

from poremark.backends.torch_layers import Network
from poremark.model.export import guppy_can_run, write_bonito, write_dorado, write_guppy
from poremark.model.model import Model, load_model
from poremark.training.chunk_files import VALIDATION, ChunkFolder

Check = tuple[str, float, float]

_TEMPLATES = {
    "flat v3": "dna_r9.4.1@v3.1",
    "v4.0, clamps and bottleneck": "dna_r10.4.1@v4.0",
    "v4.3": "dna_r10.4.1@v4.3",
    "v5 transformer": "dna_r10.4.1@v5.0",
}
_SCORE_TOLERANCE = 1e-3
_WEIGHT_TOLERANCE = 1e-5
# Long enough for the transformer's window to slide.
_SAMPLES = 3600


def narrowed(value: Any) -> Any:
    """A config whose LSTMs are narrow enough for a CPU."""
    if isinstance(value, dict):
        return {key: narrowed(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(narrowed, value))
    return {768: 96, 1024: 96, 256: 32}.get(value, value)


def random_checkpoint(template: Path, folder: Path) -> BonitoModel:
    """A model of Bonito's own making, saved as its trainer would."""
    config = narrowed(tomllib.loads(template.read_text()))
    config.setdefault("scaling", {"strategy": "quantile"})
    model = bonito_module("util").load_symbol(config, "Model")(config).eval()
    for key, values in model.state_dict().items():
        if key.endswith(("bn.weight", "running_var", "norm1.weight", "norm2.weight")):
            values.uniform_(0.5, 2)
        elif key.endswith(("bn.bias", "running_mean")):
            values.normal_(0, 0.5)
        elif ".rnn.weight_ih" in key or key.endswith(("conv.weight", "linear.weight")):
            # At their initial size the signal fades and no clamp binds, which would hide faults.
            values *= 3
        if values.ndim:
            # `bonito export` rounds to float16.
            values.copy_(values.half())
    folder.mkdir()
    (folder / "config.toml").write_text(tomli_w.dumps(config))
    torch.save(model.state_dict(), folder / "weights_1.tar")
    return model


def load_with_bonito(folder: Path) -> BonitoModel:
    return bonito_module("util").load_model(str(folder), "cpu", half=False, compile=False)


def our_scores(model: Model, signal: torch.Tensor) -> torch.Tensor:
    """In Bonito's layout: time first, and a stay before each state's four moves."""
    moves = Network.of(model)(signal).transpose(0, 1).unflatten(2, (-1, 4))
    return torch.nn.functional.pad(moves, (1, 0), value=model.config.architecture.head.stay).flatten(2)


def difference(ours: Any, theirs: Any) -> float:
    ours, theirs = np.asarray(ours, np.float64), np.asarray(theirs, np.float64)
    return float(np.abs(ours - theirs).max()) if ours.shape == theirs.shape else np.inf


def check_imports(template: Path, signal: torch.Tensor, scratch: Path) -> Iterator[Check]:
    expected = random_checkpoint(template, scratch / "checkpoint")(signal[:, None])
    bonito_module("cli.export").export_model(scratch / "checkpoint", scratch / "exported", None)
    for source, what in (("checkpoint", "Bonito's checkpoint"), ("exported", "`bonito export`")):
        found = our_scores(load_model(scratch / source), signal)
        yield f"poremark loads {what}", difference(found, expected), _SCORE_TOLERANCE


def check_exports(model: Model, signal: torch.Tensor, scratch: Path, exporter: Path | None) -> Iterator[Check]:
    write_dorado(model, scratch / "dorado")
    load_archive = importlib.import_module("torch.jit").load
    archives = {name: load_archive(scratch / "dorado" / f"{name}.tensor") for name in model.weights}
    largest = max(difference(model.weights[name], *archive.parameters()) for name, archive in archives.items())
    yield "libtorch reads the .tensor files", largest, 0

    write_bonito(model, scratch / "bonito")
    theirs = load_with_bonito(scratch / "bonito")
    found = difference(our_scores(model, signal), theirs(signal[:, None]))
    yield "Bonito loads poremark's folder", found, _SCORE_TOLERANCE

    if exporter and guppy_can_run(model.config.architecture):
        write_guppy(model, scratch / "guppy")
        ours = json.loads((scratch / "guppy/model.jsn").read_text())
        sublayers = "type" in tomllib.loads((scratch / "bonito/config.toml").read_text())["encoder"]
        expected = runpy.run_path(str(exporter))["to_guppy_dict"](theirs, v4=sublayers)
        found = json_difference(ours["sublayers"], expected["sublayers"], "sublayers")
        yield "Guppy JSON matches Bonito 0.7.3's", found, _WEIGHT_TOLERANCE


def json_difference(ours: Any, theirs: Any, where: str) -> float:
    """The largest difference in a weight, or infinity if anything else differs."""
    if where.endswith("_binary"):
        return difference(*(np.frombuffer(base64.b64decode(text), "<f4") for text in (ours, theirs)))
    if isinstance(ours, dict) and ours.keys() == theirs.keys():
        return max(json_difference(ours[key], theirs[key], f"{where}.{key}") for key in ours)
    if isinstance(ours, list) and len(ours) == len(theirs):
        return max(json_difference(*pair, f"{where}[{i}]") for i, pair in enumerate(zip(ours, theirs, strict=True)))
    if ours == theirs:
        return 0
    print(f"{where}: {set(ours) ^ set(theirs) if isinstance(ours, dict) else (ours, theirs)}", file=sys.stderr)
    return np.inf


def check_chunks(folder: Path) -> Iterator[Check]:
    data = bonito_module("data")
    loaders = data.load_data(
        data.DataSettings(folder, None, None, folder),
        data.ModelSetup(0, 0, {}),
        data.ComputeSettings(batch_size=16, num_workers=0, seed=0, pin_memory=False),
    )
    for what, path, loader in zip(("training", "validation"), (folder, folder / VALIDATION), loaders, strict=True):
        ours = ChunkFolder(path)
        largest = float(abs(sum(len(lengths) for _, _, lengths in loader) - len(ours.rows)))
        for position, row in enumerate(ours.rows.tolist()):
            (signal, label), (chunk, target, length) = ours.read(row), loader.dataset[position]
            largest = max(largest, difference(signal, chunk[0]), difference(label + 1, target[:length]))
        yield f"Bonito reads the {len(ours.rows):,} {what} chunks", largest, 0


def all_checks(arguments: argparse.Namespace) -> Iterator[tuple[str, Check]]:
    signal = torch.randn(2, _SAMPLES)
    for subject in (*_TEMPLATES, *arguments.model):
        with tempfile.TemporaryDirectory() as temporary:
            scratch, checks = Path(temporary), list[Check]()
            if subject in _TEMPLATES:
                checks += check_imports(arguments.templates / f"{_TEMPLATES[subject]}.toml", signal, scratch)
            model = load_model(scratch / "checkpoint" if subject in _TEMPLATES else Path(subject))
            checks += check_exports(model, signal, scratch, arguments.guppy_exporter)
        yield from ((Path(subject).name, check) for check in checks)
    if arguments.chunks:
        yield from (("chunks", check) for check in check_chunks(arguments.chunks))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("templates", type=Path, help="bonito/models/configs from Bonito's source")
    parser.add_argument("--model", type=Path, action="append", default=[], help="a real model's folder to export too")
    parser.add_argument("--chunks", type=Path, help="a folder from poremark-chunks")
    parser.add_argument("--guppy-exporter", type=Path, help="bonito/cli/export.py from Bonito's tag v0.7.3")
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    failures = 0
    for subject, (what, found, limit) in all_checks(parser.parse_args()):
        failures += not found <= limit
        print(f"{'ok  ' if found <= limit else 'FAIL'} {subject}: {what}; largest difference {found:.1e}", flush=True)
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
