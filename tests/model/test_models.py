import hashlib
import http.server
import io
import os
import pickle
import shutil
import threading
import tomllib
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import tomli_w
import torch

from helpers import fails, run
from poremark.backends.cpu_network import CpuNetwork
from poremark.formats.chemistry import Chemistry
from poremark.model.config import (
    Architecture,
    Convolution,
    Head,
    Linear,
    ModelConfig,
    Recurrent,
    Scaling,
    Transformer,
    parse_config,
)
from poremark.model.download import fetch_model, locate_model
from poremark.model.export import config_table, dorado_objections, write_bonito, write_dorado
from poremark.model.layers import Attention, Network
from poremark.model.model import Model, load_model, parameter_shapes
from poremark.support.errors import InputError

CLAMP = (-0.5, 3.5)
ARCHITECTURES = {
    "flat": Architecture(
        (
            Convolution(1, 4, 5, 1, 2, "swish"),
            Convolution(4, 16, 5, 1, 2, "swish"),
            Convolution(16, 48, 19, 5, 9, "swish"),
        ),
        Head(48, 3, True, True, 5.0, 2.0),
        tuple(Recurrent(48, 48, layer % 2 == 0) for layer in range(5)),
    ),
    "bottleneck": Architecture(
        tuple(
            Convolution(*shape, "swish", clamp=CLAMP)
            for shape in [(1, 16, 5, 1, 2), (16, 16, 5, 1, 2), (16, 33, 19, 6, 9)]
        ),
        Head(20, 2, False, False, 1.0, 2.0, (-5.0, 5.0)),
        tuple(Recurrent(33, 33, layer % 2 == 0) for layer in range(3)),
        Linear(33, 20, True),
    ),
    "transformer": Architecture(
        (Convolution(1, 8, 5, 3, 2, "swish"), Convolution(8, 32, 9, 4, 4, "swish")),
        Head(32, 3, False, False, 5.0, 2.0),
        transformer=Transformer(2, 32, 2, 48, 1.41, (7, 8), 10_000.0, 2),
    ),
}


def random_model(name):
    torch.manual_seed(0)
    config = ModelConfig(
        "m", ARCHITECTURES[name], Scaling("pa", True, 90.0, 20.0), Chemistry("r10.4.1", 5000, 400), 0.9, 0.3, 2400, 240
    )
    return Model(config, {key: 2.5 * values for key, values in Network(config.architecture).weights().items()})


@pytest.mark.parametrize("name", ["flat", "bottleneck"])
def test_integer_kernels_equal_plain_pytorch_and_ignore_the_batch(name):
    model, signal = random_model(name), np.random.default_rng(0).normal(size=(7, 600)).astype(np.float32)
    expected, found = (
        Network.of(model)(torch.from_numpy(signal)).detach().numpy(),
        list(CpuNetwork(model).scores(signal)),
    )
    assert expected.std() > 0.3
    np.testing.assert_allclose(found, expected, atol=0.01)
    np.testing.assert_array_equal(next(CpuNetwork(model).scores(signal[2:3])), found[2])


def test_attention_equals_a_position_by_position_definition():
    spec = ARCHITECTURES["transformer"].transformer
    attention, x = Attention(spec).double(), torch.randn(1, 41, 32, dtype=torch.float64)
    query, key, value = attention.Wqkv(x[0]).view(41, 3, 2, 16).unbind(1)
    turn = torch.exp(1j * torch.arange(41)[:, None, None] * 10_000 ** (-torch.arange(8) / 8))
    query, key = ((part[..., :8] + 1j * part[..., 8:]) * turn for part in (query, key))
    rows = []
    for i in range(41):
        seen = slice(max(0, i - 7), i + 9)
        weights = ((query[i] * key[seen].conj()).real.sum(-1) / 4).softmax(0)
        rows.append((weights[..., None] * value[seen]).sum(0).flatten())
    torch.testing.assert_close(attention(x)[0], attention.out_proj(torch.stack(rows)), atol=1e-5, rtol=0)


@pytest.mark.parametrize("name", ARCHITECTURES)
@pytest.mark.parametrize("write", [write_dorado, write_bonito])
def test_exports_reload_whatever_the_folder_is_called(tmp_path, name, write):
    model = random_model(name)
    write(model, tmp_path / "renamed")
    reloaded = load_model(tmp_path / "renamed")
    assert (reloaded.config, reloaded.checksum) == (model.config, model.checksum)
    assert not dorado_objections(model.config)


