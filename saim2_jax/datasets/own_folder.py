"""A researcher's own folder of domains as a data set. See docs/experiments.md."""

import functools
import logging
import tomllib
from pathlib import Path

import numpy as np

from saim2_jax.datasets.arrays import Arrays, read_arrays
from saim2_jax.datasets.dataset import Dataset, Locate, Role, Split
from saim2_jax.errors import InputError, NoLabelsError
from saim2_jax.io.corpus import ColumnChoice, Corpus, read_labelled, read_texts
from saim2_jax.io.labels import LabelMap, class_order, unify_labels
from saim2_jax.io.tables.reading import COMPRESSED_SUFFIX
from saim2_jax.io.tables.table import ReadOptions

SETTINGS = "dataset.toml"
_SETTING_NAMES = ("text_column", "label_column", "label_map")
_PARTS = {"train": "train", "test": "test", "unlabelled": "unlabelled", "unlabeled": "unlabelled"}
# The first part that a domain has plays the role.
_PLAYED_BY = {
    "source": ("train",),
    "pool": ("unlabelled", "train", "test"),
    "test": ("test", "train", "unlabelled"),
}
_NOT_DOMAINS = ("readme", "license", "licence", "source", "sha256sums", "dataset")
_NOT_DATA = (".md", ".py", ".sh", ".ipynb", ".pdf")
_log = logging.getLogger(__name__)

Parts = dict[str, Path]


def folder_dataset(folder: Path, *sources: str) -> Dataset:
    """With the classes of the `sources`. Without one, labels are not read."""
    files = [path for parts in _find_domains(folder).values() for path in parts.values()]
    stats = [path.stat() for path in (*files, folder / SETTINGS) if path.exists()]
    return _dataset(folder, sources, tuple((s.st_ino, s.st_size, s.st_mtime_ns) for s in stats))


@functools.lru_cache(maxsize=256)
def _dataset(folder: Path, sources: tuple[str, ...], file_versions: tuple) -> Dataset:
    """Reads the source's file, and so is kept until a file changes."""
    domains, settings = _find_domains(folder), _read_settings(folder / SETTINGS)
    if not any("train" in parts for parts in domains.values()):
        raise InputError(
            f"{folder} holds no labelled domain: a file such as books.csv, or a folder with "
            "train.csv, and optionally unlabelled.csv and test.csv."
        )

    def file_of(domain: str, role: Role) -> tuple[Path, str]:
        part = _part(domains[domain], role)
        if part is None:
            wanted = " or ".join(f"{name}.*" for name in _PLAYED_BY[role])
            raise InputError(f"{folder / domain} has no {wanted}, so it cannot be the {role}.")
        return domains[domain][part], part

    paths = [file_of(source, "source")[0] for source in sources]
    of_sources = [arrays for path in paths if (arrays := _arrays(path, settings))]
    if 0 < len(of_sources) < len(paths):
        raise InputError(f"The files of {' and '.join(sources)} mix arrays of numbers and others.")
    classes = _classes(paths, of_sources, settings) if sources else ()
    columns = of_sources[0].columns if of_sources else None

    def read(locate: Locate, domain: str, role: Role) -> Split:
        path, part = file_of(domain, role)
        if settings:
            locate(SETTINGS)
        path = locate(path.relative_to(folder).as_posix())
        if arrays := _arrays(path, settings):
            return _split_of(arrays, path, part, columns, classes, settings)
        try:
            rows = _read([path], settings, labelled=bool(sources) and part != "unlabelled")
        except NoLabelsError:
            if part == "test":
                raise
            rows = _read([path], settings, labelled=False)
        if not rows.texts:
            raise InputError(f"{path} has no texts.")
        for note in rows.files[0].notes:
            _log.warning("%s", note.replace("--label_map", f"label_map in {SETTINGS}"))
        labels = rows.class_indices(classes, "the source's", f"label_map in {SETTINGS}")
        return Split(rows.texts, labels if rows.labels else None)

    def having(*wanted: str) -> tuple[str, ...]:
        return tuple(name for name, parts in domains.items() if parts.keys() & wanted)

    return Dataset(
        folder.resolve().name,
        tuple(domains),
        read,
        classes=classes,
        folder=folder,
        sources=having("train"),
        targets=having("test", "train"),
        tested_on_pool=tuple(
            name for name, parts in domains.items() if _part(parts, "pool") == _part(parts, "test")
        ),
    )


