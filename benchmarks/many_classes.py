"""Whether τ and the mixture matter with 31 classes, on synthetic arrays.

    python -m benchmarks.many_classes

A class is a Gaussian in 256 dimensions, cut off at 0 as a ReLU network's features are.
In the target each class's mean has moved, and so have all.
"""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.pages import markdown
from saim2_jax.datasets.tasks import TaskSpec
from saim2_jax.experiments.run import Options, Run, execute
from saim2_jax.methods.registry import make_method

_SEEDS = range(5)
_ROWS: dict[str, tuple[str, dict]] = {
    "Logistic regression": ("logistic", {}),
    "Source only, 300 steps": ("source_only", {"steps": 300}),
    "Source only": ("source_only", {}),
    "Alignment only, with no mixture": ("alignment_only", {}),
    **{f"SAIM², τ = {tau:g}": ("saim2", {"tau": tau}) for tau in (0.0, 0.5, 0.9, 0.99)},
    "SAIM² without the pseudo-dataset's loss": ("saim2", {"without": "pseudo_loss"}),
}


def write_domains(folder: Path, classes: int = 31, rows: int = 3100, width: int = 256) -> None:
    rng = np.random.default_rng(0)
    means = rng.normal(1, 0.3, (classes, width))
    moved = means + rng.normal(0, 0.2, means.shape) + rng.normal(0, 0.5, width)
    for name, centres in {"source": means, "target/train": moved, "target/test": moved}.items():
        labels = rng.permutation(rows) % classes
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        X = np.maximum(0, centres[labels] + rng.normal(size=(rows, width)))
        np.savez(folder / name, X=X, y=labels)


def main() -> None:
    table = [["Accuracy", "Method", "Its control", "Classes short of samples"]]
    with tempfile.TemporaryDirectory() as scratch:
        write_domains(folder := Path(scratch, "gaussians"))
        for title, (method, settings) in _ROWS.items():
            run = Run(
                TaskSpec(str(folder), "source:target"), make_method(method, **settings), _SEEDS
            )
            result = execute(run, Path(scratch, "run"), Options(scorers=False))
            assert result is not None
            scores = (result[key] for key in ("accuracy", "control"))
            cells = ["{mean:.2f} ± {std:.2f}".format(**s) if s else "" for s in scores]
            short = {text.split("'")[1] for text in result["warnings"] if "tau" in text}
            table.append([title, *cells, str(len(short)) if method == "saim2" else ""])
    print(markdown(table))


if __name__ == "__main__":
    main()
