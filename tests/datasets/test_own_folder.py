import gzip

import numpy as np
import pytest

from saim2_jax.datasets.catalogue import all_tasks, find_dataset
from saim2_jax.datasets.tasks import TaskSpec
from saim2_jax.errors import InputError
from saim2_jax.experiments.tasks import TaskLoader, load_task
from tests.support import quick_flags


def load(folder, task="novels:gadgets", **options):
    return load_task(TaskSpec(str(folder), task, **options))


def test_a_folder_gives_the_task_that_its_rows_give_as_a_known_data_set(own_domains):
    (own_domains / "README.md").write_text("Our reviews.")
    (own_domains / "prepare.py").write_text("print()")
    (own_domains / ".DS_Store").write_bytes(b"\0")
    own, known = load(own_domains), load("synthetic")
    assert (own.dataset, own.problem.classes, own.transductive) == ("shop", ("bad", "good"), False)
    assert own.problem.digest() == known.problem.digest()
    assert (own.test != known.test).nnz == 0
    np.testing.assert_array_equal(own.test_labels, known.test_labels)
    assert all_tasks(find_dataset(str(own_domains))) == ["novels:gadgets"]
    assert TaskLoader().checksums(TaskSpec(str(own_domains), "novels:gadgets")) == own.checksums


@pytest.mark.slow
def test_run_takes_it(saim2, own_domains, tmp_path):
    flags = "--dataset=shop", "--task=novels:gadgets", "--seeds=1", *quick_flags("source_only")
    assert saim2("run", *flags)[0] == 0
    assert (tmp_path / "runs/shop/novels-to-gadgets/source_only/result.json").exists()


def test_a_target_with_one_file_is_marked_transductive(own_domains):
    (own_domains / "gadgets" / "unlabelled.csv").unlink()
    task = load(own_domains, transductive=True)
    assert task.transductive and task.problem.target.shape == task.test.shape


def test_settings_name_the_columns_and_map_the_labels(tmp_path):
    rows = "".join(f"some title here,a good {n} thing,{n % 5 + 1}\n" for n in range(20))
    for domain in "ab":
        (tmp_path / f"{domain}.csv").write_text(f"headline,words,given\n{rows}")
    (tmp_path / "dataset.toml").write_text(
        'text_column = "words"\nlabel_column = "given"\nlabel_map = "1..2=9,3=drop,4..5=10"\n'
    )
    task = load(tmp_path, "a:b")
    assert task.problem.classes == ("9", "10")
    assert task.problem.labels.tolist() == [0, 0, 1, 1] * 4
    assert "dataset.toml" in task.checksums


def test_a_map_as_a_table_over_compressed_files_of_which_one_needs_none(tmp_path):
    for domain, labels in {"a": "15", "b": ["bad", "good"]}.items():
        rows = "".join(f"a {n} thing,{labels[n % 2]}\n" for n in range(20))
        (tmp_path / f"{domain}.csv.gz").write_bytes(gzip.compress(f"text,label\n{rows}".encode()))
    (tmp_path / "dataset.toml").write_text('[label_map]\n"1..2" = "bad"\n5 = "good"\n')
    for name in "a:b", "b:a":
        task = load(tmp_path, name)
        assert (task.problem.classes, task.test_labels.tolist()) == (("bad", "good"), [0, 1] * 10)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ('label_map = "1:bad"', "not OLD=NEW"),
        ("[label_map]\n4.5 = 'good'", '"OLD" = "NEW"'),
        ("text_column = ['a', 'b']", "one text"),
    ],
)
def test_wrong_settings_name_their_file(own_domains, settings, cause):
    (own_domains / "dataset.toml").write_text(settings)
    with pytest.raises(InputError, match=f"dataset.toml: .*{cause}"):
        load(own_domains)


def test_svmlight_files_are_features_already(tmp_path):
    for domain in "ab":
        (tmp_path / f"{domain}.svmlight").write_text("-1 3:0.5\n1 7:0.25\n" * 2)
    np.testing.assert_array_equal(load(tmp_path, "a:b").test.toarray()[:2], [[0.5, 0], [0, 0.25]])


@pytest.mark.parametrize(
    ("name", "content", "phrase"),
    [
        ("gadgets/test.csv", "text,label\nso so thing,meh\n", "line 2: the label 'meh' is not"),
        ("gadgets/test.tsv", "", "both the test file of gadgets"),
        ("gadgets/unlabelled.csv", "text\n", "has no"),
        ("a:b.csv", "", "colon"),
        ("dataset.toml", "text = 1", "sets 'text'"),
        ("dataset.toml", "text: 1", "not TOML"),
    ],
)
def test_a_faulty_file_is_named(own_domains, name, content, phrase):
    (own_domains / name).write_text(content)
    with pytest.raises(InputError, match=phrase):
        load(own_domains)


def test_other_domains_have_no_say_in_a_task(own_domains):
    (own_domains / "films.csv").write_text(
        "text,label\n" + "a so so film,meh\nfine film,good\n" * 2
    )
    (own_domains / "empty.csv").touch()
    assert load(own_domains).problem.classes == ("bad", "good")


def test_a_folder_of_test_rows_is_not_passed_over(own_domains):
    (own_domains / "gadgets" / "train").mkdir()
    with pytest.raises(InputError, match="train is a folder"):
        load(own_domains)


def test_a_source_without_test_rows_is_known_to_be_scored_on_its_training_rows(own_domains):
    for dataset, has_some in ((str(own_domains), False), ("synthetic", True)):
        task = load_task(TaskSpec(dataset, "novels:gadgets"), with_source_test=True)
        assert task.source_test_is_new == (task.validation.problem is task.problem) == has_some


def test_a_domain_without_training_rows_is_no_source(own_domains):
    with pytest.raises(InputError, match=r"has no train\.\*, so it cannot be the source"):
        load(own_domains, "gadgets:novels")
