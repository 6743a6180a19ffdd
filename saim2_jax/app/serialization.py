"""A model as JSON and named arrays, and back. Only a network of JAX's loads JAX.

A change to what is stored needs a new `storage.FORMAT_VERSION`, and a step in `migration.py`.
"""

import dataclasses
import numbers
from pathlib import Path
from typing import Any, cast

import numpy as np

from saim2_jax.app import migration, storage
from saim2_jax.app.annotations import Annotations
from saim2_jax.app.cascade import Cascade, words_beside_encoder
from saim2_jax.app.model import Model
from saim2_jax.app.options import ModelOptions
from saim2_jax.app.predictor import Predictor, Runner, TrainedNetwork
from saim2_jax.app.record import TrainingRecord
from saim2_jax.app.screening import Screen
from saim2_jax.app.storage import Arrays, Description, damaged, from_newer_version
from saim2_jax.features.contract import Featurizer
from saim2_jax.features.distance import Centroid
from saim2_jax.features.embeddings import CentredEmbeddings
from saim2_jax.features.registry import FEATURIZERS
from saim2_jax.io import tokens
from saim2_jax.linear.heads import Head
from saim2_jax.linear.phrases import Phrases
from saim2_jax.stats.estimates import Estimate
from saim2_jax.training.plain_network import PlainNetwork


def save_model(
    model: Model, folder: str | Path, overwrite: bool = False, report: str | None = None
) -> None:
    """Writes a folder, whole or not at all.

    Args:
        model: One with a featurizer.
        folder: Where.
        overwrite: Whether a model that is there may be replaced.
        report: An HTML page to lie beside it.
    """
    assert model.featurizer is not None
    featurizer, of_featurizer = _stored_featurizer(model.featurizer)
    arrays: Arrays = {"featurizer": of_featurizer, "record": _stored_tuple(model.record)}
    classifiers = {}
    for role, classifier in ("adapted", model.adapted), ("unadapted", model.baseline):
        classifiers[role], arrays[role] = _stored_classifier(classifier)
    if model.cascade:
        fields = _fields(model.cascade)
        arrays["cascade"] = {name: np.asarray(v) for name, v in fields.items() if name != "words"}
    if model.rating_weights is not None:
        arrays["rating_weights"] = model.rating_weights
    screen = None
    if model.screen:
        screen, arrays["screen"] = _stored_screen(model.screen)
    description = {
        "parameters": _stored_options(model),
        "classes": list(model.classes),
        "classifiers": classifiers,
        "kind": model.kind,
        "width": model.width,
        "warnings": model.warnings,
        "findings": model.findings,
        "metadata": model.metadata,
        "tokens_version": tokens.VERSION,
        "featurizer": featurizer,
        "screen": screen,
    }
    storage.write_model(folder, description, arrays, report, overwrite)


def load_model(folder: str | Path, method: str | Path | None = None) -> Model:
    """A model of any released format.

    Args:
        folder: Where it is.
        method: The file of a network of the user's own. No other code is run.
    """
    if method:
        from saim2_jax.methods.registry import method_class

        method_class(method)  # A wrong name is no less wrong for not being needed.
    description, arrays = storage.read_model(folder)
    with storage.reporting_damage(folder):
        migration.upgrade(description, arrays)
        return _model(folder, description, arrays, method)


def _model(
    folder: str | Path, description: Description, arrays: Arrays, file: str | Path | None
) -> Model:
    if description["tokens_version"] > tokens.VERSION:
        raise from_newer_version(folder, "other rules for splitting words")
    options, classes = ModelOptions(**description["parameters"]), tuple(description["classes"])
    if str(options.method).endswith(".py"):
        raise damaged(folder, "it names a file of code")

    def classifier(role: str) -> Predictor:
        stored, head, network = description["classifiers"][role], None, None
        if "head" in arrays[role]:
            head = Head(**arrays[role]["head"])
        if "network" in stored:
            network = _network(folder, stored["network"], arrays[role]["network"], file)
        return Predictor(stored["method"], len(classes), head, network, stored["network_weight"])

    featurizer = _featurizer(folder, description["featurizer"], arrays.get("featurizer", {}))
    words = words_beside_encoder(featurizer) if "cascade" in arrays else None
    screen = description["screen"]
    return Model(
        options=options._replace(method=file or options.method),
        featurizer=featurizer,
        kind=description["kind"],
        width=description["width"],
        classes=classes,
        adapted=classifier("adapted"),
        baseline=classifier("unadapted"),
        record=_record(arrays["record"]),
        findings=description["findings"],
        warnings=description["warnings"],
        metadata=description["metadata"],
        cascade=Cascade(words, **arrays["cascade"]) if words else None,
        screen=screen and _screen(folder, screen, arrays.get("screen", {})),
        rating_weights=arrays.get("rating_weights"),
    )


def _stored_options(model: Model) -> Description:
    options = model.options
    if str(options.method).endswith(".py"):  # Fitting a loaded model must not run a file it names.
        options = options._replace(method=model.adapted.method)
    if not isinstance(options.random_state, numbers.Integral):
        options = options._replace(random_state=None)
    return _without_numpy(options._asdict())