def altered(name, sample_rate=5000, **parts):
    """A config whose named parts have other settings. Of a stack of layers, the last is changed."""
    architecture = ARCHITECTURES[name]
    for key, changes in parts.items():
        old = getattr(architecture, key)
        new = (*old[:-1], replace(old[-1], **changes)) if isinstance(old, tuple) else replace(old, **changes)
        architecture = replace(architecture, **{key: new})
    return ModelConfig("m", architecture, Scaling("quantile"), Chemistry("r10.4.1", sample_rate))


@pytest.mark.parametrize(
    ("config", "rule"),
    [
        (altered("bottleneck", recurrent={"reverse": False}), "reverse"),
        (altered("bottleneck", head={"clamp": None}), "clamped head"),
        (altered("bottleneck", convolutions={"activation": "tanh"}), "swish"),
        (altered("bottleneck", sample_rate=4000), "five LSTMs"),
        (altered("flat", convolutions={"winlen": 31, "padding": 15}), "19 samples"),
        (altered("transformer", head={"bias": True}), "without a bias"),
        (altered("transformer", head={"tanh": True}), "linear"),
    ],
)
def test_a_model_that_dorado_would_run_differently_is_flagged(config, rule):
    (objection,) = dorado_objections(config)
    assert rule in objection


def test_a_transformer_always_states_the_scale_that_dorado_requires():
    assert config_table(altered("transformer", head={"scale": 1.0}))["model"]["encoder"]["crf"]["scale"] == 1


def test_real_models_export_the_files_and_layers_that_they_came_with(tmp_path, fast_model, hac_model):
    for source in (fast_model, hac_model):
        write_dorado(load_model(source), tmp_path / source.name)
        assert {path.name for path in (tmp_path / source.name).iterdir()} == {path.name for path in source.iterdir()}
        original, exported = (
            tomllib.loads((folder / "config.toml").read_text()) for folder in (source, tmp_path / source.name)
        )
        for layer in original["encoder"].get("sublayers", []):
            layer.pop("norm", None)
        assert exported["encoder"] == original["encoder"] and exported["qscore"] == original["qscore"]


@pytest.mark.parametrize("prefix", ["module.encoder.", "other_names."])
def test_bonito_batch_norm_is_folded(tmp_path, prefix):
    model, state = random_model("flat"), {}
    norms = [torch.nn.BatchNorm1d(spec.size).eval() for spec in model.config.architecture.convolutions]
    for name, values in model.weights.items():
        state[prefix + name] = torch.from_numpy(values)
        if name.endswith("conv.bias"):
            for part, tensor in norms[int(name[0])].state_dict().items():
                state[f"{prefix}{name[0]}.norm.bn.{part}"] = tensor.uniform_(0.5, 2) if tensor.ndim else tensor
    table = config_table(model.config)
    table["encoder"]["norm"] = "batchnorm"
    (tmp_path / "config.toml").write_text(tomli_w.dumps(table))
    torch.save({}, tmp_path / "weights_9.tar")
    torch.save(state, tmp_path / "weights_10.tar")
    folded, plain, x = Network.of(load_model(tmp_path)), Network.of(model), torch.randn(1, 16, 50)
    torch.testing.assert_close(folded[2].conv(x), norms[2](plain[2].conv(x)), atol=1e-4, rtol=1e-4)


