"""Ask a source library for its own answers."""
