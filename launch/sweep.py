"""`python -m launch.sweep --experiment=paper`: the same as `saim2 sweep`."""

import sys

from saim2_jax.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["sweep", *sys.argv[1:]]))
