"""The paper's three tables at a glance: each row's mean under both protocols."""

from collections.abc import Mapping

import numpy as np

from saim2_jax.experiments.paper import TWINS
from saim2_jax.experiments.published import PUBLISHED, published_mean
from saim2_jax.experiments.report.claims import IN_POOL, UNSEEN, as_defined
from saim2_jax.experiments.report.formats import Cell, Number, ResultTable
from saim2_jax.experiments.report.sheet import Sheet
from saim2_jax.experiments.report.tables import mean_of_tasks

_TABLES = {"table1": "1", "table2": "2", "table3": "3"}
_CAPTION = (
    "Mean accuracy in percent on the twelve Amazon tasks, ± std over 10 seeds. By default a method "
    "never sees the test texts, as the paper describes it. A co-author's code adapts to them too, "
    "without their labels, which is called transductive. In Table 2 that also makes the pool far "
    "less skewed, since the test set is balanced and larger. A published mean is shown only where "
    "the paper has all twelve tasks."
)


def summary_table(sheets: Mapping[str, Sheet]) -> ResultTable | None:
    """None unless one of Tables 1 to 3 was run just as the project defines it.

    Args:
        sheets: Each experiment's results, by its name.
    """
    defined = as_defined(sheets)
    rows: list[list[Cell]] = []
    for name, number in _TABLES.items():
        if name not in defined:
            continue
        for row in defined[name].rows:
            means = [_mean(defined.get(each), row["label"]) for each in (name, TWINS[name])]
            is_whole = set(defined[name].outline["tasks"]) <= set(
                PUBLISHED.get(row["published"], ())
            )
            published = Number(published_mean(row["published"]), None, ".2f") if is_whole else ""
            rows.append([f"Table {number}: {row['label']}", *means, published])
    header = ["", UNSEEN, IN_POOL, "Published"]
    return ResultTable("both_protocols", _CAPTION, header, rows) if rows else None


def _mean(sheet: Sheet | None, label: str) -> Number:
    if sheet is None or label not in (row["label"] for row in sheet.rows):
        return Number(np.nan)
    return mean_of_tasks(sheet.scores(label), ".2f")