def _find_domains(folder: Path) -> dict[str, Parts]:
    domains: dict[str, Parts] = {}

    def add(domain: str, part: str, path: Path) -> None:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Put its texts in one file, such as {part}.csv.")
        if ":" in domain or "," in domain:
            raise InputError(f"{path}: a domain's name cannot hold a colon or a comma.")
        if (other := domains.setdefault(domain, {}).setdefault(part, path)) != path:
            raise InputError(f"{other} and {path} are both the {part} file of {domain}. Keep one.")

    for entry in sorted(folder.iterdir()):
        if entry.name.startswith((".", "~$", "__")):
            continue
        if entry.is_dir():
            for file in sorted(entry.iterdir()):
                if part := _PARTS.get(file.name.partition(".")[0].casefold()):
                    add(entry.name, part, file)
        elif entry.suffix not in _NOT_DATA and not _is_note(entry):
            add(Path(COMPRESSED_SUFFIX.sub("", entry.name)).stem, "train", entry)
    return domains


def _is_note(path: Path) -> bool:
    return path.stem.casefold() in _NOT_DOMAINS and path.suffix in ("", ".txt", ".toml", ".rst")


def _part(parts: Parts, role: Role) -> str | None:
    return next((part for part in _PLAYED_BY[role] if part in parts), None)


def _read_settings(path: Path) -> dict[str, str]:
    try:
        settings = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
    except ValueError as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}.") from error
    for unknown in settings.keys() - _SETTING_NAMES:
        raise InputError(f"{path} sets {unknown!r}. It may set {', '.join(_SETTING_NAMES)}.")
    if isinstance(rules := settings.get("label_map"), dict):
        if any(isinstance(new, dict | list) for new in rules.values()):
            raise InputError(f'{path}: write each line of [label_map] as "OLD" = "NEW".')
        settings["label_map"] = ",".join(f"{old}={new}" for old, new in rules.items())
    for name, value in settings.items():
        if not isinstance(value, str | int):
            raise InputError(f"{path}: {name} must be one text in quotation marks.")
    try:
        LabelMap.parse(str(settings.get("label_map", "")))
    except InputError as error:
        raise InputError(f"{path}: {str(error).replace('--label_map=', '')}") from error
    return {name: str(value) for name, value in settings.items()}


def _arrays(path: Path, settings: dict[str, str]) -> Arrays | None:
    is_text = "text_column" in settings and path.suffix.lower() != ".npz"
    return None if is_text else read_arrays(path, settings.get("label_column"))


def _split_of(
    arrays: Arrays,
    path: Path,
    part: str,
    columns: list[str] | None,
    classes: tuple[str, ...],
    settings: dict[str, str],
) -> Split:
    """With the `columns` and `classes` of the source, if one has been named."""
    rows = arrays.in_order_of(columns, path) if columns else arrays.rows
    if not classes or part == "unlabelled":
        return Split(rows, None)
    try:
        labelled = arrays.labelled(settings.get("label_map", ""))
    except NoLabelsError:
        if part == "test":
            raise
        return Split(rows, None)
    labels = labelled.class_indices(classes, "the source's", f"label_map in {SETTINGS}")
    return Split(rows[np.array(labelled.texts)], labels)


def _classes(paths: list[Path], arrays: list[Arrays], settings: dict[str, str]) -> tuple[str, ...]:
    rows = Corpus() if arrays else _read(paths, settings, labelled=True)
    for labelled in (each.labelled(settings.get("label_map", "")) for each in arrays):
        rows.labels += labelled.labels
        rows.origins += labelled.origins
    return tuple(sorted(set(unify_labels(rows.labels, rows.place)), key=class_order))


def _read(paths: list[Path], settings: dict[str, str], labelled: bool) -> Corpus:
    text, label = (
        ColumnChoice(f"{name}_column in {SETTINGS}", settings.get(f"{name}_column"), [name])
        for name in ("text", "label")
    )
    if not labelled:
        return read_texts(paths, text, ReadOptions())
    # One map serves all files, of which some may hold the classes already.
    label_map = settings.get("label_map", "")
    classes = LabelMap.parse(label_map).classes()
    return read_labelled(paths, text, label, ReadOptions(), label_map, classes)
