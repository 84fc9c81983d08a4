"""Estimators and model files, as a `Model`."""
