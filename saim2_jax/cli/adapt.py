"""Usage: saim2 adapt --model=DIR --target=FILE --new_model=DIR [--flag=value ...]

Adapts a saved model to a new domain, or to next month's reviews, and saves the result as another
model. It needs none of the texts that the model was trained on, and leaves the model as it is.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from saim2_jax.app import making
from saim2_jax.app.serialization import load_model
from saim2_jax.cli import file_flags, labels_file, new_model
from saim2_jax.cli.console import show, show_progress
from saim2_jax.cli.flags import Flags
from saim2_jax.errors import InputError
from saim2_jax.io.corpus import Corpus
from saim2_jax.methods.solver import Solver


def main(arguments: Sequence[str]) -> None:
    """Runs `saim2 adapt`.

    Args:
        arguments: The command line after the command's name.
    """
    flags = _define_flags()
    if not flags.parse(arguments, required=["model", "target", "new_model"]):
        return
    values = flags.values
    if Path(values.model).expanduser().resolve() == Path(values.new_model).expanduser().resolve():
        raise InputError("--new_model must be another folder than --model, which stays as it is.")
    new_model.check_destinations(flags, values.new_model)
    old = load_model(values.model, values.method)
    assert old.featurizer is not None
    how = labels_file.LabelOptions.of(flags, file_flags.read_options(flags), old.metadata)
    target = new_model.read_target(flags, how.text, how.options, old.featurizer.reads)
    given = new_model.read_given(flags, how, target, list(map(str, np.sort(old.classes))))
    with show_progress() as progress:
        model = making.adapted_model(old, target.texts, flags.settings(), progress, **given)
    columns = [file.text_column for file in target.files] + [*how.text.preferred]
    model.metadata["text_columns"] = list(dict.fromkeys(columns))
    new_model.save(flags, model, values.new_model, (Corpus(), target), given)
    show(new_model.summary(flags, model, values.new_model, "adapt"))


def _define_flags() -> Flags:
    flags = Flags(__doc__)
    file_flags.add_model_flags(flags)
    flags.add("target", [], "A file of the new texts; may be repeated. No label is read.")
    flags.add("new_model", None, "The folder to save the new model and its report in.")
    flags.add("overwrite", False, "Replace the model in that folder.")
    new_model.add_label_flags(flags)
    flags.heading("Reading the files")
    file_flags.add_text_flag(flags)
    file_flags.add_label_flags(flags)
    file_flags.add_format_flags(flags)
    flags.heading("Training")
    flags.add_settings(Solver, ["target_prior", "decision_prior", "favour_rare_classes"])
    return flags
