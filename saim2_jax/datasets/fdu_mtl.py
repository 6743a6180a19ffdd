"""The 16 review domains of Liu, Qiu and Huang (ACL 2017), each with a real unlabelled pool."""

import numpy as np

from saim2_jax.datasets.dataset import Dataset, Locate, Role, Split
from saim2_jax.errors import DamagedFileError

# Settings are chosen on these, and reported on the others.
DEVELOPMENT_DOMAINS = (
    "apparel",
    "baby",
    "camera_photo",
    "magazines",
    "music",
    "software",
    "toys_games",
    "MR",
)
REPORTING_DOMAINS = (
    "books",
    "dvd",
    "electronics",
    "health_personal_care",
    "imdb",
    "kitchen_housewares",
    "sports_outdoors",
    "video",
)
_SUFFIXES = {"source": "train", "pool": "unlabel", "test": "test"}


def _decode(line: bytes) -> str:
    try:
        return line.decode()
    except UnicodeDecodeError:  # All of MR, and one line of dvd.
        return line.decode("cp1252", errors="replace")


def _read(locate: Locate, domain: str, role: Role) -> Split:
    path = locate(f"{domain}.task.{_SUFFIXES[role]}")
    # Split the bytes: str.splitlines would also break at U+0085, which occurs inside reviews.
    lines = [_decode(line) for line in path.read_bytes().removeprefix(b"\xef\xbb\xbf").splitlines()]
    numbered = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    if not numbered:
        raise DamagedFileError(f"{path} has no rows")
    if role == "pool":
        return Split([line.strip() for _, line in numbered], None)
    texts, labels = [], []
    for number, line in numbered:
        label, _, text = line.partition("\t")
        if label.strip() not in ("0", "1"):
            raise DamagedFileError(f"{path}, line {number}, does not start with 0 or 1 and a tab")
        texts.append(text.strip())
        labels.append(int(label))
    return Split(texts, np.array(labels, np.int32))


FDU_MTL = Dataset(
    "fdu_mtl",
    tuple(sorted(DEVELOPMENT_DOMAINS + REPORTING_DOMAINS)),
    _read,
    "https://raw.githubusercontent.com/ccsasuke/man/"
    "b57b4c14340db1ca7bffb5d9737b7c2601dc8df2/data/fdu-mtl/",
)
