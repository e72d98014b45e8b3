"""A model's `config.toml`: its layers, how to scale and cut its signal, and its quality line."""

import tomllib
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from poremark.formats.chemistry import Chemistry, chemistry_in_model_name
from poremark.model.architecture import Architecture
from poremark.model.layers import Table, require_within
from poremark.model.layouts import architecture_tables, has_flat_layout, read_architecture
from poremark.support.errors import InputError, reading

_LONGEST_CHUNK = 200_000


@dataclass(frozen=True)
class Scaling:
    strategy: str
    standardise: bool = False
    mean: float = 0.0
    stdev: float = 1.0
    quantile_a: float = 0.2
    quantile_b: float = 0.9
    shift_multiplier: float = 0.51
    scale_multiplier: float = 0.53


@dataclass(frozen=True)
class ModelConfig:
    name: str
    architecture: Architecture
    scaling: Scaling
    chemistry: Chemistry
    quality_scale: float = 1.0
    quality_bias: float = 0.0
    chunk_size: int = 10_000
    overlap: int = 500
    trained: bool = False


def model_folder(folder: Path) -> Path:
    """The folder itself or, for the whole output of a training, the model within it."""
    holds_model = (folder / "model/config.toml").is_file() and not (folder / "config.toml").exists()
    return folder / "model" if holds_model else folder


def read_config(folder: Path) -> ModelConfig:
    path = folder / "config.toml"
    if not path.is_file():
        raise InputError(f"{folder}: not a model folder; it has no config.toml")
    with reading(path, "a model's config"):
        try:
            return parse_config(tomllib.loads(path.read_text(encoding="utf-8-sig")), folder.resolve().name)
        except KeyError as missing:
            raise InputError(f"{path}: the setting {missing} is missing") from None
        except InputError as error:
            raise InputError(f"{path}: {error}") from None


def parse_config(table: Table, folder_name: str) -> ModelConfig:
    notes = table.get("poremark", {})
    name = notes.get("name", folder_name)
    architecture = read_architecture(table)
    named = chemistry_in_model_name(name)
    run_info = table.get("run_info", {})
    chemistry = Chemistry(
        pore=notes.get("pore", named.pore),
        sample_rate=run_info.get("sample_rate", named.sample_rate),
        speed=notes.get("speed", named.speed),
        analyte="rna" if "rna" in run_info.get("sample_type", "").lower() else named.analyte,
    )
    if chemistry.analyte == "rna":
        raise InputError("this is an RNA model; poremark calls DNA only")
    quality, chunking = table.get("qscore", {}), table.get("basecaller", {})
    config = ModelConfig(
        name=name,
        architecture=architecture,
        scaling=_scaling(table, chemistry),
        chemistry=chemistry,
        quality_scale=float(quality.get("scale", 1.0)),
        quality_bias=float(quality.get("bias", 0.0)),
        chunk_size=int(chunking.get("chunksize", ModelConfig.chunk_size)),
        overlap=int(chunking.get("overlap", ModelConfig.overlap)),
        trained=is_trained(table),
    )
    require_within("chunksize", config.chunk_size, _LONGEST_CHUNK)
    if has_flat_layout(table):
        # v3 models drift over long chunks: fast v3.4 reads half a point better at Bonito's size than at its config's.
        config = replace(config, chunk_size=min(config.chunk_size, 4000), overlap=min(config.overlap, 500))
    return config


def is_trained(table: Table) -> bool:
    """Whether poremark trained the model. Any config that it wrote counts, but a stock model's copy and the demo's."""
    notes = table.get("poremark")
    return bool(notes and not notes.get("stock") and (notes.get("name"), notes.get("pore")) != ("starter", "simulated"))


def _scaling(table: Table, chemistry: Chemistry) -> Scaling:
    strategy = table.get("scaling", {}).get("strategy")
    if strategy is None:
        if "normalisation" in table or not has_flat_layout(table) or chemistry.pore not in (None, "r9.4.1"):
            strategy = "quantile"
        elif chemistry.pore == "r9.4.1":
            strategy = "med_mad"
        else:
            # Dorado guesses quantile here, which quietly costs a renamed R9.4.1 model its accuracy.
            raise InputError(
                "neither this file nor the folder's name tells how to scale the signal. Give the folder its official "
                'name, or add a [scaling] section with strategy = "med_mad" (ONT\'s R9.4.1 models) or "quantile"'
            )
    if strategy not in ("pa", "quantile", "med_mad"):
        raise InputError(f"the scaling strategy '{strategy}' is not supported")
    standardisation = table.get("standardisation", {})
    if strategy == "pa" and standardisation.get("standardise"):
        return Scaling("pa", True, float(standardisation["mean"]), float(standardisation["stdev"]))
    keys = ("quantile_a", "quantile_b", "shift_multiplier", "scale_multiplier")
    given = {key: value for key, value in table.get("normalisation", {}).items() if key in keys}
    return Scaling(strategy, **given)


def config_table(config: ModelConfig) -> dict[str, Any]:
    """Everything is spelt out, so that nothing depends on the folder's name."""
    scaling, chemistry = config.scaling, config.chemistry
    table = architecture_tables(config.architecture)
    table["scaling"] = {"strategy": scaling.strategy}
    if scaling.strategy == "pa":
        table["standardisation"] = {
            "standardise": int(scaling.standardise),
            "mean": scaling.mean,
            "stdev": scaling.stdev,
        }
    elif scaling.strategy == "quantile":
        table["normalisation"] = {
            key: value for key, value in asdict(scaling).items() if "quantile" in key or "multiplier" in key
        }
    return table | {
        "qscore": {"scale": config.quality_scale, "bias": config.quality_bias},
        "run_info": _stated(sample_type="dna", sample_rate=chemistry.sample_rate),
        "basecaller": {"chunksize": config.chunk_size, "overlap": config.overlap},
        "poremark": _stated(
            name=config.name, pore=chemistry.pore, speed=chemistry.speed, stock=not config.trained or None
        ),
    }


def _stated(**settings: object) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}
