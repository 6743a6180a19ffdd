import numpy as np
import pytest

from saim2_jax.datasets import catalogue, tasks
from saim2_jax.datasets.dataset import Dataset, Split
from saim2_jax.datasets.locations import DataFiles
from saim2_jax.datasets.overlap import texts_without
from saim2_jax.datasets.synthetic import SYNTHETIC
from saim2_jax.errors import InputError
from saim2_jax.experiments.tasks import load_task
from tests.support import quick_method


def test_a_text_that_holds_a_test_review_is_dropped_however_it_is_spelt():
    banned = ['It "works" well,\nmost days', "Awful", "?"]
    texts = ["Title. it &quot;works&quot; well - most days!", "So awful.", "It works well", "Fine"]
    assert texts_without([*texts, "fine!"], banned) == ["It works well", "fine!"]


@pytest.fixture
def more(monkeypatch):
    """A data set with two texts in each domain, one of which holds a test review."""

    def read(locate, domain, role):
        tested = SYNTHETIC.read(locate, "gadgets", "test").documents[0]
        return Split([f"A title. {tested}", "sturdy and quiet"], None)

    monkeypatch.setitem(catalogue.DATASETS, "more", Dataset("more", SYNTHETIC.domains, read))
    return "more"


def splits(**options):
    spec = tasks.TaskSpec("synthetic", "novels:gadgets", **options)
    return tasks.load_splits(spec, DataFiles(SYNTHETIC, None))


def test_extra_text_joins_the_pool_without_the_test_rows(more):
    task = load_task(tasks.TaskSpec("synthetic", "novels:gadgets", extra_pool=more))
    assert task.problem.target.shape[0] == 601


def test_pblm_reads_the_sources_extra_text_and_keeps_its_pivots(more):
    method = quick_method("pblm", pivot_odds=1.0)
    plain, extended = (
        method.stages(load_task(spec, token_limits=method.token_limits()).problem)[0]
        for spec in (
            tasks.TaskSpec("synthetic", "novels:gadgets", extra_source=name)
            for name in (None, more)
        )
    )
    assert (extended.ids == 0).sum() == (plain.ids == 0).sum() + 1  # A 0 ends each text.
    np.testing.assert_array_equal(extended.kinds, plain.kinds)


def test_test_rows_that_move_to_the_pool_are_not_scored():
    whole, halved = splits(), splits(pool_from_test=0.5)
    moved = halved.pool.documents[whole.pool.size :]
    assert len(moved) == whole.test.size // 2 and halved.pool.labels is None
    assert sorted(moved + halved.test.documents) == sorted(whole.test.documents)
    np.testing.assert_array_equal(halved.test.labels, whole.test.labels[halved.test_rows])


def test_a_larger_pool_takes_in_a_smaller_one_and_is_scored_alike():
    small, large = (splits(pool_from_test=0.5, pool_rows=rows) for rows in (50, 700))
    assert (small.pool.size, large.pool.size) == (50, 700)
    assert set(small.pool.documents) < set(large.pool.documents)
    assert small.test.documents == large.test.documents


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"extra_pool": "hatn_amazon"}, "no domain 'gadgets'"),
        ({"extra_pool": "synthetic", "target_positive_share": 0.9}, "Give one of them"),
        ({"extra_source": "synthetic"}, "read words in order"),
        ({"pool_from_test": 1.0}, "a share below 1"),
        ({"pool_rows": 601}, "the pool has 600"),
        ({"pool_rows": 50, "target_label_count": 5}, "could drop"),
    ],
)
def test_an_extra_pool_that_cannot_be_used_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        load_task(tasks.TaskSpec("synthetic", "novels:gadgets", **options))


def test_word_counts_take_no_extra_pool(real_data):
    with pytest.raises(InputError, match="amazon5k holds word counts"):
        load_task(tasks.TaskSpec("amazon5k", "K2E", extra_pool="hatn_amazon"), real_data)
