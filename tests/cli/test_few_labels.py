"""`fit` with target labels, `shares`, and what `evaluate` leaves out."""

import csv
import io
import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from saim2_jax import InputError, SAIM2TextClassifier
from saim2_jax.cli import new_model
from saim2_jax.cli.main import main
from tests.reviews import LABELS, SOURCE, TARGET, TARGET_LABELS, read_csv, write_csv
from tests.support import assert_refused, quick_flags

TRUTH = dict(zip(TARGET, TARGET_LABELS, strict=True))
# One shop has nearly all the unhappy customers.
SHOPS = [
    "north" if (label == "negative") != (row % 10 == 0) else "South"
    for row, label in enumerate(TARGET_LABELS)
]
DATES = [f"{1 + row % 28}/{1 + row % 2}/2024" for row in range(len(TARGET))]


def fit_flags(folder, model, *flags):
    files = f"--source={folder / 's.csv'}", f"--target={folder / 't.csv'}", f"--model={model}"
    return ["fit", *files, "--features=tfidf", *flags]


def label(path, count=None):
    rows = read_csv(path)[:count]
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    return write_csv(path, **columns | {"label": [TRUTH[text].upper() for text in columns["text"]]})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A model without target labels, the sample that it drew, and a model that learnt from that."""
    folder = tmp_path_factory.mktemp("labels")
    write_csv(folder / "s.csv", text=SOURCE, label=LABELS)
    write_csv(folder / "t.csv", text=[*TARGET, " "], shop=[*SHOPS, "west"], day=[*DATES, ""])
    sample = f"--sample_to_label={folder / 'sample.csv'}"
    assert main(fit_flags(folder, folder / "plain", sample, "--sample_size=60")) == 0
    labels = f"--target_labels={label(folder / 'sample.csv')}"
    assert main(fit_flags(folder, folder / "taught", labels)) == 0
    return folder


@pytest.fixture
def shares(saim2, folder):
    def shares(model, *flags):
        status, stdout, stderr = saim2(
            "shares", f"--model={folder / model}", f"--input={folder / 't.csv'}", *flags
        )
        assert status == 0, stderr
        return json.loads(stdout) if "--json" in flags else stdout

    return shares


def as_json(shares):
    return {name: share._asdict() for name, share in shares.shares.items()}


def test_fit_the_report_shares_and_python_give_one_figure(saim2, shares, folder):
    for name, flags in ("plain", []), ("taught", [f"--labels={folder / 'sample.csv'}"]):
        model = SAIM2TextClassifier.load(folder / name)
        expected = as_json(model.shares_)
        assert (
            shares(name, "--json")["shares"] == shares(name, "--json", *flags)["shares"] == expected
        )
        assert as_json(model.shares(["", *TARGET[::-1]])) == expected
        _, low, high = model.shares_.shares["negative"]
        assert low < 100 * np.mean(np.equal(TARGET_LABELS, "negative")) < high
        for page in (
            (folder / name / "report.html").read_text(),
            model.report(SOURCE, LABELS, TARGET),
        ):
            assert f"{low:.1f} to {high:.1f}" in page.partition("How accurate")[0]
            assert ("is unknown" in page) == (name == "plain")


def test_labels_are_learnt_and_give_an_accuracy_that_the_other_rows_bear_out(saim2, folder):
    model, sample = SAIM2TextClassifier.load(folder / "taught"), read_csv(folder / "sample.csv")
    texts = [row["text"] for row in sample]
    assert model.score(texts, [TRUTH[text] for text in texts]) > 0.95
    y_target = [TRUTH[text] if text in texts else None for text in TARGET]
    in_python = SAIM2TextClassifier(**model.get_params()).fit(SOURCE, LABELS, TARGET, y_target)
    assert in_python.findings_ == model.findings_

    write_csv(Path("all.csv"), text=TARGET + SOURCE, label=TARGET_LABELS + LABELS)
    evaluate = "evaluate", f"--model={folder / 'taught'}"
    result = json.loads(saim2(*evaluate, "--input=all.csv", "--json")[1])
    assert (result["rows"], result["left_out"]) == (140, 260)
    low, high = model.findings_["target_scores"]["accuracy_interval"]
    assert low < result["adapted"]["accuracy"] <= high
    assert "without 260 that it was trained on" in saim2(*evaluate, "--input=all.csv")[1]
    assert_refused(saim2(*evaluate, f"--input={folder / 'sample.csv'}"), "learnt from every one")


def test_the_next_sample_is_new_and_picked_rows_estimate_nothing(saim2, folder):
    flags = (
        f"--target_labels={folder / 'sample.csv'}",
        "--sample_to_label=next.csv",
        "--sample_size=30",
    )
    assert "cross-validated on 60 random labels" in saim2(*fit_flags(folder, "a", *flags))[1]
    texts = [row["text"] for row in read_csv(label(Path("next.csv")))]
    assert not set(texts) & {row["text"] for row in read_csv(folder / "sample.csv")}

    assert "is unknown" in saim2(*fit_flags(folder, "b", "--picked_labels=next.csv"))[1]
    picked, plain = (SAIM2TextClassifier.load(name) for name in ("b", folder / "plain"))
    assert (
        picked.findings_["picked_labels"] == 30
        and picked.shares_.rests_on == plain.shares_.rests_on
    )


@pytest.mark.parametrize("with_labels", [False, True])
def test_shares_by_a_column(shares, folder, with_labels):
    flags = ["--by=shop", *[f"--labels={folder / 'sample.csv'}"] * with_labels]
    found = shares("plain", "--json", *flags)
    assert (found["rows"], found["level"], list(found["groups"])) == (
        200,
        95 if with_labels else 90,
        ["north", "South"],
    )
    for shop, group in found["groups"].items():
        truth = 100 * np.mean(np.equal(TARGET_LABELS, "negative")[np.equal(SHOPS, shop)])
        assert group["negative"]["low"] < truth < group["negative"]["high"]
        assert group["negative"]["estimate"] == pytest.approx(truth, abs=8 if with_labels else 20)
    assert found["differences"]["north"]["negative"]["verdict"] == "higher"
    texts = {row["text"] for row in read_csv(folder / "sample.csv") if with_labels}
    y = [TRUTH[text] if text in texts else np.nan for text in TARGET]
    in_python = SAIM2TextClassifier.load(folder / "plain").shares(TARGET, y, by=SHOPS)
    assert {name: as_json(group) for name, group in in_python.groups.items()} == found["groups"]
    last = list(csv.DictReader(io.StringIO(shares("plain", "--csv", *flags))))[-1]
    assert float(last["high"]) == found["groups"]["South"]["positive"]["high"]
    assert float(last["difference_low"]) == found["differences"]["South"]["positive"]["low"]
    estimate = found["groups"]["South"]["negative"]["estimate"]
    assert re.search(rf"^South .* {estimate:.1f}% .* lower$", shares("plain", *flags), re.M)


def test_shares_by_date(saim2, shares, folder):
    assert list(shares("plain", "--json", "--by=day")["groups"]) == ["2024-01", "2024-02"]
    assert "2024-W05" in shares("plain", "--by=day", "--period=week")
    command = "shares", f"--model={folder / 'plain'}", f"--input={folder / 't.csv'}"
    assert_refused(saim2(*command, "--by=shop", "--period=day"), "in 'shop'", "is no date")
    assert_refused(saim2(*command, "--by=town"), "no column 'town'")
    assert_refused(saim2(*command, "--period=day"), "--by")


def test_a_label_of_no_class_is_refused_before_training(saim2, folder):
    write_csv(Path("odd.csv"), text=TARGET[:2], label=["positive", "meh"])
    assert_refused(
        saim2(*fit_flags(folder, "m", "--target_labels=odd.csv")), "odd.csv, line 3", "'meh'"
    )
    with pytest.raises(InputError, match=r"y_target\[1\] is 'meh'"):
        SAIM2TextClassifier().fit(SOURCE, LABELS, TARGET[:2], [None, "meh"])
    with pytest.raises(InputError, match="y_target has 1 values for 200 rows"):
        SAIM2TextClassifier().fit(SOURCE, LABELS, TARGET, ["positive"])


def test_labels_typed_during_a_fit_and_a_second_sheet_are_kept(saim2, folder, monkeypatch):
    flags = fit_flags(folder, "m", "--overwrite", "--sample_to_label=next.xlsx")
    assert saim2(*flags)[0] == saim2(*flags)[0] == 0
    untouched, save = Path("next.xlsx").read_bytes(), new_model.save_model

    def type_a_label(*arguments, **options):
        book = openpyxl.load_workbook("next.xlsx")
        book.active["B2"] = "positive"
        book.save("next.xlsx")
        save(*arguments, **options)

    monkeypatch.setattr(new_model, "save_model", type_a_label)
    assert "changed during the fit" in saim2(*flags)[2]
    assert openpyxl.load_workbook("next.xlsx").active["B2"].value == "positive"
    book = openpyxl.load_workbook(io.BytesIO(untouched))
    book.create_sheet("notes")["A1"] = "mine"
    book.save("next.xlsx")
    assert_refused(saim2(*flags), "may hold your labels")


@pytest.mark.slow
def test_a_model_that_was_not_adapted_is_not_compared_with_itself(saim2, folder):
    files = fit_flags(folder, "m")[:5]
    write_csv(Path("in.csv"), text=TARGET, label=TARGET_LABELS)
    assert saim2(*files, *quick_flags("lstm_cnn"), "--seeds=1")[0] == 0
    stdout = saim2("evaluate", "--model=m", "--input=in.csv")[1]
    assert "was not adapted" in stdout and "gain" not in stdout


def test_the_help_of_fit_leaves_the_research_settings_for_later(saim2):
    brief, full = (saim2("fit", flag)[1] for flag in ("--help", "--helpfull"))
    assert "--target_prior" in brief and "--rounds" not in brief and "--rounds" in full
    assert "--tau" not in full and "--tau" in saim2("fit", "--method=saim2_plus", "--help")[1]
    assert "repeat this option" not in full


def test_a_sample_that_lost_its_neutral_rows_gives_the_shares_of_its_labels_alone(
    saim2, shares, folder
):
    write_csv(Path("l.csv"), text=TARGET[:41], label=[*TARGET_LABELS[:40], "meh"])
    assert saim2(*fit_flags(folder, "m", "--target_labels=l.csv", "--label_map=meh=drop"))[0] == 0
    expected = as_json(SAIM2TextClassifier.load("m").shares_)
    assert expected["negative"]["estimate"] == 2.5 * TARGET_LABELS[:40].count("negative")
    found = shares("plain", "--json", "--labels=l.csv", "--label_map=meh=drop")["shares"]
    assert found["negative"] == pytest.approx(expected["negative"], abs=0.011)


def test_the_model_remembers_its_labels_for_groups_too_and_keeps_no_text(shares, folder):
    given = f"--labels={folder / 'sample.csv'}"
    found = shares("taught", "--json", "--by=shop")
    assert found == shares("taught", "--json", "--by=shop", given)
    assert sum(size["labelled_rows"] for size in found["group_sizes"].values()) == 60
    stored = b"".join(path.read_bytes() for path in (folder / "taught").iterdir())
    assert not [text for text in TARGET if len(text) > 40 and text.encode() in stored]


def test_two_columns_are_crossed_and_each_period_follows_its_own_series(shares):
    found = shares("plain", "--json", "--by=shop", "--by=day")
    assert list(found["groups"]) == [
        f"{shop} / 2024-0{month}" for shop in ("north", "South") for month in (1, 2)
    ]
    assert list(found["differences"]) == ["north / 2024-02", "South / 2024-02"]
    february, january = (found["groups"][f"north / 2024-0{n}"]["negative"] for n in (2, 1))
    assert found["differences"]["north / 2024-02"]["negative"]["points"] == pytest.approx(
        february["estimate"] - january["estimate"], abs=0.02
    )


def test_last_months_sample_teaches_and_does_not_measure(saim2, folder):
    write_csv(Path("old.csv"), text=SOURCE[:60], label=LABELS[:60])
    command = "shares", f"--model={folder / 'plain'}", f"--input={folder / 't.csv'}", "--json"
    _, stdout, stderr = saim2(*command, "--labels=old.csv")
    assert json.loads(stdout)["shares"] == json.loads(saim2(*command)[1])["shares"]
    assert "60 labelled rows were not drawn from these texts" in stderr
    assert "measure nothing" in saim2(*fit_flags(folder, "m", "--target_labels=old.csv"))[2]
    model = SAIM2TextClassifier.load("m")
    assert (model.shares_.rows, model.shares_.labelled_rows, model.shares_.level) == (200, 0, 90)


def test_rows_added_by_hand_do_not_measure_and_scattered_blanks_widen(shares, folder):
    def found(rows):
        write_csv(Path("l.csv"), **{name: [row[name] for row in rows] for name in rows[0]})
        whole = shares("plain", "--json", "--labels=l.csv")
        return whole["labelled_rows"], *whole["shares"]["negative"].values()

    rows = read_csv(folder / "sample.csv")
    others = TRUTH.keys() - {row["text"] for row in rows}
    added = [{"text": t, "label": "negative", "origin": ""} for t in others if TRUTH[t] < "p"]
    assert found(rows + added) == found(rows)
    blank = [row | {"label": ""} for row in rows]
    assert found(rows[:40] + blank[40:]) == found(rows[:40])
    (_, _, low, high), (count, _, wide_low, wide_high) = found(rows), found(blank[:20] + rows[20:])
    assert count == 40 and wide_low < low - 5 and high + 5 < wide_high


def test_a_sample_without_its_texts_is_refused(saim2, folder):
    rows = read_csv(folder / "sample.csv")
    write_csv(Path("l.csv"), **{name: [row[name] for row in rows] for name in ("label", "origin")})
    assert_refused(saim2(*fit_flags(folder, "m", "--target_labels=l.csv")), "column of texts")


def test_labels_still_measure_their_own_target_after_adapt(saim2, folder):
    old = SAIM2TextClassifier.load(folder / "taught")
    same, other = (old.adapt(texts).shares_ for texts in (TARGET, TARGET[:150] + SOURCE))
    assert (same.level, same.labelled_rows) == (95, 60)
    assert (other.level, other.labelled_rows) == (90, 0)  # The labels are no sample of these.


def test_what_fit_advises_works_as_typed(saim2, folder):
    def advised(stdout, start):
        lines = re.findall(rf"saim2 ({start} .*)", stdout)
        status, stdout, stderr = saim2(*shlex.split(lines[-1]))
        assert status == 0, stderr
        return stdout

    for name in "predictions.csv", "to_label.csv":
        Path(name).write_text("mine")
    stdout = saim2(*fit_flags(folder, "my model"))[1]
    advised(stdout, "predict")
    assert "200 texts" in advised(stdout, "shares")
    stdout = advised(stdout, "fit")
    label(Path("to_label_2.csv"), 30)
    assert "30 labelled rows" in advised(stdout, "fit")
    assert Path("predictions.csv").read_text() == Path("to_label.csv").read_text() == "mine"


def test_a_sample_that_cannot_be_written_leaves_the_old_model(saim2, folder):
    write_csv(Path("t.csv"), text=[*TARGET[:30], "long " * 9000])
    flags = "fit", "--target=t.csv", "--model=m", "--features=tfidf", "--overwrite"
    shutil.copytree(folder / "plain", "m")
    assert_refused(saim2(*flags, "--sample_to_label=x.xlsx"), "32,767")
    assert Path("m/arrays.npz").read_bytes() == (folder / "plain/arrays.npz").read_bytes()
    assert not Path("x.xlsx").exists()
