"""SAIM²: adapt a sentiment classifier to a new domain without its labels."""

__version__ = "0.1.0"
