"""Finds a data set's files, or downloads them, and checks what they hold."""

import collections
import importlib.resources
import logging
import os
import urllib.parse
from pathlib import Path

from saim2_jax.datasets.catalogue import find_dataset
from saim2_jax.datasets.dataset import Dataset, Role, Split
from saim2_jax.errors import DamagedFileError, InputError
from saim2_jax.io.files import cache_dir, sha256_of

SHARED_DATA = Path("../shared/data")
_RETRIES = 3  # After one second, then two, then three.
_log = logging.getLogger(__name__)
# What was parsed before, with the record of its files. Several `DataFiles` may share one.
Reads = dict[tuple[Dataset, str, Role], tuple[Split, "DataFiles"]]


def known_checksums(dataset: str) -> dict[str, list[str]]:
    """SHA-256 sums by file name: first that of the download, then those of other known copies.

    Args:
        dataset: The name of the data set's folder.
    """
    listing = importlib.resources.files(__package__) / "checksums" / f"{dataset}.sha256"
    checksums = collections.defaultdict(list)
    if listing.is_file():
        for line in listing.read_text().splitlines():
            checksum, name = line.split(maxsplit=1)
            checksums[name].append(checksum)
    return dict(checksums)


class DataFiles:
    """The files of one data set, with a record of those that were used.

    They come from `data_dir`, else `SAIM2_DATA_DIR`, else `../shared/data`, else the user's cache.

    Args:
        dataset: The data set.
        data_dir: A folder that holds one folder for each data set, or None.
        reads: What was parsed before, to share with other instances.
    """

    def __init__(self, dataset: Dataset, data_dir: str | None, reads: Reads | None = None) -> None:
        self.dataset = dataset
        self._named_dir = data_dir or os.environ.get("SAIM2_DATA_DIR")
        self._known = known_checksums(dataset.folder_name)
        self._reads = {} if reads is None else reads
        self.checksums: dict[str, str] = {}
        self.warnings: list[str] = []

    def read(self, domain: str, role: Role) -> Split:
        """A domain's rows in one role. The files' checksums and warnings are recorded.

        Args:
            domain: One of the data set's domains.
            role: "source", "pool" or "test".
        """
        key = self.dataset, domain, role
        if key not in self._reads:
            record = DataFiles(self.dataset, self._named_dir)
            try:
                self._reads[key] = self.dataset.read(record._locate, domain, role), record
            except DamagedFileError as error:
                raise InputError(f"{str(error).rstrip('.')}. {self._way_out()}") from error
        split, record = self._reads[key]
        self._merge_record(record)
        return split

    def find(self, name: str) -> Dataset:
        """Another data set, from the same folders.

        Args:
            name: Its name, or its folder.
        """
        return find_dataset(name, self._named_dir)

    def read_from(self, dataset: Dataset, domain: str, role: Role) -> Split:
        """As `read`, from another data set. Its files join this record.

        Args:
            dataset: The other data set.
            domain: One of its domains.
            role: "source", "pool" or "test".
        """
        other = DataFiles(dataset, self._named_dir, self._reads)
        split = other.read(domain, role)
        self._merge_record(other, f"{dataset.name}/")
        return split

    def _merge_record(self, other: "DataFiles", prefix: str = "") -> None:
        self.checksums |= {prefix + name: sha for name, sha in other.checksums.items()}
        self.warnings += [warning for warning in other.warnings if warning not in self.warnings]

    def _locate(self, name: str) -> Path:
        if self.dataset.folder:
            path = self.dataset.folder / name
        elif self._named_dir:
            path = Path(self._named_dir).expanduser() / self.dataset.folder_name / name
        elif (SHARED_DATA / self.dataset.folder_name).is_dir():
            path = SHARED_DATA / self.dataset.folder_name / name
        else:
            path = self._download(name)
        if not path.is_file():
            raise InputError(f"{path} is missing. {self._way_out()}")
        if name not in self.checksums:
            self.checksums[name] = sha256_of(path)
            if self._known and self.checksums[name] not in self._known[name]:
                self._report_wrong_checksum(path)
        return path

    def _way_out(self) -> str:
        if self.dataset.folder:
            return "Restore or replace that file."
        return (
            f"Get the file from {self.dataset.url} or point --data_dir at a folder that holds "
            f"a sound {self.dataset.folder_name}/."
        )

    def _report_wrong_checksum(self, path: Path) -> None:
        if not self._named_dir:
            raise InputError(f"{path} is damaged: its checksum is wrong. {self._way_out()}")
        self.warnings.append(
            f"{path} does not have the published checksum, so results may not be comparable."
        )

    def _download(self, name: str) -> Path:
        import pooch  # Slow to import.

        path = cache_dir() / "data" / self.dataset.folder_name / name
        url = f"{self.dataset.url}{urllib.parse.quote(name)}"
        if not path.exists():
            _log.info("Downloading %s", url)
        pooch.get_logger().setLevel(logging.WARNING)
        checksums = {path.name: f"sha256:{self._known[name][0]}"}
        try:
            pooch.Pooch(path.parent, "", checksums, {path.name: url}, _RETRIES).fetch(path.name)
        except (OSError, ValueError) as error:  # pooch raises ValueError for a wrong checksum.
            cause = "wrong checksum" if type(error) is ValueError else type(error).__name__
            raise InputError(
                f"Cannot download {url} ({cause}). Save that file as {path}, or point --data_dir "
                f"at a folder that holds {self.dataset.folder_name}/."
            ) from error
        return path
