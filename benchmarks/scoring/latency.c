/* Call each peer's native function on one row at a time, every call on a different row. */
#include <math.h>
#include <stdint.h>
#include <string.h>

enum { MOST_FEATURES = 4096 };

void treeport_rows(void (*score)(const float *, double *), void *handle, const float *rows, int n,
                   int width, double *out, int outputs)
{
    for (int r = 0; r < n; r++) score(rows + r * width, out + r * outputs);
}

void lightgbm_rows(int (*predict)(void *, const void *, int64_t *, double *), void *handle,
                   const float *rows, int n, int width, double *out, int outputs)
{
    int64_t written;
    for (int r = 0; r < n; r++) predict(handle, rows + r * width, &written, out + r * outputs);
}

void lleaves_rows(void (*forest)(const double *, double *, int, int), void *handle,
                  const double *rows, int n, int width, double *out, int outputs)
{
    for (int r = 0; r < n; r++) forest(rows + r * width, out + r * outputs, 0, 1);
}

/* tl2cgen takes a row as unions, in which the integer -1 means missing, and adds to its result. */
#define TL2CGEN_ROWS(name, real)                                                                   \
    void name(void (*predict)(void *, int, real *), void *handle, const float *rows, int n,        \
              int width, double *out, int outputs)                                                 \
    {                                                                                              \
        union { int missing; real value; } entries[MOST_FEATURES];                                 \
        real result[64];                                                                           \
        for (int r = 0; r < n; r++) {                                                              \
            for (int k = 0; k < width; k++) {                                                      \
                entries[k].value = rows[r * width + k];                                            \
                if (isnan(entries[k].value)) entries[k].missing = -1;                              \
            }                                                                                      \
            memset(result, 0, outputs * sizeof *result);                                           \
            predict(entries, 0, result);                                                           \
            for (int k = 0; k < outputs; k++) out[r * outputs + k] = result[k];                    \
        }                                                                                          \
    }
TL2CGEN_ROWS(tl2cgen_float32_rows, float)
TL2CGEN_ROWS(tl2cgen_float64_rows, double)

/* Each multiplication waits for the last, and takes three cycles on x86 and on recent ARM. */
uint64_t multiplications(uint64_t x, int n)
{
    for (int k = 0; k < n; k++) x *= x;
    return x;
}
