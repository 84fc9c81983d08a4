"""Link several C exports into one program, and hold each entry point to the model's answers."""

import shutil
import subprocess
from dataclasses import dataclass

import numpy as np

from tests.support import unavailable
from treeport.exporters.c.export import export_c
from treeport.exporters.c.options import COptions
from treeport.ir import Rows
from treeport.roundtrip.probes import probe_rows
from treeport.runtimes.c.interface import Interface

WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror"]
SANITIZERS = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]


@dataclass(frozen=True)
class Toolchain:
    compiler: str
    flags: tuple[str, ...]
    emulator: tuple[str, ...] = ()

    def run(self, folder, sources, *flags):
        for tool in (self.compiler, *self.emulator[:1]):
            if shutil.which(tool) is None:
                unavailable(f"{tool} is not installed")
        language = ["-x", "c++", "-std=c++11"] if "++" in self.compiler else ["-std=c99"]
        build = [self.compiler, *language, *WARNINGS, *self.flags, *flags, *sources]
        for command in ([*build, "-o", "program", "-lm"], [*self.emulator, "./program"]):
            done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
            assert done.returncode == 0, done.stderr.decode()[:4000]
        return done.stdout


def toolchain(compiler, *flags, emulator=()):
    return Toolchain(compiler, flags, emulator)


def aarch64(*flags):
    return toolchain("aarch64-linux-gnu-gcc", "-static", *flags, emulator=("qemu-aarch64",))


# Buffers are exactly as long as each batch, so that a sanitizer sees any step outside them.
_DRIVER = r"""
#include <stdio.h>
#include <stdlib.h>
#define WRITE(type, count, call) { \
    type *out = (type *)malloc((count) * sizeof(type) + ((count) == 0)); \
    call; \
    fwrite(out, sizeof(type), count, stdout); \
    free(out); }
#define BATCH(m, M, size, labels) { \
    size_t n = size, r; \
    FILE *file = fopen(#m ".rows", "rb"); \
    m##_input_t *rows = (m##_input_t *)malloc(n * M##_N_FEATURES * sizeof *rows + !n); \
    if (fread(rows, M##_N_FEATURES * sizeof *rows, n, file) != n || fclose(file)) exit(1); \
    WRITE(double, n * M##_N_SCORES, m##_raw_batch(rows, n, out)) \
    WRITE(double, n * M##_N_OUTPUTS, m##_score_batch(rows, n, out)) \
    WRITE(double, n * M##_N_OUTPUTS, \
        for (r = 0; r < n; r++) m##_score(rows + r * M##_N_FEATURES, out + r * M##_N_OUTPUTS)) \
    labels \
    free(rows); }
#define LABELS(m, M) WRITE(int, n * M##_N_TARGETS, m##_classify_batch(rows, n, out))
"""


class Job:
    """One export, its probe rows, and the batch sizes around each of its boundaries."""

    def __init__(self, model, name, *, layout="vector", input_type="float64", kernel=None):
        self.model, self.name = model, name
        options = COptions(name=name, layout=layout, input_type=input_type, kernel=kernel)
        self.export = export_c(model, options)
        self.interface = Interface(self.export, model)
        probes = self.interface.admit(probe_rows(model, input_type).rows)
        block = self.export.settings.get("block_rows", 1)
        self.sizes = sorted({0, 1, 2, 7, 8, 9, block // 2, block - 1, block, block + 1})
        self.sizes.append(max(len(probes), 2 * block + 1))
        order = np.random.default_rng(0).permutation(len(probes))
        self.rows: Rows = probes.take(np.resize(order, max(self.sizes)))

    def write(self, folder):
        """Its part of the driver."""
        name, macro = self.name, self.name.upper()
        self.export.save(folder / f"{name}.c")
        self.interface.encode(self.rows).tofile(folder / f"{name}.rows")
        labels = f"LABELS({name}, {macro})" if self.model.is_classifier else ";"
        sizes = ", ".join(map(str, self.sizes))
        return (
            f'#include "{name}.h"\nstatic void run_{name}(void) {{\n'
            f"    const size_t sizes[] = {{{sizes}}};\n"
            f"    for (int k = 0; k < {len(self.sizes)}; k++)\n"
            f"        BATCH({name}, {macro}, sizes[k], {labels})\n}}\n"
        )

    def check(self, take):
        model = self.model
        scores = model.raw_scores(self.rows)
        outputs = model.linked(scores)
        for size in self.sizes:
            where = f"{self.name}, {size} rows"
            # Not a bit may differ before the link, whose exp is the C library's.
            raw = take(np.float64, size, model.score_count)
            np.testing.assert_array_equal(raw, scores[:size], err_msg=where)
            batch, single = (take(np.float64, size, model.output_count) for _ in range(2))
            np.testing.assert_array_equal(single, batch, err_msg=where)
            np.testing.assert_allclose(batch, outputs[:size], 1e-14, 1e-15, err_msg=where)
            if model.is_classifier:
                found = self.interface.answers(None, take(np.intc, size, len(model.targets)))
                for labels, expected in zip(found.labels, model.labels(scores), strict=True):
                    np.testing.assert_array_equal(labels, expected[:size], err_msg=where)


def check_together(jobs, chain, folder, *, one_file=True):
    """In `one_file`, the system's headers are read once, and static names must not clash."""
    sources = [f"{job.name}.c" for job in jobs]
    driver = _DRIVER + "".join(job.write(folder) for job in jobs)
    driver += "".join(f'#include "{source}"\n' for source in sources if one_file)
    calls = " ".join(f"run_{job.name}();" for job in jobs)
    (folder / "driver.c").write_text(f"{driver}int main(void) {{ {calls} return 0; }}\n")
    content = memoryview(chain.run(folder, ["driver.c", *([] if one_file else sources)]))

    def take(dtype, rows, columns):
        nonlocal content
        found = np.frombuffer(content, dtype, rows * columns)
        content = content[found.nbytes :]
        return found.reshape(rows, columns)

    for job in jobs:
        job.check(take)
    assert not content
