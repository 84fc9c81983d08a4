"""Fuzz one parser with atheris: `python -m tests.fuzzing.atheris_run PARSER [libFuzzer flags]`."""

import importlib
import pkgutil
import sys
import tempfile
from pathlib import Path
from random import Random

import atheris

with atheris.instrument_imports(include=["treeport.importers", "treeport.ir"]):
    import treeport.importers

    for module in pkgutil.iter_modules(treeport.importers.__path__, "treeport.importers."):
        importlib.import_module(module.name)
    from tests.fuzzing.parsers import SEEDS, damage, load_and_use


def mutate(content, max_bytes, seed):
    rng = Random(seed)
    if rng.random() < 0.4:
        return atheris.Mutate(content, max_bytes)
    return damage(content, rng)[:max_bytes]


def main(parser, *flags):
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(SEEDS[parser]()):
            Path(corpus, str(number)).write_bytes(seed)
        # atheris leaks each array that a traced comparison returns: up to 4 GB in ten minutes.
        atheris.Setup(
            [sys.argv[0], corpus, "-timeout=20", "-rss_limit_mb=6000", *flags],
            lambda content: load_and_use(parser, content),
            custom_mutator=mutate,
        )
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