def _stored_classifier(classifier: Predictor) -> tuple[Description, Arrays]:
    stored: Description = {"method": classifier.method, "network_weight": classifier.network_weight}
    arrays: Arrays = {"head": classifier.head._asdict()} if classifier.head else {}
    if network := classifier.network:
        stored["network"], arrays["network"] = _stored_network(network)
    return stored, arrays


def _stored_network(network: TrainedNetwork) -> tuple[Description, Arrays]:
    from flax.serialization import to_state_dict

    from saim2_jax.app.networks import probe

    stored: Description = {"name": network.method, "settings": network.settings}
    stored |= {"width": network.width, "scale": network.runner.scale}
    if isinstance(network.runner, PlainNetwork):
        stored["activation"] = network.runner.activation
    elif network.file:
        stored |= {"file": network.file, "probe": probe(network.runner, network.width).tolist()}
    return stored, to_state_dict(network.runner.params)


def _network(
    folder: str | Path, stored: Description, params: Arrays, file: str | Path | None
) -> TrainedNetwork:
    runner: Runner
    if "activation" in stored:
        runner = PlainNetwork(params, stored["activation"], stored["scale"])
    else:
        from saim2_jax.app.networks import restored

        runner = restored(folder, stored, params, file)
    return TrainedNetwork(
        stored["name"], stored["settings"], runner, stored["width"], stored.get("file")
    )


def _stored_featurizer(featurizer: Featurizer) -> tuple[Description, Arrays]:
    fields = _fields(featurizer)
    arrays: Arrays = {name: v for name, v in fields.items() if isinstance(v, np.ndarray)}
    fields = {name: value for name, value in fields.items() if name not in arrays}
    if "parts" in fields:
        fields["parts"], of_parts = zip(*map(_stored_featurizer, fields["parts"]), strict=True)
        arrays["parts"] = {str(number): part for number, part in enumerate(of_parts)}
    return {"kind": featurizer.name, "fields": fields}, arrays


def _featurizer(folder: str | Path, stored: Description, arrays: Arrays) -> Featurizer:
    if stored["kind"] not in FEATURIZERS:
        raise from_newer_version(folder, f"features of the kind {stored['kind']!r}")
    fields = {k: tuple(v) if isinstance(v, list) else v for k, v in stored["fields"].items()}
    fields |= arrays
    if "parts" in fields:
        parts = enumerate(stored["fields"]["parts"])
        fields["parts"] = tuple(_featurizer(folder, p, arrays["parts"][str(n)]) for n, p in parts)
    return FEATURIZERS[stored["kind"]](**fields)


def _stored_screen(screen: Screen) -> tuple[Description, Arrays]:
    stored: Description = {"languages": screen.languages and sorted(screen.languages)}
    if not (phrases := screen.phrases):
        return stored, {}
    arrays: Arrays = {"seeds": phrases.seeds, "weights": phrases.weights, "gamma": phrases.gamma}
    if phrases.encoder and phrases.facts:
        stored["encoder"], arrays["encoder"] = _stored_featurizer(phrases.encoder)
        arrays["facts"] = phrases.facts._asdict()
    return stored, arrays


def _screen(folder: str | Path, stored: Description, arrays: Arrays) -> Screen:
    languages = frozenset(stored["languages"]) if stored["languages"] else None
    if not arrays:
        return Screen(languages, None)
    encoder, facts = None, None
    if "encoder" in stored:
        encoder = cast(CentredEmbeddings, _featurizer(folder, stored["encoder"], arrays["encoder"]))
        facts = Head(**arrays["facts"])
    kernel = arrays["seeds"], arrays["weights"], float(arrays["gamma"])
    return Screen(languages, Phrases(encoder, *kernel, facts))


def _record(arrays: Arrays) -> TrainingRecord:
    estimate = None
    if stored := arrays.get("estimate"):
        ends = stored["shares"], stored["low"], stored["high"]
        estimate = Estimate(*ends, float(stored["level"]), int(stored["labels"]))
    return TrainingRecord(
        learnt=arrays["learnt"],
        target=arrays["target"],
        rows=int(arrays["rows"]),
        annotations=Annotations(**arrays["annotations"]),
        centroid=Centroid(**arrays["centroid"]) if "centroid" in arrays else None,
        estimate=estimate,
        margin=float(arrays["margin"]) if "margin" in arrays else None,
        confusion=arrays.get("confusion"),
        needs_labels=bool(arrays["needs_labels"]),
    )


def _stored_tuple(value: Any) -> Any:
    """Named tuples as dictionaries, without what is None."""
    if not isinstance(value, TrainingRecord | Annotations | Centroid | Estimate):
        return value
    return {name: _stored_tuple(item) for name, item in value._asdict().items() if item is not None}


def _fields(instance: Any) -> dict[str, Any]:
    """Those of a dataclass. `dataclasses.asdict` would copy them, and take their parts apart."""
    return {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance)}


def _without_numpy(value: Any) -> Any:
    """Without NumPy's scalars, which a grid search puts in settings and JSON does not take."""
    if hasattr(value, "items"):
        return {key: _without_numpy(item) for key, item in value.items()}
    return value.item() if isinstance(value, np.generic) else value
