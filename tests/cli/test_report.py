import copy
import csv
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from saim2_jax.experiments.paper import EXPERIMENTS
from saim2_jax.experiments.report import figures
from saim2_jax.experiments.report.claims import claims_table
from saim2_jax.experiments.report.collection import read_bundle
from saim2_jax.experiments.report.page import ReportParts, render_page, sheets_of
from saim2_jax.experiments.scorers import SCORERS
from tests.support import ROOT, assert_refused, quick_flags

BUNDLE = ROOT / "benchmarks" / "results" / "paper.jsonl"


@pytest.fixture(scope="module")
def paper():
    return read_bundle(BUNDLE)


@pytest.mark.slow
def test_from_a_sweep_to_its_tables_figures_and_bundle(saim2):
    grid = "--dataset=synthetic", "--task=novels:gadgets", "--seeds=2", "--swd_weight=0,100"
    assert saim2("sweep", *grid, "--name=mine", "--analysis=geometry", *quick_flags())[0] == 0
    assert saim2("report", "--bundle=all.jsonl")[0] == 0
    report = Path("runs/sweep/report")
    assert "not real data" in (report / "README.md").read_text()
    assert (report / "mine.png").read_bytes().startswith(b"\x89PNG")
    assert (report / "mine.pdf").read_bytes().startswith(b"%PDF")

    results = [json.loads(path.read_text()) for path in Path("runs").rglob("result.json")]
    results.sort(key=lambda result: result["config"]["swd_weight"])
    with (report / "mine.csv").open() as file:
        written = [float(row["novels → gadgets"]) for row in csv.DictReader(file)]
    assert written == pytest.approx([result["accuracy"]["mean"] for result in results], abs=1e-3)
    before, after = results[1]["geometry"]["before"], results[1]["geometry"]["after"]
    accuracy = results[1]["accuracy"]["per_seed"]
    np.testing.assert_allclose(100 - 100 * np.array(after["target_error"]), accuracy)
    assert np.less(after["target_to_pseudo"], before["target_to_pseudo"]).all()

    assert saim2("report", "--workdir=all.jsonl", "--output=again", "--nofigures")[0] == 0
    for name in ("mine.tex", "mine_geometry.csv"):
        assert Path("again", name).read_text() == (report / name).read_text()


def test_each_method_of_a_grid_gets_a_row_at_its_own_blind_setting(saim2):
    grid = "--dataset=synthetic", "--task=novels:gadgets", "--seeds=1", "--swd_weight=0,100"
    flags = [flag for flag in quick_flags("alignment_only") if not flag.startswith("--method")]
    assert saim2("sweep", *grid, "--name=mine", "--method=saim2,alignment_only", *flags)[0] == 0
    accuracy = {}
    for path in Path("runs").rglob("result.json"):  # The scorer likes another weight for each.
        result = json.loads(path.read_text())
        row = result["method"], result["config"]["swd_weight"]
        accuracy[row] = result["accuracy"]["mean"]
        is_liked = row in [("saim2", 100), ("alignment_only", 0)]
        path.write_text(json.dumps(result | {"selection": {"held_out_accuracy": is_liked}}))
    status, stdout, _ = saim2("report", "--select=held_out_accuracy", "--nofigures")
    assert status == 0 and "Oracle" in stdout and "±" not in stdout

    table = Path("runs/sweep/report/mine_methods_by_held_out_accuracy")
    with table.with_suffix(".csv").open() as file:
        rows = {row[""]: row for row in csv.DictReader(file)}
    assert list(rows) == ["source_only", "saim2", "alignment_only"]
    for method, weight in ("saim2", 100), ("alignment_only", 0):
        found = [float(rows[method][name]) for name in ("novels → gadgets", "Oracle")]
        best = max(accuracy[method, 0], accuracy[method, 100])
        assert found == pytest.approx([accuracy[method, weight], best], abs=0.01)
    highest = max(float(row["novels → gadgets"]) for row in rows.values())
    bold = re.findall(r"\\textbf\{(.*?)\}", table.with_suffix(".tex").read_text())
    assert set(bold) == {f"{highest:.1f}"}


def test_each_scorer_chooses_its_row_of_a_grid_whatever_the_accuracies_are(saim2):
    grid = "--dataset=synthetic", "--task=novels:gadgets", "--seeds=2", "--swd_weight=0,100"
    assert saim2("sweep", *grid, "--name=mine", *quick_flags())[0] == 0
    paths = sorted(Path("runs").rglob("result.json"))
    for path in paths:  # The better row gets the higher value of every scorer.
        result = json.loads(path.read_text())
        weight = result["config"]["swd_weight"]
        path.write_text(json.dumps(result | {"selection": dict.fromkeys(SCORERS, weight)}))
    status, stdout, _ = saim2("report", "--select=entropy", "--nofigures")
    assert status == 0 and "swd_weight=0 " in stdout and "swd_weight=100" not in stdout

    def table(name):
        with Path(f"runs/sweep/report/{name}.csv").open() as file:
            return list(csv.DictReader(file))

    (chosen,), (worse, better) = table("mine_choices"), table("mine")
    for scorer, highest in (SCORERS | {"oracle": True}).items():
        row = better if highest else worse
        (found,) = (r for r in table("mine_selection") if r["Chosen by"] == scorer)
        assert (chosen[scorer], found["novels → gadgets"]) == (row[""], row["novels → gadgets"])
    assert float(better["Gain"]) > 3 and better["Control"] == worse["Control"]
    assert_refused(saim2("report", "--select=oracle"), "Unknown scorer", "entropy")
    paths[0].unlink()
    assert "missing" in saim2("report", "--select=entropy", "--nofigures")[1].splitlines()[2]
    old = ROOT / "tests/stored_v1/bundle.jsonl"
    assert_refused(saim2("report", f"--workdir={old}", "--select=bound"), "--retrain")


