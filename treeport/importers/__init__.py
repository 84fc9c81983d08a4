"""Estimators and model files, as a `Forest`."""
