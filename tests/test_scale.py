"""How memory grows, on inputs just large enough to tell. `benchmarks/scale.py` has the figures."""

import tracemalloc
from pathlib import Path

import jax
import numpy as np
import pytest
import scipy.sparse

from saim2_jax import SAIM2TextClassifier
from saim2_jax.core.sparse import SparseRows, to_dense
from saim2_jax.features import term_counts
from saim2_jax.features.contract import FeatureRequest
from saim2_jax.features.registry import fit_features
from saim2_jax.io import corpus
from saim2_jax.methods.problem import Problem
from saim2_jax.methods.registry import make_method
from saim2_jax.training import inference, placement
from tests.reviews import TARGET, write_csv
from tests.support import ROOT, toy_problem

MODEL = ROOT / "tests/stored_v1/model"


def peak_bytes(work):
    """Of Python's objects and NumPy's arrays."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_corpus_reaches_training_without_being_densified():
    words = np.random.default_rng(0).integers(10_000, size=(2, 4_000, 12))
    as_letters = str.maketrans("0123456789", "abcdefghij")  # A model keeps no long numbers.
    texts = [[" ".join(map(str, text)).translate(as_letters) for text in each] for each in words]

    def prepare():
        _, view = fit_features(FeatureRequest(), *texts)
        assert view.source.shape[1] > 9_000
        problem = Problem.of({"tfidf": view}, np.arange(4_000) % 2, ("a", "b"))
        make_method("saim2_plus").plan(problem)
        assert isinstance(placement.place_problem(problem).features, SparseRows)

    one_dense_domain = 4 * 4_000 * 9_000
    assert peak_bytes(prepare) < one_dense_domain / 5


@pytest.mark.parametrize("most_padding", [1, 7, 2**22])
def test_placed_domains_are_their_stack_with_bounded_padding(monkeypatch, most_padding):
    monkeypatch.setattr(placement, "_MOST_PADDING", most_padding)
    monkeypatch.setattr(placement, "_FEWEST_ENTRIES", 1)
    problem, _ = toy_problem()
    stacked = scipy.sparse.vstack([problem.source, problem.target])
    rows = placement.place_problem(problem.replace(target=problem.target.toarray())).features
    assert 0 < len(rows.values) - stacked.nnz <= min(most_padding, stacked.nnz)
    np.testing.assert_array_equal(jax.jit(to_dense)(rows), stacked.toarray())


@pytest.mark.slow
def test_predicts_memory_does_not_grow_with_the_rows(saim2, monkeypatch):
    monkeypatch.setattr(corpus, "CHUNK_ROWS", 500)

    def peak(rows):
        write_csv(Path("in.csv"), text=["a sturdy gadget " + "_" * 300] * rows)
        Path("out.csv").unlink(missing_ok=True)  # Or it is read, lest it be a labelled sample.
        outcomes = []
        flags = f"--model={MODEL}", "--input=in.csv", "--output=out.csv"
        used = peak_bytes(lambda: outcomes.append(saim2("predict", *flags)))
        assert f"Wrote {rows:,} rows" in outcomes[0][2]
        return used

    peak(10)  # Imports and compiles, which would hide the rows' share of the next peak.
    few, many = peak(10_000), peak(30_000)  # Both fill the reader's buffers.
    assert many - few < 10 * 20_000  # A row that is kept takes over 300 bytes.


def test_a_huge_document_changes_no_other_rows_batch(monkeypatch):
    model, sizes = SAIM2TextClassifier.load(MODEL), []

    def place_rows(matrix, _, fewest_entries):
        rows = placement.place_rows(matrix, "sparse", fewest_entries)
        sizes.append(sum(leaf.size for leaf in jax.tree.leaves(rows)))
        return rows

    monkeypatch.setattr(inference, "place_rows", place_rows)
    texts, huge = TARGET * 6, " ".join(TARGET * 100)[:1_000_000]
    method, params = make_method("source_only"), model.model_.baseline.network.runner.params
    plain, with_huge = (
        inference.predict(method, params, model.featurizer_.transform(each))[0]
        for each in (texts, [huge, *texts[1:]])
    )
    assert sizes and sizes[:2] == sizes[2:]
    np.testing.assert_array_equal(with_huge[1:], plain[1:])


def test_counting_takes_memory_for_one_long_text_at_a_time(monkeypatch):
    monkeypatch.setattr(term_counts, "_CHUNK_CHARACTERS", 10_000)
    counter, long = term_counts.TermCounter(["good", "good kettle"]), "good kettle " * 1_000
    one = peak_bytes(lambda: counter.count([long]))
    assert peak_bytes(lambda: counter.count([long] * 20)) < 1.5 * one
