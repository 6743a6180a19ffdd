"""SAIM² here beside its peers, and beside the machine's limit. Needs the `peers` extra."""
