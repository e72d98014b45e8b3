"""Official models, fetched by name from ONT's download site into a cache."""

import hashlib
import logging
import os
import re
import zipfile
from importlib.resources import files
from pathlib import Path

from poremark.model.config import model_folder
from poremark.support.errors import InputError, reading
from poremark.support.outputs import scratch_beside

log = logging.getLogger(__name__)

ONT_SITE = "https://cdn.oxfordnanoportal.com/software/analysis"
MAX_ARCHIVE_BYTES = 4 << 30
STARTER = "starter"


def is_official_name(text: str) -> bool:
    """By its form alone, so that a model newer than this release can be named too."""
    return bool(re.fullmatch(r"(res_)?dna_[\w.]+@v?[\w.-]+", text, re.ASCII))


def published_checksums() -> dict[str, str]:
    """The SHA-256 of each archive, as Dorado lists it. That of hac v6.0.0 is from someone who holds the archive."""
    lines = files("poremark.model").joinpath("official_models.tsv").read_text().splitlines()
    return dict(line.split("\t") for line in lines)


def locate_model(model: str, cache: Path | None = None, site: str | None = None) -> Path:
    """The folder of a model given as a folder, as an official name, or as `starter` (the demo's)."""
    if Path(model).is_dir():
        return model_folder(Path(model))
    if model == STARTER:
        return Path(str(files("poremark.simulation").joinpath("starter_model")))
    if not is_official_name(model):
        raise InputError(f"{model}: no such model folder, and not an official name like dna_r9.4.1_e8_hac@v3.3")
    folder = (cache or Path(os.environ.get("POREMARK_MODEL_CACHE") or Path.home() / ".cache/poremark/models")) / model
    if not folder.is_dir():
        site = site or os.environ.get("DORADO_CDN_URL_OVERRIDE") or ONT_SITE
        fetch_model(f"{site.rstrip('/')}/dorado/{model}.zip", folder, published_checksums().get(model))
    return folder


def fetch_model(url: str, folder: Path, checksum: str | None) -> None:
    """Make `folder` appear only once its archive is whole. The model may be of a kind that only Dorado can run."""
    log.info("Downloading %s. ONT's licence applies to it.", url)
    with scratch_beside(folder) as scratch:
        archive = scratch / f"{folder.name}.zip"
        digest = _download(url, archive)
        if checksum and digest != checksum:
            raise InputError(f"{url}: its SHA-256 is {digest}, not the {checksum} on record for this model")
        if not checksum:
            log.warning("poremark has no checksum on record for %s. The archive's SHA-256 is %s.", folder.name, digest)
        unpacked = scratch / folder.name
        try:
            _unpack(archive, unpacked)
        except InputError as error:
            raise InputError(f"{url}: {str(error).replace(f'{scratch}/', '')}") from None
        if not folder.exists():
            unpacked.rename(folder)


def _download(url: str, path: Path) -> str:
    from http.client import HTTPException
    from urllib.request import urlopen

    digest = hashlib.sha256()
    try:
        with urlopen(url, timeout=60) as response, path.open("wb") as file:
            while block := response.read(1 << 20):
                digest.update(block)
                file.write(block)
                if file.tell() > MAX_ARCHIVE_BYTES:
                    raise InputError(f"{url}: is larger than the limit of {MAX_ARCHIVE_BYTES:,} bytes")
    except (OSError, HTTPException) as error:
        raise InputError(f"{url}: could not be downloaded ({error}); check the name, or give a model folder") from None
    return digest.hexdigest()


def _unpack(path: Path, folder: Path) -> None:
    """Take the files by their base names, so that no entry can land outside the folder."""
    folder.mkdir()
    with reading(path, "a zip archive"), zipfile.ZipFile(path) as archive:
        stored = (entry for entry in archive.infolist() if not entry.is_dir())
        entries = [entry for entry in stored if re.fullmatch(r"\w[\w.@-]*", Path(entry.filename).name)]
        if sum(entry.file_size for entry in entries) > MAX_ARCHIVE_BYTES:
            raise InputError(f"{path}: unpacks to more than the limit of {MAX_ARCHIVE_BYTES:,} bytes")
        if len(entries) < 2 or "config.toml" not in {Path(entry.filename).name for entry in entries}:
            raise InputError(f"{path}: holds no model")
        for entry in entries:
            entry.filename = Path(entry.filename).name
            archive.extract(entry, folder)
