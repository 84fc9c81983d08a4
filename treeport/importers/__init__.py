"""Convert estimators and model files to a `Forest` or a `Program`."""
