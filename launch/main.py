"""`python -m launch.main --task=K2E --seeds=10`: the same as `saim2 run`."""

import sys

from saim2_jax.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["run", *sys.argv[1:]]))
