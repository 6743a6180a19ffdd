"""Estimators and saved models."""
