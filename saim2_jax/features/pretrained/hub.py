"""Finds an encoder's files: in its folder, in the hub's cache, or by downloading them."""

import hashlib
import json
import logging
import re
from pathlib import Path
from typing import Any, NamedTuple

import huggingface_hub
from huggingface_hub.errors import LocalEntryNotFoundError

from saim2_jax.errors import InputError, first_line
from saim2_jax.features.pretrained.presets import PRESETS
from saim2_jax.files import sha256_of

WEIGHTS, TOKENIZER = "model.safetensors", "tokenizer.json"
_SETTINGS = (
    *("modules.json", "sentence_bert_config.json", "config_sentence_transformers.json"),
    *("tokenizer_config.json", "1_Pooling/config.json"),
)
_DECIDING = (".json", ".txt", ".safetensors", ".bin", ".model")
_log = logging.getLogger(__name__)


class ModelFiles(NamedTuple):
    folder: Path
    revision: str
    name: str | None  # on the hub, in full
    is_cached: bool = False

    def settings(self, file: str) -> Any:
        """A JSON file's content; empty if there is no such file."""
        path = self.folder / file
        return json.loads(path.read_bytes()) if path.is_file() else {}

    def has(self, file: str) -> bool:
        """Downloads it if need be."""
        if not (self.folder / file).is_file() and self.name:
            _download(self.name, file, self.revision)
        return (self.folder / file).is_file()


def locate(model: str, revision: str | None) -> ModelFiles:
    """With its settings at hand. A model whose weights are cached needs no network."""
    if (folder := Path(model)).is_dir():
        paths = [path for path in sorted(folder.glob("**/*")) if path.suffix in _DECIDING]
        listing = [(path.relative_to(folder).as_posix(), sha256_of(path)) for path in paths]
        return ModelFiles(folder, hashlib.sha256(repr(listing).encode()).hexdigest(), None)
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", model):
        raise _unloadable(model, "there is no such folder")
    # As in sentence-transformers, its own models need no owner in their names.
    names = [model] if "/" in model else [f"sentence-transformers/{model}", model]
    for name in names:
        for weights in (WEIGHTS, "pytorch_model.bin"):
            if isinstance(
                cached := huggingface_hub.try_to_load_from_cache(name, weights, revision=revision),
                str,
            ):
                return ModelFiles(Path(cached).parent, Path(cached).parent.name, name, True)
    name, config = _first_on_hub(names, revision)
    _log.info("Downloading %s. Later runs need no network.", name)
    files = ModelFiles(config.parent, config.parent.name, name)
    for file in _SETTINGS:
        files.has(file)
    return files


def _first_on_hub(names: list[str], revision: str | None) -> tuple[str, Path]:
    for name in names:
        try:
            if config := _download(name, "config.json", revision):
                return name, config
        except InputError:
            if name == names[-1]:
                raise
    raise _unloadable(names[-1], "the hub has no such model")


def _download(name: str, file: str, revision: str | None) -> Path | None:
    """None if the model has no such file. The hub's account of each retry is not shown."""
    logger = logging.getLogger("huggingface_hub")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        return Path(huggingface_hub.hf_hub_download(name, file, revision=revision))
    except Exception as error:  # The hub's client and its HTTP library raise many kinds.
        answers = (getattr(each, "response", None) for each in (error, error.__cause__))
        if any(getattr(answer, "status_code", None) == 404 for answer in answers):
            return None
        cause = first_line(error)[:120].rstrip(".")
        if isinstance(error, LocalEntryNotFoundError):
            cause = "it is not cached, and the hub cannot be reached or refuses it"
        raise _unloadable(name, cause) from error
    finally:
        logger.setLevel(level)


def _unloadable(name: str, cause: str) -> InputError:
    return InputError(
        f"Cannot load the embedding model {name!r}: {cause}. --features=tfidf (in Python, "
        f'features="tfidf") needs no download. The others are {", ".join(PRESETS)}, or a '
        "model's name or folder."
    )
