"""Finds an encoder's files: in its folder, or through the hub and its cache."""

import hashlib
import json
import logging
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import huggingface_hub
from huggingface_hub import errors, try_to_load_from_cache

from saim2_jax.errors import InputError, first_line
from saim2_jax.features.pretrained.presets import PRESETS
from saim2_jax.io.files import sha256_of

WEIGHTS, TOKENIZER, VOCABULARY = "model.safetensors", "tokenizer.json", "vocab.txt"
_SETTINGS = (
    *("config.json", "modules.json", "sentence_bert_config.json", "tokenizer_config.json"),
    *("config_sentence_transformers.json", "*Pooling/config.json", "added_tokens.json"),
)
_WANTED = [*_SETTINGS, TOKENIZER, VOCABULARY, WEIGHTS]
_AFFECTS_VECTORS = re.compile(
    r"[^.].*\.(safetensors|bin|model)"
    r"|(\w*config\w*|modules|tokenizer|\w+_tokens\w*|vocab|merges|.*\.index)\.(json|txt)"
)
_log = logging.getLogger(__name__)


class ModelFiles(NamedTuple):
    """Where an encoder's files are, and which version they are."""

    folder: Path
    revision: str
    name: str | None  # on the hub, in full

    def settings(self, file: str) -> Any:
        """A JSON file's content; empty if there is no such file.

        Args:
            file: Its path within the model's folder.
        """
        return json.loads((self.folder / file).read_bytes()) if self.has(file) else {}

    def has(self, file: str) -> bool:
        """Whether the model has a file.

        Args:
            file: Its path within the model's folder.
        """
        return (self.folder / file).is_file()

    def settings_digest(self) -> str:
        """A digest of the files of settings, of which a cached revision may have only some."""
        return digest_of(
            self.folder, (path for name in _SETTINGS for path in self.folder.glob(name))
        )


def locate(model: str, revision: str | None) -> ModelFiles:
    """Finds a model's files, and downloads them if need be. After that it needs no network.

    Args:
        model: A folder, or a name on the Hugging Face hub.
        revision: The hub's commit that is wanted, or None for any. A folder's revision is always
            a digest of the files that it has now.
    """
    if (folder := Path(model)).is_dir():
        paths = [p for p in folder.rglob("*.*") if p.is_file()]
        relevant = [path for path in paths if _AFFECTS_VECTORS.fullmatch(path.name)]
        return ModelFiles(folder, digest_of(folder, relevant), None)
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", model):
        raise _unloadable(model, "there is no such folder")
    # As in sentence-transformers, its own models need no owner in their names.
    names = [model] if "/" in model else [f"sentence-transformers/{model}", model]
    for name in names:  # The commit that is cached stays, though the hub may have a newer one.
        config = try_to_load_from_cache(name, "config.json", revision=revision)
        if isinstance(config, str):
            with huggingface_hub.utils.disable_progress_bars():
                return _snapshot(name, Path(config).parent.name)
    try:
        files = _snapshot(names[0], revision)
    except InputError:
        if "/" in model:
            raise
        files = _snapshot(model, revision)
    _log.info("Downloaded %s. Later runs need no network.", files.name)
    return files


def _snapshot(name: str, revision: str | None) -> ModelFiles:
    logger = logging.getLogger("huggingface_hub")
    level = logger.level
    logger.setLevel(logging.ERROR)  # It would tell of each retry.
    try:
        # Told of a commit, an older client asks the hub for its files even when it is offline.
        is_offline = huggingface_hub.constants.HF_HUB_OFFLINE
        folder = huggingface_hub.snapshot_download(
            name, revision=revision, allow_patterns=_WANTED, local_files_only=is_offline
        )
    except Exception as error:  # The hub's client and its HTTP library raise many kinds.
        raise _unloadable(name, _cause(error)) from error
    finally:
        logger.setLevel(level)
    files = ModelFiles(Path(folder), Path(folder).name, name)
    try:
        huggingface_hub.get_cached_repo_tree(name, revision=files.revision)
    except errors.CachedRepoTreeNotFoundError:  # The client is offline, and gave whatever it had.
        if not _seems_whole(name, files):
            raise _unloadable(name, "offline, only a part of it is cached") from None
    return files


def _seems_whole(name: str, files: ModelFiles) -> bool:
    """Whether a cached model has its weights, and the files that give its pooling and length.

    transformers does not fetch those files, so a cache that it filled may lack them.
    """
    has_task_head = "For" in str(files.settings("config.json").get("architectures"))
    if files.has("modules.json"):
        needed = ["sentence_bert_config.json", "1_Pooling/config.json"]
    elif has_task_head and not name.startswith("sentence-transformers/"):
        needed = []  # Such as BertForMaskedLM, which is no sentence encoder and has no such files.
    else:
        needed = ["modules.json"]
    has_weights = files.has(WEIGHTS) or files.has("pytorch_model.bin")
    known = (try_to_load_from_cache(name, file, revision=files.revision) for file in needed)
    return has_weights and None not in known  # The cache also records that a file does not exist.


def _cause(error: Exception) -> str:
    answers = (getattr(each, "response", None) for each in (error, error.__cause__))
    if isinstance(error, errors.GatedRepoError):
        return "it is gated. Accept its terms on the hub, and run `hf auth login`"
    if any(getattr(answer, "status_code", None) in (401, 404) for answer in answers):
        return "the hub has no such model, or it is private. Check its name, or run `hf auth login`"
    if isinstance(error, errors.LocalEntryNotFoundError):
        return "it is not cached, and the hub cannot be reached or refuses it"
    return first_line(error)[:120].rstrip(".")


def digest_of(folder: Path, paths: Iterable[Path]) -> str:
    """A digest of some files' names and contents.

    Args:
        folder: The model's folder. Names count from there, so a copy has the same digest.
        paths: The files.
    """
    listing = [(path.relative_to(folder).as_posix(), sha256_of(path)) for path in sorted(paths)]
    return hashlib.sha256(repr(listing).encode()).hexdigest()


def _unloadable(name: str, cause: str) -> InputError:
    return InputError(
        f"Cannot load the embedding model {name!r}: {cause}. --features=tfidf (in Python, "
        f'features="tfidf") needs no download. The others are {", ".join(PRESETS)}, or a '
        "model's name or folder."
    )
