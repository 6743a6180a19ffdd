"""Usage: saim2 evaluate --model=DIR --input=FILE [--json] [--flag=value ...]

Scores a saved model on labelled texts of the target, beside the model that was not adapted, and
says whether adaptation made it better or worse, or whether these rows cannot tell. Rows that
the model was trained on are left out.
"""

import dataclasses
import json
import logging
from collections.abc import Sequence

from saim2_jax.app.report import describe_model
from saim2_jax.app.text_classifier import SAIM2TextClassifier
from saim2_jax.cli import file_flags, labels_file
from saim2_jax.cli.console import format_table, show, show_progress
from saim2_jax.cli.flags import Flags
from saim2_jax.io.corpus import Corpus, read_labelled
from saim2_jax.stats.evaluation import Evaluation, Scores

JSON_VERSION = 1
_log = logging.getLogger(__name__)

_VERDICTS = {
    "better": "By accuracy, the adapted model is better.",
    "worse": "By accuracy, the adapted model is worse. Fit with --method=source_only instead.",
    "undecided": "By accuracy, it is undecided. Four times the rows would halve the interval.",
}


def main(arguments: Sequence[str]) -> None:
    """Runs `saim2 evaluate`.

    Args:
        arguments: The command line after the command's name.
    """
    flags = _define_flags()
    if not flags.parse(arguments, required=["model", "input"]):
        return
    model = SAIM2TextClassifier.load(flags.values.model, method=flags.values.method)
    classes = [str(name) for name in model.classes_]
    corpus = _read(flags, model, classes)
    truth = corpus.class_indices(classes, "the model's", "--label_map=OLD=NEW or OLD=drop")
    if not (model.model_.record.rows or len(model.model_.record.learnt)):
        _log.info("This model does not know its training rows. Leave those out yourself.")
    with show_progress() as progress:
        result = model.evaluate(corpus.texts, model.classes_[truth], progress=progress)
    if flags.values.json:
        heading = {"format_version": JSON_VERSION, "model": describe_model(model.model_)}
        show(json.dumps(heading | dataclasses.asdict(result), indent=2))
        return
    left_out = f", without {result.left_out:,} that it was trained on" if result.left_out else ""
    show(f"\n{describe_model(model.model_)}\nPercent, on {result.rows:,} rows{left_out}\n")
    show(_tables(result))
    verdict = _VERDICTS[result.accuracy_gain.verdict]
    show(f"\n{verdict if result.was_adapted else 'This model was not adapted.'}")


def _define_flags() -> Flags:
    flags = Flags(__doc__)
    file_flags.add_model_flags(flags)
    flags.add(
        "input", [], "A file of labelled texts; may be repeated. Unlabelled rows are skipped."
    )
    flags.add("json", False, "Print the figures as JSON.")
    file_flags.add_text_flag(flags)
    file_flags.add_label_flags(flags)
    file_flags.add_format_flags(flags)
    return flags


def _read(flags: Flags, model: SAIM2TextClassifier, classes: Sequence[str]) -> Corpus:
    values = flags.values
    text, label, options, label_map, source_map = labels_file.LabelOptions.of(
        flags, file_flags.read_options(flags), model.metadata_
    )
    corpus = read_labelled(values.input, text, label, options, label_map, classes, source_map)
    file_flags.require_form(model.featurizer_.reads, corpus.files[0].name, corpus.texts)
    file_flags.announce("Input", corpus)
    return corpus


def _tables(result: Evaluation) -> str:
    models = {"adapted": result.adapted, "unadapted": result.unadapted}
    if not result.was_adapted:
        del models["adapted"]
    accuracies = [(model.accuracy, *model.accuracy_interval) for model in models.values()]
    macro_f1s = [(model.macro_f1, *model.macro_f1_interval) for model in models.values()]
    overall = [["", *models, "gain", "95% interval", ""]]
    for title, scores, gain in (
        ("accuracy", accuracies, result.accuracy_gain),
        ("macro-F1", macro_f1s, result.macro_f1_gain),
    ):
        of_gain = [f"{gain.points:+.1f}", f"{gain.low:+.1f} to {gain.high:+.1f}", gain.verdict]
        overall.append([title, *(f"{score:.1f}" for score, _, _ in scores), *of_gain])
        intervals = [f"{low:.1f} to {high:.1f}" for _, low, high in scores]
        overall.append(["  95% interval", *intervals, "", "", ""])
    errors = [f"{result.calibration_error[name]:.1f}" for name in models]
    overall.append(["calibration error", *errors, "", "", ""])
    if by_model := result.mean_absolute_error:
        errors = [f"{by_model[name]:.2f}" for name in models]
        overall.append(["rating's mean absolute error", *errors, "", "", ""])
    overall = overall if result.was_adapted else [row[:2] for row in overall]
    return "\n\n".join([format_table(overall), *(_by_class(*pair) for pair in models.items())])


def _by_class(title: str, scores: Scores) -> str:
    """Each true class's figures, and then its row of the confusion matrix."""
    rows = [[title, "rows", "precision", "recall", "F1", *(f"as {c}" for c in scores.per_class)]]
    for (name, row), counts in zip(scores.per_class.items(), scores.confusion, strict=True):
        figures = [f"{value:.1f}" for value in (row.precision, row.recall, row.f1)]
        rows.append([f"  {name}", f"{row.rows:,}", *figures, *(f"{n:,}" for n in counts)])
    return format_table(rows)
