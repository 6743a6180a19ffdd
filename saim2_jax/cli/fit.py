"""Usage: saim2 fit --target=FILE --model=DIR [--source=FILE] [--flag=value ...]

Makes a classifier for the target's texts, says what share of them is in each class, and saves it
with an HTML report. It needs no labels: the classes are then negative and positive. A labelled
source, or labels for a few of the texts, give it your own classes. Files may be CSV, TSV, XLSX,
JSON, JSON Lines, Parquet, one text a line, svmlight, or a folder with a subfolder for each class.
"""

import dataclasses
import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from saim2_jax.app import making
from saim2_jax.app.classes import with_middle_class
from saim2_jax.app.options import DEFAULT_SEEDS, ModelOptions
from saim2_jax.cli import file_flags, labels_file, new_model
from saim2_jax.cli.console import show, show_progress
from saim2_jax.cli.flags import Flags
from saim2_jax.errors import InputError
from saim2_jax.features.contract import AUTO, TUNING_FLAGS
from saim2_jax.features.pretrained.presets import FEATURES_HELP, PREFIX_HELP
from saim2_jax.io.corpus import ColumnChoice, Corpus, read_labelled
from saim2_jax.io.documents import form_of
from saim2_jax.io.labels import unify_labels
from saim2_jax.io.tables.reading import PIPE
from saim2_jax.io.tables.table import ReadOptions
from saim2_jax.methods.solver import Solver

_log = logging.getLogger(__name__)


def main(arguments: Sequence[str]) -> None:
    """Runs `saim2 fit`.

    Args:
        arguments: The command line after the command's name.
    """
    flags = _define_flags(arguments)
    if not flags.parse(arguments, required=["target", "model"]):
        return
    values = flags.values
    new_model.check_destinations(flags, values.model)
    options = file_flags.read_options(flags)
    source, target = _read(flags, options)
    labels = unify_labels(source.labels, source.place) if source.labels else []
    # Later files are likely laid out as these, so the other commands need no flags.
    fitted_with: dict[str, Any] = {
        "text_columns": [file.text_column for file in target.files + source.files],
        "label_columns": [file.label_column for file in source.files],
        "label_map": values.label_map or "",
    }
    if values.label_column and not source.files:
        fitted_with["label_columns"] = [values.label_column]
    how = labels_file.LabelOptions.of(flags, options, fitted_with, "target_text_column")
    if labels:  # The flags for labels are the source's, and serve the target's only where they fit.
        label = dataclasses.replace(how.label, named=None)
        how = how._replace(label=label, label_map="")
    else:
        how = how._replace(text=_target_text(flags, source))
    classes = with_middle_class(sorted(set(labels)), values.middle_class) if labels else []
    given = new_model.read_given(flags, how, target, classes, values.middle_class)
    wanted = ModelOptions(
        features=values.features,
        method=values.method,
        settings=flags.settings(),
        seeds=values.seeds,
        random_state=values.random_state,
        prefix=values.prefix,
        middle_class=values.middle_class,
        abstain=values.abstain,
        **{name: values[name].value for name in TUNING_FLAGS},
    )
    domains = np.repeat(np.arange(len(source.files)), [file.used for file in source.files])
    with show_progress() as progress:
        y = np.array(labels)
        model = making.new_model(wanted, source.texts, y, domains, target.texts, progress, **given)
    for file, weight in zip(source.files, model.findings.get("source_weights", ()), strict=False):
        _log.info("For this target, a row of %s weighs %.2f.", file.name, weight)
    model.metadata.update(fitted_with)
    new_model.save(flags, model, values.model, (source, target), given)
    show(new_model.summary(flags, model, values.model, "fit"))


def _define_flags(arguments: Sequence[str]) -> Flags:
    flags = Flags(__doc__)
    flags.add("target", [], "A file of the texts to classify; may be repeated. No label is read.")
    flags.add(
        "source",
        [],
        "A file of labelled texts, if you have one; may be repeated. Near ones count more.",
    )
    flags.add("model", None, "The folder to save the model and its report in.")
    flags.add("overwrite", False, "Replace the model in that folder.")
    flags.add("features", AUTO, FEATURES_HELP)
    flags.add("middle_class", None, "A third class between the other two, such as neutral.")
    flags.add("abstain", True, "Give no class to non-answers, or to texts that cannot be read.")
    new_model.add_label_flags(flags)
    flags.heading("Reading the files")
    file_flags.add_text_flag(flags)
    flags.add(
        "target_text_column",
        None,
        "The same for the target, if it differs.",
        if_twice=file_flags.TO_JOIN,
    )
    file_flags.add_label_flags(flags)
    file_flags.add_format_flags(flags)
    flags.heading("Training")
    flags.add("prefix", None, PREFIX_HELP)
    for name, definition in TUNING_FLAGS.items():
        flags.add(name, *definition)
    flags.add("seeds", DEFAULT_SEEDS, "How many networks to average, if --method trains any.")
    flags.add("random_state", 0, "The first one's seed.")
    flags.add_method(Solver, arguments, main_settings=["target_prior"])
    return flags


def _read(flags: Flags, options: ReadOptions) -> tuple[Corpus, Corpus]:
    values = flags.values
    if [*values.source, *values.target].count(PIPE) > 1:
        raise InputError("Only one file can come from standard input.")
    if not values.source:
        if not (values.target_labels or values.picked_labels) and (
            values.label_column or values.label_map
        ):
            raise InputError(
                "--label_column and --label_map are for --source or --target_labels. No label of "
                "--target is read: to learn from those, give its file as --target_labels too."
            )
        return Corpus(), new_model.read_target(flags, _target_text(flags, Corpus()), options)
    text = ColumnChoice("--text_column", values.text_column)
    label = ColumnChoice("--label_column", values.label_column)
    source = read_labelled(values.source, text, label, options, values.label_map or "")
    file_flags.announce("Source", source)
    text = _target_text(flags, source)
    return source, new_model.read_target(flags, text, options, form_of(source.texts))


def _target_text(flags: Flags, source: Corpus) -> ColumnChoice:
    values = flags.values
    if not source.files and not values.target_text_column:
        return ColumnChoice("--text_column", values.text_column)
    as_in_source = [file.text_column for file in source.files]
    return ColumnChoice("--target_text_column", values.target_text_column, as_in_source)
