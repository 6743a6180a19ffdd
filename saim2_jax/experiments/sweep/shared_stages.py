"""Stages that one worker has trained, for its later runs to start from."""

import collections
import logging
import time

import jax

from saim2_jax.errors import DamagedFileError, InputError
from saim2_jax.training.checkpoints import Checkpoints, StageResult
from saim2_jax.training.recipes import Recipe, digest_recipe

_MOST_BYTES = 2**28
_log = logging.getLogger(__name__)


class RecentStages:
    """A cache of trained stages in memory, which drops the least recently used."""

    def __init__(self) -> None:
        self._results: collections.OrderedDict[str, StageResult] = collections.OrderedDict()

    def get(self, recipe: Recipe) -> StageResult | None:
        """The stage's result, or None if it is not held.

        Args:
            recipe: All that decides the stage.
        """
        if (digest := digest_recipe(recipe)) in self._results:
            self._results.move_to_end(digest)
        return self._results.get(digest)

    def put(self, recipe: Recipe, result: StageResult) -> None:
        """Holds a stage's result.

        Args:
            recipe: All that decides the stage.
            result: What it gave.
        """
        self._results[digest_recipe(recipe)] = result
        while self._bytes() > _MOST_BYTES:
            self._results.popitem(last=False)

    def _bytes(self) -> int:
        params = [result.params for result in self._results.values()]
        return sum(leaf.nbytes for leaf in jax.tree.leaves(params))


class SharedStages:
    """One run's `StageStore`. Only a stage that took long is worth writing to disk.

    Args:
        recent: The worker's stages in memory.
        disk: The run's checkpoints.
        checkpoint_after: The seconds of training from which a stage is written to disk.
    """

    def __init__(self, recent: RecentStages, disk: Checkpoints, checkpoint_after: float) -> None:
        self._recent, self._disk, self._checkpoint_after = recent, disk, checkpoint_after
        self._started = time.monotonic()

    def load(self, recipe: Recipe) -> StageResult | None:
        """The stage's result from memory or from disk, or None if it has to be trained.

        Args:
            recipe: All that decides the stage.
        """
        try:
            result = self._recent.get(recipe) or self._disk.load(recipe)
        except DamagedFileError:  # As after a node's crash. Nobody is at hand to delete it.
            _log.warning("A checkpoint of %s is damaged, so it is trained again.", recipe["name"])
            self._disk.discard(recipe)
            result = None
        self._started = time.monotonic()
        return result

    def save(self, recipe: Recipe, result: StageResult) -> None:
        """Holds a stage in memory, and writes it to disk too if it took long.

        Args:
            recipe: All that decides the stage.
            result: What it gave.
        """
        self._recent.put(recipe, result)
        if time.monotonic() - self._started >= self._checkpoint_after:
            try:
                self._disk.save(recipe, result)
            except (InputError, OSError) as error:  # There may still be room for the result.
                _log.warning("%s", error)

    def why_missing(self, recipe: Recipe) -> str:
        """Says why no checkpoint fits.

        Args:
            recipe: All that decides the stage.
        """
        return self._disk.why_missing(recipe)
