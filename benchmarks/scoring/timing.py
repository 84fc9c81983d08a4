"""Time scorers in turns, so that a change in the machine's speed falls on all of them alike."""

import ctypes
import subprocess
import time
from pathlib import Path

import numpy as np

LATENCY_ROWS = 2_048


def interleaved(functions, rounds, clock=time.process_time):
    """Seconds for each function in each round, and what each returned."""
    results = {name: function() for name, function in functions.items()}  # Also the warm-up.
    seconds = {name: np.empty(rounds) for name in functions}
    for turn in range(rounds):
        for name, function in functions.items():
            start = clock()
            function()
            seconds[name][turn] = clock() - start
    return seconds, results


def ratio(slower, faster, digits=1):
    """The median over the rounds, and the range."""
    ratios = slower / faster
    return f"{np.median(ratios):.{digits}f} ({ratios.min():.{digits}f}-{ratios.max():.{digits}f})"


def ratio_of_least(slower, faster):
    """Of each one's best round, since other work on the host only adds time; then the median."""
    return f"{slower.min() / faster.min():.1f}, median {ratio(slower, faster)}"


def latency_loops(cache):
    path = cache / "latency.so"
    source = Path(__file__).with_name("latency.c")
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", path], check=True)
    return ctypes.CDLL(path)


def cycles_per_second(loops):
    """Measured, since a virtual machine hides its cycle counter."""
    count = 20_000_000
    seconds, _ = interleaved({"chain": lambda: loops.multiplications(3, count)}, 3)
    return 3 * count / seconds["chain"].min()


def row_by_row(loops, call, outputs):
    """A function that scores the first rows from C, one call for each."""
    rows = np.ascontiguousarray(call.rows[:LATENCY_ROWS])
    function = ctypes.cast(call.function, ctypes.c_void_p)

    def run():
        out = np.zeros((len(rows), outputs))
        source, sink = (array.ctypes.data_as(ctypes.c_void_p) for array in (rows, out))
        getattr(loops, call.loop)(function, call.handle, source, *rows.shape, sink, outputs)
        return out

    return run


def as_matrix(result):
    """Any peer's answers, with a row per input row."""
    if isinstance(result, list):
        result = [list(row.values()) for row in result]
    return np.asarray(result, dtype=np.float64).reshape(len(result), -1)


def largest_error(result, expected):
    """As a share of the largest output. Of two classes, some peers give only the second."""
    result = as_matrix(result)
    columns = min(result.shape[1], expected.shape[1])
    errors = result[:, -columns:] - expected[: len(result), -columns:]
    return np.abs(errors).max() / np.abs(expected).max()
