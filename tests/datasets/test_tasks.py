import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from saim2_jax.datasets.catalogue import DATASETS, task_name
from saim2_jax.datasets.dataset import Split
from saim2_jax.datasets.locations import DataFiles
from saim2_jax.datasets.skew import skewed_rows
from saim2_jax.datasets.tasks import TaskSpec, load_splits
from saim2_jax.errors import InputError
from saim2_jax.experiments.tasks import load_task
from saim2_jax.features.contract import FeatureRequest
from saim2_jax.features.registry import fit_features
from saim2_jax.io.svmlight import read_svmlight


def test_a_task_has_one_name():
    amazon = DATASETS["amazon5k"]
    assert task_name(amazon, "k2e") == task_name(amazon, "kitchen:electronics") == "K2E"
    assert (
        task_name(amazon, "edb2k") == task_name(amazon, "dvd+books+electronics:kitchen") == "BDE2K"
    )
    assert task_name(DATASETS["amazon20"], "GPS+Bag:Baby") == "Bag+GPS:Baby"


@pytest.mark.parametrize("task", ["BB2K", "BK2K", "2K", "B2DK", "books+:kitchen", "books+toys:dvd"])
def test_a_domain_stands_once_in_a_task(task):
    with pytest.raises(InputError, match="Unknown task"):
        task_name(DATASETS["amazon5k"], task)


def test_several_sources_are_joined_and_numbered(own_domains):
    (own_domains / "films.csv").write_text("text,label\nfine film,Good\ndull film,BAD\n")
    task = load_task(TaskSpec(str(own_domains), "novels+films:gadgets"))
    assert task.name == "films+novels:gadgets"
    assert np.bincount(task.problem.domains).tolist() == [2, 600]
    assert task.problem.labels[:2].tolist() == [1, 0]
    assert {"films.csv", "novels.csv"} <= {name.rpartition("/")[2] for name in task.checksums}


def test_tfidf_is_sublinear_and_its_idf_ignores_the_test_rows():
    source, pool, test = (scipy.sparse.csr_matrix([row]) for row in ([1.0, 0], [1.0, 1], [3.0, 1]))
    expected = np.array([1 + np.log(3), 1 + np.log(3 / 2)])
    weighted = fit_features(FeatureRequest(), source, pool)[0].transform(test).toarray()[0]
    np.testing.assert_allclose(weighted, expected / np.linalg.norm(expected))


@given(st.integers(50, 300), st.integers(50, 300), st.floats(0.05, 0.95))
def test_skewing_drops_as_few_rows_as_the_share_allows(negatives, positives, share):
    labels = np.repeat([0, 1], [negatives, positives])
    rows = skewed_rows(Split(list(labels), labels), share, 2, "target")
    assert (np.diff(rows) > 0).all()
    assert labels[rows].sum() == pytest.approx(share * len(rows), abs=1)
    assert labels[rows].sum() == positives or (1 - labels[rows]).sum() == negatives


def test_skewing_the_pool_leaves_the_test_rows_alone():
    task = load_task(TaskSpec("synthetic", "novels:gadgets", target_positive_share=0.75))
    assert (task.problem.target.shape[0], task.test.shape[0]) == (400, 600)


@given(
    st.lists(st.dictionaries(st.integers(0, 8), st.integers(1, 99)), min_size=1, max_size=6),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_svmlight_round_trip(tmp_path_factory, rows, line_end, encoding):
    path = tmp_path_factory.mktemp("svmlight") / "rows"
    lines = [" ".join(["-1", *(f"{j}:{row[j]}" for j in sorted(row))]) for row in rows]
    path.write_bytes(line_end.join(lines).encode(encoding))
    features, labels = read_svmlight(path, width=9)
    assert features.toarray().tolist() == [[row.get(j, 0) for j in range(9)] for row in rows]
    assert labels.tolist() == [-1] * len(rows)


@pytest.mark.parametrize(
    ("dataset", "task", "sizes"),
    [
        ("amazon5k", "K2E", [2000, 2000, 5681]),
        ("sorted_data_acl", "B2K", [2000, 2000, 2000]),
        ("processed_acl", "D2E", [2000, 2000, 2000]),
        ("fdu_mtl", "sports_outdoors:MR", [1600, 2000, 400]),
        ("fdu_mtl", "dvd:imdb", [1600, 2000, 400]),
        ("amazon20", "Bag:Projector", [919, 919, 919]),
        ("amazon20_neutral", "Baby:Jewelry", [1000, 1000, 1000]),
        ("nusax", "english:javanese", [250, 250, 400]),
    ],
)
def test_real_data_has_its_documented_size(real_data, dataset, task, sizes):
    files = DataFiles(DATASETS[dataset], real_data)
    splits = load_splits(TaskSpec(dataset, task), files)
    assert [split.size for split in splits[:3]] == sizes
    assert splits.pool.labels is None
    assert files.warnings == []


def test_amazon20_has_its_documented_classes(real_data):
    two, three = (
        DataFiles(DATASETS[name], real_data).read("Projector", "test")
        for name in ("amazon20", "amazon20_neutral")
    )
    assert np.bincount(two.labels).tolist() == [186, 733]
    assert np.bincount(three.labels).tolist() == [186, 81, 733]


def test_processed_acl_does_not_leak_its_label_field(real_data):
    split = DataFiles(DATASETS["processed_acl"], real_data).read("books", "source")
    assert not any("#label#" in term for review in split.documents for term in review)


def test_the_nusax_pool_holds_no_translation_of_a_source_row(real_data):
    files = DataFiles(DATASETS["nusax"], real_data)
    source, pool = (files.read("english", role).documents for role in ("source", "pool"))
    assert not set(source) & set(pool)


def test_embeddings_of_counts_are_refused(real_data):
    with pytest.raises(InputError, match="sorted_data_acl"):
        load_task(TaskSpec("amazon5k", "K2E", features="some/model"), real_data)
