"""The flags that belong to one target. Each is named as its keyword in the Python API."""