def test_every_released_config_parses_or_is_refused_by_name(data):
    outcomes = {}
    for path in (data / "model-configs-only").glob("**/*.toml"):
        name = path.parent.name if path.stem == "config" else path.stem
        try:
            config = parse_config(tomllib.loads(path.read_text()), name)
            outcomes[name] = (
                len(parameter_shapes(config.architecture)),
                config.scaling.strategy,
                config.architecture.stride,
            )
        except InputError as error:
            outcomes[name] = str(error)
    assert outcomes["dna_r9.4.1_e8_hac@v3.3"] == (28, "med_mad", 5)
    assert outcomes["dna_r10.4.1_e8.2_400bps_hac@v4.2.0"] == (29, "quantile", 6)
    assert outcomes["dna_r10.4.1_e8.2_400bps_hac@v4.3.0"] == (27, "pa", 6)
    assert outcomes["dna_r10.4.1_e8.2_400bps_sup@v5.0.0"] == (139, "pa", 6)
    refused = {name: text for name, text in outcomes.items() if isinstance(text, str)}
    assert sorted(refused) == ["dna_r9.4.1@v1", "dna_r9.4.1@v2", "dna_r9.4.1@v3"]
    assert "QuartzNet" in refused["dna_r9.4.1@v2"] and "blank_score" in refused["dna_r9.4.1@v3"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('type = "lstm"', 'type = "flstm"', "'flstm' layer"),
        ("size = 64", "size = 6400000", "from 1 to"),
        ("[qscore]", "[qscore", "config"),
    ],
)
def test_unusable_configs_are_refused(tmp_path, simulated, old, new, cause):
    config = shutil.copytree(locate_model("starter"), tmp_path / "model") / "config.toml"
    config.write_text(config.read_text().replace(old, new))
    assert cause in fails("poremark-basecall", config.parent, simulated, "-o", tmp_path / "calls.bam")


def test_a_renamed_r9_model_is_not_silently_scaled_the_wrong_way(tmp_path, fast_model):
    with pytest.raises(InputError, match="med_mad"):
        load_model(shutil.copytree(fast_model, tmp_path / "my_model"))


class WritesAFile:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_loading_runs_no_code_from_a_model(tmp_path):
    payload = WritesAFile(tmp_path / "proof")
    write_dorado(random_model("flat"), tmp_path / "dorado")
    with zipfile.ZipFile(tmp_path / "dorado/0.conv.weight.tensor", "w") as archive:
        archive.writestr("x/data.pkl", pickle.dumps(payload, protocol=2))
    write_bonito(random_model("flat"), tmp_path / "bonito")
    torch.save({"a": payload}, tmp_path / "bonito/weights_1.tar")
    for folder in ("dorado", "bonito"):
        with pytest.raises(InputError, match=folder):
            load_model(tmp_path / folder)
    assert not (tmp_path / "proof").exists()


@pytest.fixture
def site():
    """A download site on loopback, with the files in `served` and a list of the paths asked for."""
    served, asked = {}, []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200 if self.path in served else 404)
            self.end_headers()
            self.wfile.write(served.get(self.path, b""))

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}).start()
        yield f"http://127.0.0.1:{server.server_port}", served, asked
        server.shutdown()


def starter_archive():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path in locate_model("starter").iterdir():
            archive.write(path, f"../../escaped/{path.name}")
    return buffer.getvalue()


def test_an_official_name_is_downloaded_once_into_the_cache(tmp_path, simulated, site):
    url, served, asked = site
    served["/dorado/dna_r0.1_test@v1.0.zip"] = starter_archive()
    env = os.environ | {"DORADO_CDN_URL_OVERRIDE": url, "POREMARK_MODEL_CACHE": str(tmp_path / "a/b/cache")}
    for _ in range(2):
        run("poremark-basecall", "dna_r0.1_test@v1.0", simulated, "-o", tmp_path / "calls.bam", env=env)
    assert len(asked) == 1 and not list(tmp_path.glob("**/escaped"))
    assert (
        load_model(tmp_path / "a/b/cache/dna_r0.1_test@v1.0").checksum == load_model(locate_model("starter")).checksum
    )


def test_bad_downloads_leave_nothing_in_the_cache(tmp_path, site):
    url, served, _ = site
    archive = starter_archive()
    served |= {"/dorado/dna_r9.4.1_e8_hac@v3.3.zip": archive, "/dorado/dna_r0.1_cut@v1.0.zip": archive[:-100]}
    for name, cause in [
        ("dna_r9.4.1_e8_hac@v3.3", "SHA-256"),
        ("dna_r0.1_cut@v1.0", "zip"),
        ("dna_r0.1_absent@v1.0", "404"),
    ]:
        with pytest.raises(InputError, match=cause):
            locate_model(name, tmp_path, url)
    assert not list(tmp_path.iterdir())
    fetch_model(f"{url}/dorado/dna_r9.4.1_e8_hac@v3.3.zip", tmp_path / "right", hashlib.sha256(archive).hexdigest())
    assert (tmp_path / "right/config.toml").exists()
