"""A command replaces only what it wrote itself and nobody has changed, unless it is told to.

A hidden receipt beside each output holds its checksum. It is not in the cache, so that it goes
with the folder, into a container or to another machine.
"""

import contextlib
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

from saim2_jax.app.storage import is_model_file
from saim2_jax.errors import InputError
from saim2_jax.io.files import PIPE, atomic_file, check_output, is_device, output_file, sha256_of

OVERWRITE_HELP = "Replace an output file that this command did not write, or that was changed."


class Output(NamedTuple):
    """A file that a command is to write."""

    name: str  # as the user gave it; "-" is standard output
    kind: str  # what it holds. An output never replaces one of another kind unasked.
    overwrite: bool = False  # whether the user allows replacing any other file too

    def check(self, inputs: Sequence[str] = ()) -> None:
        """Refuses an output that cannot be written, or whose loss the user has not asked for.

        Args:
            inputs: The command's inputs. These, and a model's files, are refused even with
                `overwrite`.
        """
        check_output(self.name)
        if not self._is_file():
            return
        path = Path(self.name).expanduser()
        if is_model_file(path):
            raise InputError(f"{path} is part of a model. Choose another name.")
        if not path.exists():
            return
        for source in (Path(name).expanduser() for name in inputs if name != PIPE):
            if source.resolve() in path.resolve().parents:
                raise InputError(f"{path} would replace a text in {source}. Choose another name.")
            if source.exists() and source.samefile(path):
                raise InputError(
                    f"The output would replace the input, {source}. Choose another name."
                )
        self._refuse_loss()

    @contextlib.contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """Opens it for writing. It appears whole or not at all, and gets a receipt."""
        with output_file(self.name) as file:
            yield file
            self._refuse_loss()  # The old file may have been edited while the command worked.
        if self._is_file():
            # The output is whole. Without its receipt, replacing it merely takes --overwrite.
            with contextlib.suppress(OSError), atomic_file(self._receipt(), self._path()) as file:
                file.write(self._checksum())

    def holds_other_work(self) -> bool:
        """Whether the file has any content but what was last written to it as this kind."""
        if not (self._is_file() and self._path().exists() and self._path().stat().st_size):
            return False
        return not self._receipt().exists() or self._receipt().read_bytes() != self._checksum()

    def _refuse_loss(self) -> None:
        if not self.overwrite and self.holds_other_work():
            raise InputError(
                f"{self.name} exists, and is not as this command last wrote it, so it may hold your"
                " own work. Choose another name, or replace it with --overwrite."
            )

    def _is_file(self) -> bool:
        return self.name != PIPE and not is_device(Path(self.name).expanduser())

    def _path(self) -> Path:
        return Path(self.name).expanduser().resolve()

    def _receipt(self) -> Path:
        # A name's length is limited, so a checksum stands for the rest of a long one.
        start, rest = self._path().name[:50], self._path().name[50:]
        tail = f"{zlib.crc32(rest.encode(errors='replace')):08x}" if rest else ""
        return self._path().with_name(f".{start}{tail}.saim2")

    def _checksum(self) -> bytes:
        return f"{self.kind} sha256:{sha256_of(self._path())}".encode()
