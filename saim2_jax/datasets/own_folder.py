"""A researcher's own folder of domains as a data set. See docs/experiments.md."""

import functools
import logging
import tomllib
from pathlib import Path

import numpy as np

from saim2_jax.datasets.arrays import NumericDomain, read_arrays
from saim2_jax.datasets.dataset import Dataset, Locate, Role, Split
from saim2_jax.errors import InputError, NoLabelsError
from saim2_jax.io.corpus import ColumnChoice, Corpus, read_labelled, read_texts
from saim2_jax.io.labels import LabelMap, class_order, unify_labels
from saim2_jax.io.tables.reading import COMPRESSED_SUFFIX
from saim2_jax.io.tables.table import ReadOptions

SETTINGS = "dataset.toml"
_SETTING_NAMES = ("text_column", "label_column", "label_map")
_PARTS = {"train": "train", "test": "test", "unlabelled": "unlabelled", "unlabeled": "unlabelled"}
# For each role, the parts of a domain that can serve for it. The first that exists is taken.
_PARTS_BY_ROLE = {
    "source": ("train",),
    "pool": ("unlabelled", "train", "test"),
    "test": ("test", "train", "unlabelled"),
}
_NOT_DOMAINS = ("readme", "license", "licence", "source", "sha256sums", "dataset")
_NOT_DATA = (".md", ".py", ".sh", ".ipynb", ".pdf")
_log = logging.getLogger(__name__)

Parts = dict[str, Path]


def folder_dataset(folder: Path, *sources: str) -> Dataset:
    """The data set in a folder of domains.

    Args:
        folder: The folder.
        *sources: The task's source domains, whose labels give the classes. With none, no label is
            read.
    """
    files = [path for parts in _find_domains(folder).values() for path in parts.values()]
    stats = [path.stat() for path in (*files, folder / SETTINGS) if path.exists()]
    return _dataset(folder, sources, tuple((s.st_ino, s.st_size, s.st_mtime_ns) for s in stats))


@functools.lru_cache(maxsize=256)
def _dataset(folder: Path, sources: tuple[str, ...], file_versions: tuple) -> Dataset:
    """Cached, since it reads the sources. `file_versions` renews the entry when a file changes."""
    reader = _FolderReader(folder, sources)
    domains = reader.domains
    return Dataset(
        folder.resolve().name,
        tuple(domains),
        reader.read,
        classes=reader.classes,
        folder=folder,
        sources=tuple(name for name, parts in domains.items() if "train" in parts),
        targets=tuple(name for name, parts in domains.items() if parts.keys() & {"test", "train"}),
        tested_on_pool=tuple(
            name for name, parts in domains.items() if _part(parts, "pool") == _part(parts, "test")
        ),
    )


class _FolderReader:
    """Reads a folder's domains with the classes, and any columns of features, of the sources."""

    def __init__(self, folder: Path, sources: tuple[str, ...]) -> None:
        self.folder = folder
        self.domains = _find_domains(folder)
        self.settings = _read_settings(folder / SETTINGS)
        if not any("train" in parts for parts in self.domains.values()):
            raise InputError(
                f"{folder} holds no labelled domain: a file such as books.csv, or a folder with "
                "train.csv, and optionally unlabelled.csv and test.csv."
            )
        paths = [self.domains[source][self._part_for(source, "source")] for source in sources]
        numeric = [arrays for path in paths if (arrays := _arrays(path, self.settings))]
        if 0 < len(numeric) < len(paths):
            raise InputError(
                f"The files of {' and '.join(sources)} mix arrays of numbers and others."
            )
        self.classes = _classes(paths, numeric, self.settings) if sources else ()
        self.columns = numeric[0].columns if numeric else None

    def read(self, locate: Locate, domain: str, role: Role) -> Split:
        """As `Dataset.read`. Only a file named test must have labels."""
        part = self._part_for(domain, role)
        if self.settings:
            locate(SETTINGS)  # So that its checksum is recorded.
        path = locate(self.domains[domain][part].relative_to(self.folder).as_posix())
        arrays = _arrays(path, self.settings)

        def split(labelled: bool) -> Split:
            if arrays:
                return self._numeric_split(arrays, path, labelled)
            return self._text_split(path, labelled)

        try:
            return split(labelled=bool(self.classes) and part != "unlabelled")
        except NoLabelsError:
            if part == "test":
                raise
            return split(labelled=False)

    def _part_for(self, domain: str, role: Role) -> str:
        part = _part(self.domains[domain], role)
        if part is None:
            wanted = " or ".join(f"{name}.*" for name in _PARTS_BY_ROLE[role])
            raise InputError(f"{self.folder / domain} has no {wanted}, so it cannot be the {role}.")
        return part

    def _text_split(self, path: Path, labelled: bool) -> Split:
        corpus = _read([path], self.settings, labelled)
        if not corpus.texts:
            raise InputError(f"{path} has no texts.")
        for note in corpus.files[0].notes:
            _log.warning("%s", note.replace("--label_map", f"label_map in {SETTINGS}"))
        return Split(corpus.texts, self._class_indices(corpus) if labelled else None)

    def _numeric_split(self, arrays: NumericDomain, path: Path, labelled: bool) -> Split:
        rows = arrays.in_order_of(self.columns, path) if self.columns else arrays.rows
        if not labelled:
            return Split(rows, None)
        corpus = arrays.labelled(self.settings.get("label_map", ""))
        return Split(rows[np.array(corpus.texts)], self._class_indices(corpus))

    def _class_indices(self, corpus: Corpus) -> np.ndarray:
        return corpus.class_indices(self.classes, "the source's", f"label_map in {SETTINGS}")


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
    return next((part for part in _PARTS_BY_ROLE[role] if part in parts), None)


def _read_settings(path: Path) -> dict[str, str]:
    try:
        settings = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
    except ValueError as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}.") from error
    if unknown := [name for name in settings if name not in _SETTING_NAMES]:
        raise InputError(f"{path} sets {unknown[0]!r}. It may set {', '.join(_SETTING_NAMES)}.")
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


def _arrays(path: Path, settings: dict[str, str]) -> NumericDomain | None:
    is_text = "text_column" in settings and path.suffix.lower() != ".npz"
    return None if is_text else read_arrays(path, settings.get("label_column"))


def _classes(
    paths: list[Path], arrays: list[NumericDomain], settings: dict[str, str]
) -> tuple[str, ...]:
    rows = Corpus() if arrays else _read(paths, settings, labelled=True)
    for labelled in (each.labelled(settings.get("label_map", "")) for each in arrays):
        rows.labels += labelled.labels
        rows.origins += labelled.origins
    return tuple(sorted(set(unify_labels(rows.labels, rows.place)), key=class_order))


def _read(paths: list[Path], settings: dict[str, str], labelled: bool) -> Corpus:
    text = ColumnChoice(f"text_column in {SETTINGS}", settings.get("text_column"), ["text"])
    label = ColumnChoice(f"label_column in {SETTINGS}", settings.get("label_column"), ["label"])
    if not labelled:
        return read_texts(paths, text, ReadOptions())
    # One map serves all files, of which some may hold the classes already.
    label_map = settings.get("label_map", "")
    classes = LabelMap.parse(label_map).classes()
    return read_labelled(paths, text, label, ReadOptions(), label_map, classes)
