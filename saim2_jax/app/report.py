"""One self-contained HTML page about a fit. The template escapes everything that it is given.

It lies in the model's folder, which may be handed on, so it quotes no text and names no folder.
"""

import importlib.resources
import os
from pathlib import Path

import jinja2

from saim2_jax import __version__
from saim2_jax.app.inspection import inspect
from saim2_jax.app.model import Model
from saim2_jax.errors import InputError
from saim2_jax.io.corpus import Corpus

# Okabe and Ito's, which colour-blind readers tell apart. Black is kept for the target.
_COLOURS = ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#f0e442")


def describe_model(model: Model) -> str:
    """One line, such as "saim2 on tf-idf of 10,000 terms, the mean of 3 networks".

    Args:
        model: One with a featurizer.
    """
    assert model.featurizer is not None
    line = f"{model.adapted.method} on {model.featurizer.describe()}"
    if model.adapted.head is None:
        count = model.options.seeds
        line += ", one network" if count == 1 else f", the mean of {count} networks"
    if times := model.findings.get("adaptations"):
        line += f", adapted {'once' if times == 1 else f'{times} times'}"
    return line


def describe_accuracy(model: Model) -> str:
    """On the target. The source's accuracy says little of it, so is never given in its place.

    Args:
        model: A fitted one.
    """
    findings = model.findings
    if "target_scores" not in findings:
        return "Accuracy on the target is unknown. Only labels of randomly drawn texts can tell."
    scores = findings["target_scores"]
    accuracy, macro_f1 = (
        "{:.1f}% ({:.1f} to {:.1f})".format(scores[name], *scores[f"{name}_interval"])
        for name in ("accuracy", "macro_f1")
    )
    return (
        f"Accuracy on the target is {accuracy}, and macro-F1 {macro_f1}: cross-validated on "
        f"{findings['random_labels']:,} random labels, with 95% intervals."
    )


def render_report(model: Model, source: Corpus, target: Corpus) -> str:
    """The page as HTML.

    Args:
        model: A fitted one.
        source: The files of its source, which the page lists.
        target: Its target's texts and files.
    """
    if not target.texts:
        raise InputError("A report needs the target's texts, as X_target.")
    template = importlib.resources.files(__package__).joinpath("report.html.jinja")
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"thousands": "{:,}".format, "percent": "{:.1%}".format}
    inspection = inspect(model, target.texts)
    files = [("Source", f) for f in source.files] + [("Target", f) for f in target.files]
    names = sorted({file.name for _, file in files if os.sep in file.name}, key=len, reverse=True)

    def without_folders(text: str) -> str:
        for name in names:
            text = text.replace(name, Path(name).name)
        return text

    environment.filters["without_folders"] = without_folders
    return environment.from_string(template.read_text("utf-8")).render(
        description=describe_model(model),
        shares=model.target_shares,
        accuracy=describe_accuracy(model),
        findings=model.findings,
        warnings=[*model.warnings, *(note for _, file in files for note in file.notes)],
        files=files,
        target=target,
        seen=inspection,
        colours=[_COLOURS[k % len(_COLOURS)] for k in range(len(inspection.classes))],
        version=__version__,
    )
