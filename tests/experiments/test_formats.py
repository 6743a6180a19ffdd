import csv
import io
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from saim2_jax.experiments.report.formats import (
    Number,
    ResultTable,
    comma_separated,
    latex,
    markdown,
)
from saim2_jax.experiments.report.sheet import compare

TABLE = ResultTable(
    "t_1",
    "50% of τ",
    ["", "a|b", "Δ"],
    [
        ["=x_y & <z>", Number(81.26, 0.149), Number(-0.5, None, "+.2f")],
        ["w", Number(np.nan, 0), ""],
    ],
)


def test_each_format_of_one_table():
    assert markdown(TABLE).splitlines()[2:] == [
        r"|  | a\|b | Δ |",
        "| --- | ---: | ---: |",
        r"| =x_y \& \<z\> | 81.3 ± 0.1 | -0.50 |",
        "| w | missing |  |",
    ]
    assert comma_separated(TABLE) == ",a|b,a|b std,Δ\n'=x_y & <z>,81.26,0.149,-0.5\nw,missing,,\n"
    assert r"\caption{50\% of $\tau$}" in latex(TABLE)
    assert r"=x\_y \& \textless{}z\textgreater{} & 81.3 $\pm$ 0.1 & -0.50 \\" in latex(TABLE)


@given(st.text("ab \n\r\t|&\\{}%$#_^~[]=+-@\"',`*<", min_size=1))
def test_no_label_changes_a_tables_shape(label):
    table = ResultTable("t", "", ["", label], [[label, Number(1.0)]])
    lines = [re.sub(r"\\.", "", line) for line in markdown(table).splitlines()]
    assert [line.count("|") for line in lines] == [3, 3, 3]
    rows = list(csv.reader(io.StringIO(comma_separated(table), newline="")))
    assert [len(row) for row in rows] == [2, 2]
    assert rows[1][0].endswith(" ".join(label.split()))
    assert not rows[1][0].startswith(tuple("=+-@"))
    body = re.sub(r"\\.", "", latex(table).partition(r"\toprule")[2].partition(r"\bottomrule")[0])
    assert body.count("&") == 2 and body.count("{") == body.count("}")
    assert not set(body) & set("%$#_^~")


def test_a_full_width_sign_starts_no_formula_either():
    assert comma_separated(ResultTable("t", "", ["＝1+1"], [])) == "'＝1+1\n"


def test_the_paired_test_is_over_tasks():
    reference = np.arange(12.0)[:, None] * [1, 1]
    better = reference + np.arange(1, 13)[:, None] / 10 + [-5, 5]
    # Of the 2¹² ways to sign twelve differences, two are this one-sided.
    assert compare(better, reference) == pytest.approx((0.65, 2 / 4096, 12))
    assert compare(reference, reference).p == 1
    # Four tasks could give no less than 2 / 2⁴, so there the eight pairs of task and seed count.
    ahead = reference[:4] + 5 + np.arange(8).reshape(4, 2) / 10
    assert compare(ahead, reference[:4]).p == pytest.approx(2 / 256)
    better[3, 0] = np.nan
    assert np.isnan(compare(better, reference)[:2]).all()
