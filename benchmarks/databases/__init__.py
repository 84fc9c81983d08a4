"""The parts of benchmarks/sql_scoring.py."""
