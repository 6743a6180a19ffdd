"""What `fit` and `adapt` share: reading the target and its labels, and saving the new model."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from saim2_jax.cli import file_flags, samples
from saim2_jax.cli.console import format_shares
from saim2_jax.cli.flags import Flags
from saim2_jax.data.corpus import ColumnChoice, Corpus, read_texts
from saim2_jax.data.documents import TEXTS
from saim2_jax.data.tables.table import ReadOptions
from saim2_jax.errors import InputError
from saim2_jax.features.contract import TFIDF
from saim2_jax.model import storage
from saim2_jax.model.report import describe_accuracy, describe_model, render_report
from saim2_jax.model.text_classifier import SAIM2TextClassifier


def add_label_flags(flags: Flags) -> None:
    flags.heading("A few labels of the target")
    flags.add("sample_to_label", None, "Write random target texts to this file, for you to label.")
    flags.add("sample_size", 200, "How many.")
    flags.add(
        "target_labels",
        [],
        "That file once labelled, or any random sample with labels; may be repeated.",
    )
    flags.add(
        "picked_labels", [], "Labelled target texts that are no random sample; may be repeated."
    )


def check_destinations(flags: Flags, folder: str) -> None:
    values = flags.values
    storage.check_destination(folder, values.overwrite)
    if values.sample_to_label:
        samples.check_destination(values.sample_to_label, values.sample_size, values.overwrite)


def read_target(
    flags: Flags, text: ColumnChoice, options: ReadOptions, form: str = TEXTS
) -> Corpus:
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
    reading: samples.Reading,
    target: Corpus,
    classes: Sequence[str],
    middle: str | None = None,
) -> dict[str, Any]:
    """The arguments of `fit` or `adapt` for the target's labels. Texts that it lacks join it.

    With no `classes` there is no source, and the labels and any `middle` class decide them.
    """
    drawn, picked = samples.read_teaching(
        flags.values.target_labels, flags.values.picked_labels, reading, classes, middle
    )
    labels, is_picked = samples.place_labels(target, drawn, picked)
    return {"y_target": labels, "hand_picked": is_picked, "sifted": bool(drawn.dropped)}


def save(
    flags: Flags,
    model: SAIM2TextClassifier,
    folder: str,
    corpora: tuple[Corpus, Corpus],
    given: dict[str, Any],
) -> None:
    """With its report on the source and the target, and any sample to label."""
    values = flags.values
    model.save(folder, overwrite=values.overwrite, report=render_report(model.model_, *corpora))
    if values.sample_to_label:
        samples.write_sample(
            values.sample_to_label, corpora[1], given["y_target"], values.sample_size
        )


def summary(flags: Flags, model: SAIM2TextClassifier, folder: str, command: str) -> str:
    values, count = flags.values, len(model.warnings_)
    use = f"--model={shlex.quote(folder)}"
    if model.model_.adapted.file:
        use += f" --method={shlex.quote(values.method)}"
    lines = [f"\nFitted {describe_model(model.model_)}.\n"]
    if model.shares_:
        lines += [format_shares(model.shares_), f"\nThis rests on {model.shares_.rests_on}"]
    lines += [
        describe_accuracy(model.model_),
        *([f"Heed the {count} warning{'s' * (count > 1)} above."] if count else []),
        "",
        f"Report   {Path(folder, storage.REPORT)}",
        f"Predict  saim2 predict {use} --input=FILE --output=FILE",
        f"Count    saim2 shares {use} --input=FILE --by=COLUMN",
    ]
    if values.sample_to_label:
        sample = shlex.quote(values.sample_to_label)
        lines.append(f"Improve  fill in the label column of {values.sample_to_label}, then")
        lines.append(f"         {command} again with one more flag: --target_labels={sample}")
    else:
        lines.append(
            f"Improve  {command} with --sample_to_label=FILE.csv, which draws texts to label"
        )
    if model.featurizer_.name == TFIDF and command == "fit":
        lines.append(
            "Tip      without --features, a pretrained encoder is used, which is much more accurate"
        )
    return "\n".join(lines)
