"""Speed beside PyTorch, Keras, plain JAX, skada, POT and ott-jax. Run it on an idle machine.

    python -m benchmarks.speed

Each part joins the JSON file as it ends, and docs/measurements.md is then rewritten.
"""

import argparse
import json
from pathlib import Path

from benchmarks.pages import fill_in
from benchmarks.speed.contenders import CONTENDERS
from benchmarks.speed.parts import PARTS
from benchmarks.speed.tables import TABLES
from benchmarks.stopwatch import cache_kernels, describe, machine
from saim2_jax.io.files import atomic_file

RESULTS, PAGE = Path("benchmarks/results/speed.json"), Path("docs/measurements.md")
_PEERS = ("torch", "keras", "tensorflow", "tensorflow-cpu", "skada", "pot", "ott-jax")


def sections(stored: dict) -> dict[str, str]:
    tables = {name: TABLES[name](found) for name, found in stored["parts"].items()}
    return {"machine": describe(stored["machine"]), **tables}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=list(PARTS))
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS)
    parser.add_argument("--task", default="D2K")
    parser.add_argument("--torch_tasks", type=int, default=12, help="of the whole job's twelve")
    parser.add_argument(
        "--output", type=Path, default=RESULTS, help="another leaves the docs alone"
    )
    options = parser.parse_args()
    stored = {"machine": machine(_PEERS), "parts": {}}
    if options.output.exists():
        earlier = json.loads(options.output.read_text())
        # Figures from another machine, or from other versions, do not compare.
        stored = earlier if earlier["machine"] == stored["machine"] else stored
    cache_kernels()
    for name in options.parts:
        stored["parts"][name] = PARTS[name](options)
        with atomic_file(options.output) as file:
            file.write(f"{json.dumps(stored, indent=1)}\n".encode())
    print("\n\n".join(sections(stored).values()))
    if options.output == RESULTS and stored["parts"].keys() == PARTS.keys():
        PAGE.write_text(fill_in(PAGE.read_text("utf-8"), sections(stored)), "utf-8")


if __name__ == "__main__":
    main()
