"""What `fit` and `adapt` share: reading the target and its labels, and saving the new model."""

import contextlib
import itertools
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from saim2_jax.app import storage
from saim2_jax.app.model import Model
from saim2_jax.app.report import describe_accuracy, describe_model, render_report
from saim2_jax.app.serialization import save_model
from saim2_jax.cli import file_flags, labels_file, samples
from saim2_jax.cli.console import format_shares
from saim2_jax.cli.flags import Flags
from saim2_jax.errors import InputError
from saim2_jax.features.contract import TFIDF
from saim2_jax.io.corpus import ColumnChoice, Corpus, read_texts
from saim2_jax.io.documents import TEXTS
from saim2_jax.io.tables.reading import PIPE
from saim2_jax.io.tables.table import ReadOptions


def add_label_flags(flags: Flags) -> None:
    """Defines the flags for the target's labels, and for a sample to label.

    Args:
        flags: The command's flags.
    """
    flags.heading("A few labels of the target")
    flags.add("sample_to_label", None, "Write random target texts to this file, for you to label.")
    flags.add("sample_size", 200, "How many.")
    flags.add(
        "target_labels",
        [],
        "That file once labelled, or any random rows of the target with labels; may be repeated.",
    )
    flags.add(
        "picked_labels", [], "Labelled target texts that are no random sample; may be repeated."
    )


def check_destinations(flags: Flags, folder: str) -> None:
    """Refuses, before any work, a model or a sample that could not be written.

    Args:
        flags: The command's flags.
        folder: Where the model is saved.
    """
    values = flags.values
    storage.check_destination(folder, values.overwrite)
    if values.sample_to_label:
        samples.check_destination(values.sample_to_label, values.sample_size, values.overwrite)


def read_target(
    flags: Flags, text: ColumnChoice, options: ReadOptions, form: str = TEXTS
) -> Corpus:
    """The texts of all files that `--target` names.

    Args:
        flags: The command's flags.
        text: Which column holds the texts.
        options: How the files are read.
        form: Whether the rows are texts or numbers.
    """
    target = read_texts(flags.values.target, text, options)
    if not target.texts:
        raise InputError(f"{target.files[0].name} has no texts, so there is nothing to adapt to.")
    file_flags.announce("Target", target)
    file_flags.require_form(form, target.files[0].name, target.texts)
    if flags.values.sample_to_label and form != TEXTS:
        raise InputError(f"--sample_to_label needs texts to read, and the files hold {form}.")
    return target


def read_given(
    flags: Flags,
    how: labels_file.LabelOptions,
    target: Corpus,
    classes: Sequence[str],
    middle: str | None = None,
) -> dict[str, Any]:
    """The arguments of `fit` or `adapt` for the target's labels.

    With no `classes` there is no source, and the labels and any `middle` class decide them.

    Args:
        flags: The command's flags.
        how: How the files of labels are read.
        target: The target's texts.
        classes: The model's, or none if the labels name them.
        middle: The name of a middle class.
    """
    paths = flags.values.target_labels, flags.values.picked_labels
    return samples.place_labels(target, *labels_file.read_teaching(*paths, how, classes, middle))


def save(
    flags: Flags,
    model: Model,
    folder: str,
    corpora: tuple[Corpus, Corpus],
    given: dict[str, Any],
) -> None:
    """Saves the model with its report, and writes any sample to label.

    Args:
        flags: The command's flags.
        model: The new model.
        folder: Where the model is saved.
        corpora: The source and the target.
        given: What `read_given` returned.
    """
    values = flags.values
    name, report = values.sample_to_label, render_report(model, *corpora)
    drawing = name and samples.drawing(name, model, corpora[1], given, values.sample_size)
    with drawing or contextlib.nullcontext():
        save_model(model, folder, values.overwrite, report)


def summary(flags: Flags, model: Model, folder: str, command: str) -> str:
    """What the model found, and the commands that may follow.

    Args:
        flags: The command's flags.
        model: The new model.
        folder: Where the model is saved.
        command: The name of the command that made it.
    """
    count = len(model.warnings)
    lines = [f"\nFitted {describe_model(model)}.\n"]
    if model.target_shares:
        lines += [
            format_shares(model.target_shares),
            f"\nThis rests on {model.target_shares.rests_on}",
        ]
    lines.append(describe_accuracy(model))
    if count:
        lines.append(f"Heed the {count} {'warning' if count == 1 else 'warnings'} above.")
    lines += [
        "",
        f"Report   {Path(folder, storage.REPORT)}",
        *_next_steps(flags, model, folder, command),
    ]
    if model.featurizer and model.featurizer.name == TFIDF and command == "fit":
        lines.append(
            "Tip      without --features, a pretrained encoder is used, which is much more accurate"
        )
    return "\n".join(lines)


def _next_steps(flags: Flags, model: Model, folder: str, command: str) -> list[str]:
    """Whole commands, which work as they are typed."""
    values, given = flags.values, flags.arguments(["overwrite", "sample_to_label", "sample_size"])

    def typed(*words: str) -> str:
        is_piped = any(word.endswith(f"={PIPE}") for word in words)
        return shlex.join(["saim2", *words]) + (" < FILE" if is_piped else "")

    needed, network = {"encoding", "separator", "header", "sheet"}, model.adapted.network
    if network and network.file:
        needed.add("method")
    use = [f"--model={folder}", f"--input={values.target[0]}"]
    use += [word for word in given if word[2:].partition("=")[0] in needed]
    lines = [
        "Predict  " + typed("predict", *use, f"--output={_unused('predictions')}"),
        "Count    " + typed("shares", *use),
    ]
    if not model.featurizer or model.featurizer.reads != TEXTS:
        return lines
    again = [command, *given, "--overwrite"]
    lines.append("Why      " + typed("themes", *use))
    if sample := values.sample_to_label:
        lines.append(f"Improve  fill in the label column of {sample}, from the top, and then:")
        return [*lines, " " * 9 + typed(*again, f"--target_labels={sample}")]
    lines.append("Improve  draw some texts to label:")
    return [*lines, " " * 9 + typed(*again, f"--sample_to_label={_unused('to_label')}")]


def _unused(stem: str) -> str:
    numbered = (f"{stem}_{copy}.csv" for copy in itertools.count(2))
    return next(
        name for name in itertools.chain([f"{stem}.csv"], numbered) if not Path(name).exists()
    )
