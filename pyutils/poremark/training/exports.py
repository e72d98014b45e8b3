"""A trained model's exports, each checked."""

import logging
from pathlib import Path

from poremark.backends.interface import Signal
from poremark.backends.parts import open_backend
from poremark.formats.results import Summary
from poremark.model.dorado_rules import dorado_objections, needs_dorado_2
from poremark.model.export import bonito_can_run, guppy_can_run, write_bonito, write_dorado, write_guppy
from poremark.model.lineage import Lineage, write_lineage
from poremark.model.model import Model, load_model

log = logging.getLogger(__name__)


def export_model(model: Model, lineage: Lineage, folder: Path, signal: Signal) -> Summary:
    """Write `model/` for Dorado and, if those tools have its layers, `bonito/` and `guppy/`; each with the lineage.

    The first two are reloaded and must call `signal` the same.
    """
    write_dorado(model, folder / "model")
    formats = ["model"]
    if bonito_can_run(model.config.architecture):
        write_bonito(model, folder / "bonito")
        formats.append("bonito")
    expected = _calls(model, signal)
    for name in formats:
        reloaded = load_model(folder / name)
        same_settings = (reloaded.config.scaling, reloaded.config.quality_bias) == (
            model.config.scaling,
            model.config.quality_bias,
        )
        if not same_settings or _calls(reloaded, signal) != expected:
            raise RuntimeError(f"the export in {name}/ does not call as the trained model does")
    if guppy_can_run(model.config.architecture):
        write_guppy(model, folder / "guppy")
        formats.append("guppy")
    for name in formats:
        write_lineage(lineage, folder / name)
    if objections := dorado_objections(model.config):
        log.warning("Dorado would not run this model as poremark does: %s.", "; ".join(objections))
    return {
        "formats": formats,
        "dorado_objections": objections,
        "needs_dorado_2": needs_dorado_2(model.config.architecture),
        "needs_dorado_0_9": (model.config.chemistry.sample_rate or 0) < 4900,
    }


def _calls(model: Model, batch: Signal) -> list[bytes]:
    return [values.tobytes() for values in open_backend(model, "cpu").start(batch)()]
