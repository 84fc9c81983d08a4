"""Whole pipelines, for counting how many an exporter takes."""
