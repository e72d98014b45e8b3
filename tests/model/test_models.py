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
from math import prod

import pytest
import tomli_w
import torch

from helpers import fails, run
from poremark.backends.torch_layers import Network
from poremark.formats.chemistry import Chemistry
from poremark.model.architecture import Architecture
from poremark.model.config import ModelConfig, Scaling, config_table, parse_config, read_config
from poremark.model.dorado_rules import dorado_objections
from poremark.model.download import fetch_model, locate_model
from poremark.model.export import write_bonito, write_dorado
from poremark.model.model import load_model
from poremark.support.errors import InputError
from small_models import LAYERS, random_model


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("write", [write_dorado, write_bonito])
def test_exports_reload_whatever_the_folder_is_called(tmp_path, name, write):
    model = random_model(name)
    write(model, tmp_path / "renamed")
    reloaded = load_model(tmp_path / "renamed")
    assert (reloaded.config, reloaded.checksum) == (model.config, model.checksum)
    assert not dorado_objections(model.config)


def altered(name, index=-1, sample_rate=5000, **changes):
    """A config in which one layer has other settings."""
    layers = list(LAYERS[name])
    layers[index] = replace(layers[index], **changes)
    return ModelConfig("m", Architecture(tuple(layers)), Scaling("quantile"), Chemistry("r10.4.1", sample_rate))


@pytest.mark.parametrize(
    ("config", "rule"),
    [
        (altered("bottleneck", 5, reverse=False), "reverse"),
        (altered("bottleneck", clamp=None), "clamped head"),
        (altered("bottleneck", 2, activation="tanh"), "swish"),
        (altered("bottleneck", sample_rate=4000), "five LSTMs"),
        (altered("flat", 2, winlen=31), "19 samples"),
        (altered("factorised", 4, inner=16), "one inner width"),
        (altered("factorised", scale=4.0), "5 tanh"),
        (altered("transformer", bias=True), "without a bias"),
        (altered("transformer", tanh=True), "linear"),
    ],
)
def test_a_model_that_dorado_would_run_differently_is_flagged(config, rule):
    (objection,) = dorado_objections(config)
    assert rule in objection


def test_a_transformer_always_states_the_scale_that_dorado_requires():
    assert config_table(altered("transformer", scale=1.0))["model"]["encoder"]["crf"]["scale"] == 1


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
    norms = [torch.nn.BatchNorm1d(spec.size).eval() for spec in LAYERS["flat"][:3]]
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
                len(config.architecture.shapes()),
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
        ("insize = 64", "insize = 63", "as many values"),
        ("[qscore]", "[qscore", "config"),
    ],
)
def test_unusable_configs_are_refused(tmp_path, simulated, old, new, cause):
    config = shutil.copytree(locate_model("starter"), tmp_path / "model") / "config.toml"
    config.write_text(config.read_text().replace(old, new))
    assert cause in fails("poremark-basecall", config.parent, simulated, "-o", tmp_path / "calls.bam")


def test_hac_v6_has_the_published_tensors_and_exports_the_layers_that_it_came_with(data):
    (folder,) = (data / "model-config-hac-v6").iterdir()
    config = read_config(folder)
    shapes = config.architecture.shapes()
    assert (len(shapes), sum(map(prod, shapes.values()))) == (50, 9_808_240)
    assert list(shapes)[6:8] == ["4.rnn.dn_weight_ih", "4.rnn.dn_weight_hh"] and list(shapes)[-1] == "12.linear.weight"
    assert config_table(config)["encoder"] == tomllib.loads((folder / "config.toml").read_text())["encoder"]
    assert not dorado_objections(config)


def test_hac_v5_2_is_hac_v5_0_with_seven_lstms(hac_model):
    table = tomllib.loads((hac_model / "config.toml").read_text())
    table["encoder"]["sublayers"][4:4] = table["encoder"]["sublayers"][4:6]
    config = parse_config(table, "dna_r10.4.1_e8.2_400bps_hac@v5.2.0")
    shapes = config.architecture.shapes()
    assert (list(shapes)[-1], sum(map(prod, shapes.values()))) == ("11.linear.weight", 8_790_768)
    assert not dorado_objections(config)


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


def test_a_model_that_only_dorado_can_run_is_downloaded_whole(tmp_path, site):
    url, served, _ = site
    name, buffer = "dna_r11_hac@v7.0.0", io.BytesIO()
    contents = {"config.toml": '[encoder]\ntype = "yet_to_be_invented"\n', "model.safetensors": "weights"}
    with zipfile.ZipFile(buffer, "w") as archive:
        for file, text in contents.items():
            archive.writestr(f"{name}/{file}", text)
    served[f"/dorado/{name}.zip"] = buffer.getvalue()
    assert "no checksum on record" in run("poremark-fetch-model", name, "--cache", tmp_path, "--site", url).stderr
    assert {path.name: path.read_text() for path in (tmp_path / name).iterdir()} == contents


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
