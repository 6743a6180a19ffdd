"""Small problems and assertions that many tests share."""

import dataclasses
import html.parser
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import scipy.sparse
from scipy.special import softmax
from sklearn.preprocessing import normalize

import saim2_jax
from saim2_jax.methods.problem import Problem
from saim2_jax.methods.registry import METHODS, make_method
from saim2_jax.methods.solver import Solver

ROOT = Path(__file__).parent.parent
PACKAGE = Path(saim2_jax.__file__).parent  # Not under ROOT, if a wheel is being tested.
_FASTER_RATES = "pretrain_learning_rate", "pivot_learning_rate"


def toy_rows(rng, labels, classes, domain):
    """Bags of words. Each class has 4 words that the domains share, and 4 in each domain alone."""
    rates = np.full((len(labels), 64), 0.08)
    for row, label in enumerate(labels):
        rates[row, 4 * label : 4 * label + 4] = 0.45
        own = 4 * (classes * (1 + domain) + label)
        rates[row, own : own + 4] = 0.6
    rows = (rng.random(rates.shape) < rates).astype(np.float32)
    return scipy.sparse.csr_matrix(rows / np.maximum(np.linalg.norm(rows, axis=1)[:, None], 1))


def toy_problem(classes=3, rows=120):
    """A problem with a domain gap, and the target's labels for scoring."""
    rng = np.random.default_rng(0)
    labels = np.arange(rows) % classes
    source, target = toy_rows(rng, labels, classes, 0), toy_rows(rng, labels, classes, 1)
    return Problem(source, labels, target, tuple("abcde"[:classes]), "terms"), labels


def documents(shares, domain, rows=1200):
    """Each class favours 40 of 600 terms, and a domain changes every term's frequency."""
    rng = np.random.default_rng(domain)
    labels = rng.choice(len(shares), rows, p=shares)
    rates = np.where(np.arange(600) // 40 == labels[:, None], 0.08, 0.02)
    counts = rng.poisson(rates * rng.lognormal(0, 0.25, 600))
    return scipy.sparse.csr_matrix(normalize(counts), dtype="f4"), labels


def toy_token_problem(classes=3, rows=120):
    """`toy_problem`'s words as rows of token ids, in random order."""
    problem, target_labels = toy_problem(classes, rows)
    rng = np.random.default_rng(0)

    def as_ids(bags):
        ids = np.zeros((rows, 16), np.float32)
        for row, bag in zip(ids, bags, strict=True):
            words = rng.permutation(bag.indices)[: len(row)]
            row[: len(words)] = words + 1
        return ids

    source, target = as_ids(problem.source), as_ids(problem.target)
    return problem.replace(source=source, target=target, kind="token_ids"), target_labels


def quick_settings(name):
    """A method's defaults, with every stage and size cut down."""
    small = {"hidden_units": 8, "batch_size": 32, "pseudo_samples": 64, "tau": 0.6}
    small |= {"rounds": 2, "refinements": 1, "pivots": 12, "pivot_batch_size": 8, "window": 8}
    small |= {"lstm_units": 16, "word_units": 8, "vocabulary": 64, "max_length": 16}
    fields = [field.name for field in dataclasses.fields((METHODS | {Solver.name: Solver})[name])]
    steps = {field: 100 for field in fields if field.endswith("steps")}
    rates = {field: 0.03 for field in fields if field in _FASTER_RATES}
    if "lstm_units" in fields:
        rates |= {"learning_rate": 0.03, "word_dropout": 0.1}
    if name == "coral":  # Its own rate is too slow for so few steps.
        rates |= {"learning_rate": 0.01}
    if name == "dann":  # At faster rates its game blows a rounding error up into another result.
        rates |= {"learning_rate": 0.005, "discriminator_learning_rate": 0.003}
    return {key: value for key, value in small.items() if key in fields} | steps | rates


def quick_method(name, **settings):
    return make_method(name, **quick_settings(name) | settings)


def loss_of(stage):
    return lambda *arguments: sum(stage.terms(*arguments).values())


def quick_flags(name="saim2", **settings):
    settings = {"method": name} | quick_settings(name) | settings
    return [f"--{key}={value}" for key, value in settings.items()]


def python(*arguments, cwd=ROOT, **environment):
    """Runs this checkout's code in a new process."""
    environment = dict(os.environ) | {"PYTHONPATH": str(ROOT)} | environment
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


def assert_refused(outcome, *phrases):
    """The command failed, and its last line is one error that holds all the phrases."""
    status, _, stderr = outcome
    assert status == 2, stderr
    assert "Traceback" not in stderr
    assert stderr.count("Error: ") == 1
    last_line = stderr.splitlines()[-1]
    assert last_line.startswith("Error: ")
    for phrase in phrases:
        assert str(phrase) in last_line


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def population(rng, shares, skill, rows):
    """Labels, and the probabilities of a model that also leans far towards the first class."""
    labels = rng.choice(len(shares), rows, p=shares)
    logits = skill * np.eye(len(shares))[labels] + rng.normal(size=(rows, len(shares)))
    return labels, softmax(logits + np.eye(len(shares))[0], axis=1)
