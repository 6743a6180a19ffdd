"""The flags that `run` and `sweep` share."""

import importlib.util
from typing import Any

from saim2_jax.cli.flags import Flags
from saim2_jax.datasets.catalogue import DATASETS
from saim2_jax.errors import InputError
from saim2_jax.experiments.run import Options
from saim2_jax.features.contract import TUNING_FLAGS
from saim2_jax.features.pretrained.presets import FEATURES_HELP, PREFIX_HELP
from saim2_jax.training.placement import PATHS

_MOST_SEEDS = 100_000
DATASET_HELP = f"One of {', '.join(DATASETS)}, or a folder of your own domains."
# The fields of `TaskSpec` after the task's name: default, help and type.
TASK_FLAGS: dict[str, tuple[Any, str, type]] = {
    "features": ("tfidf", FEATURES_HELP, str),
    "transductive": (False, "Add the test rows, unlabelled, to the target's pool.", bool),
    "target_positive_share": (None, "Drop pool rows until this share is positive.", float),
    "test_positive_share": (None, "Drop test rows until this share is positive.", float),
    "extra_pool": (None, "A data set, such as hatn_amazon, with more of the target's text.", str),
    "terms": (None, "How many terms tf-idf keeps; else 10,000, or 30,000 of processed_acl.", int),
    "target_label_count": (None, "Label this many random pool rows, and never score them.", int),
    "prefix": (None, PREFIX_HELP, str),
    "idf_power": (None, "For data sets of word counts: above 1, rare terms weigh more.", float),
    "pool_from_test": (None, "Move this share of the test rows to the pool, unscored.", float),
    "pool_rows": (None, "Keep this many random rows of the pool.", int),
    "extra_source": (None, "For pblm and trl: a data set with more of the source's text.", str),
    "encoder_bits": (None, "8 rounds a preset encoder's products, as `fit` does; else 32.", int),
    **TUNING_FLAGS,
}


def add_run_flags(flags: Flags) -> None:
    """Adds the flags for the seeds, the data's folder and the way of training.

    Args:
        flags: The command's flags.
    """
    flags.add("seeds", 10, "How many independent models to train.")
    flags.add("first_seed", 0, "The number of the first of them.")
    flags.add("data_dir", None, "A folder that holds one folder per data set.")
    flags.add_choice("path", PATHS, "How features are multiplied; auto goes by device and data.")
    flags.add("seeds_per_group", None, "Seeds in one vmap. By default, chosen by device.", int)
    flags.add("tensorboard", False, "Also log the losses for TensorBoard.")
    flags.add(
        "scorers", True, "Record the scores that need no target label; --noscorers is quicker."
    )
    flags.add("retrain", False, "Train anew, even what is stored.")


def seeds_of(flags: Flags, default_count: int = 10) -> range:
    """The seeds that `--seeds` and `--first_seed` name.

    Args:
        flags: The command's flags, after parsing.
        default_count: How many seeds to take if `--seeds` is not given.
    """
    first = flags.values.first_seed
    count = flags.values.seeds if flags.given("seeds") else default_count
    if not 1 <= count <= _MOST_SEEDS:
        raise InputError(f"--seeds must be from 1 to {_MOST_SEEDS:,}, and is {count}.")
    if not 0 <= first < 2**31:
        raise InputError(f"--first_seed must be from 0 to {2**31 - 1}, and is {first}.")
    return range(first, first + count)


def options_of(flags: Flags) -> Options:
    """The options for training that the flags give.

    Args:
        flags: The command's flags, after parsing.
    """
    values = flags.values
    if (size := values.seeds_per_group) is not None and size < 1:
        raise InputError(f"--seeds_per_group must be 1 or more, and is {size}.")
    if values.tensorboard and not importlib.util.find_spec("tensorboardX"):
        raise InputError(
            'TensorBoard is an extra. In the checkout, run: pip install -e ".[tensorboard]"'
        )
    return Options(values.data_dir, values.path, size, values.tensorboard, scorers=values.scorers)