@pytest.mark.slow
def test_the_docs_are_what_the_committed_results_give(paper):
    page = (ROOT / "docs" / "results.md").read_text("utf-8")
    command = page.split("```sh\n")[1].partition("\n")[0]
    assert f"--workdir={BUNDLE.relative_to(ROOT).as_posix()}" in shlex.split(command)
    assert page == render_page(paper, "results", command, ReportParts(exports=False))
    assert {f"results/{path.name}" for path in (ROOT / "docs/results").iterdir()} == set(
        re.findall(r"\]\((results/.*?)\)", page)
    )


def test_the_committed_results_are_of_todays_experiments_and_settings(paper):
    assert not paper.missing
    # These settings are newer than some runs.
    unset = {"depth": 1, "activation": "sigmoid", "initial_gain": 1.0, "inherit_softmax": False}
    for experiment in EXPERIMENTS.values():
        sheet = sheets_of(paper)[experiment.name]
        assert (sheet.outline["title"], sheet.outline["note"]) == (
            experiment.title,
            experiment.note,
        )
        for row in (row for row in experiment.rows if row.method):
            for task, result in zip(experiment.tasks, sheet.results(row.label), strict=True):
                config = experiment.run(row, task).config()
                config = {
                    k: v for k, v in config.items() if k in result["config"] or v != unset.get(k)
                }
                config["transductive"] = result["transductive"]
                assert {name: result["config"].get(name) for name in config} == config


@pytest.mark.slow
def test_a_claim_follows_the_results_and_is_not_decided_on_part_of_them(paper):
    def verdict(collection):
        rows = claims_table(sheets_of(collection)).rows
        return {row[0]: (row[1], row[3]) for row in rows}["SAIM² beats source only"]

    changed = copy.deepcopy(paper)
    assert verdict(changed) == ("holds", "holds")
    for result in sheets_of(changed)["table1"].results("Source only"):
        result["scores"]["final"]["accuracy"]["per_seed"] = [99.0] * 10
    assert verdict(changed) == ("does not hold", "holds")
    name = sheets_of(changed)["table1"].rows[0]["runs"]["K2E"]
    changed.missing[name] = changed.results.pop(name)["task"]
    assert verdict(changed) == ("not decided", "holds")


def test_the_page_begins_with_both_protocols_and_folds_long_grids(paper):
    page = render_page(paper, "results", "", ReportParts(figures=False, exports=False))
    assert re.findall("^## (.*)", page, re.MULTILINE)[0] == "Summary"
    sheets = sheets_of(paper)
    means = (sheets[name].scores("DANN").mean() for name in ("table1", "table1_transductive"))
    assert re.search(r"Table 1: DANN \| {:.2f} ± \S+ \| {:.2f} ±".format(*means), page)
    assert all(
        result["transductive"] for result in sheets["table2_transductive"].results("SAIM², 90/10")
    )
    unfolded = re.sub("<details>.*?</details>", "", page, flags=re.DOTALL)
    last_of_the_grid = f"\n| {sheets['blind'].rows[-1]['label']} |"
    assert last_of_the_grid in page and last_of_the_grid not in unfolded


@pytest.mark.slow
def test_figures_are_drawn_from_a_partial_sweep(paper, tmp_path):
    kept = {name: result for name, result in paper.results.items() if result["task"] == "D2K"}
    partial = paper._replace(results=kept, missing=dict.fromkeys(paper.results.keys() - kept, "?"))
    for name in ("umap", "tau", "curves"):
        for picture in figures.pictures_of(sheets_of(partial)[name]):
            figures.save(picture, tmp_path)
    drawn = {path.stem for path in tmp_path.iterdir()}
    assert drawn == {"umap_1_D2K", "umap_2_D2K", "curves", "curves_loss"}


def test_bad_input_is_refused_and_no_other_page_is_overwritten(saim2):
    assert_refused(saim2("report"), "holds no sweep")
    lines = BUNDLE.read_bytes().splitlines(keepends=True)
    for content in (b"", b"[1]", b"".join(lines[:3]), b"".join(lines)[:-50]):
        Path("cut.jsonl").write_bytes(content)
        assert_refused(saim2("report", "--workdir=cut.jsonl"), "not a whole bundle")
    Path("new.jsonl").write_text('{"format_version": 99}')
    assert_refused(saim2("report", "--workdir=new.jsonl"), "newer")
    Path("README.md").write_text("Mine")
    assert_refused(saim2("report", f"--workdir={BUNDLE}", "--output=."), "not a page")
    assert_refused(saim2("report", f"--workdir={BUNDLE}", "--bundle=README.md"), "README.md")
    assert Path("README.md").read_text() == "Mine"


@pytest.mark.slow
def test_a_report_replaces_only_what_a_report_wrote(saim2):
    report = "report", f"--workdir={ROOT / 'tests/stored_v1/bundle.jsonl'}", "--output=out"
    Path("out").mkdir()
    for name in ("stored.csv", "stored.tex", "stored.png"):
        Path("out", name).write_text("Mine")
        assert_refused(saim2(*report), name, "not from this command")
        assert [path.read_text() for path in Path("out").iterdir()] == ["Mine"]
        Path("out", name).unlink()
    assert saim2(*report)[0] == saim2(*report)[0] == saim2(*report, "--page=other.md")[0] == 0
