"""`python -m saim2_jax`: the same as `saim2`."""

import sys

from saim2_jax.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
