"""The data sets that `--dataset` names, and the tasks made from them."""
