/* churn: 6 trees from LightGBM 4.7.0 LGBMClassifier, in treeport's "vector" layout.
 * The header lists the inputs and outputs, and shows how to call it.
 * Layout "vector", with the sliced kernel on blocks of 512 rows. The stack takes up to 29 KB for a batch, and 5 KB for one row.
 */
/* treeport-settings: { "target": "c", "name": "churn", "layout": "vector", "input_type": "float64", "features": [ "age", "plan", "region" ], "categories": { "plan": [ "O\u0027Neil", "basic", "\u8272\u6cfd" ], "region": [ "north", "south" ] }, "classes": [ [ "high", "low", "mid" ] ], "outputs": 3, "kernel": "sliced", "block_rows": 512, "stack_kb": 29, "estimated_cycles": 19 } */

#include "booster.h"

#include <math.h>
#include <string.h>

#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) || \
    (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__) || defined(_M_FP_FAST)
#error "Fast math changes this model's answers. Compile this file without -ffast-math and -Ofast."
#endif

#include <limits.h>
#if INT_MAX < 2147483647
#error "int is too narrow here for the vector layout. Export again with the compact or branches layout."
#endif
#if defined(__clang__) && __clang_major__ >= 13 && (defined(__x86_64__) || defined(__aarch64__))
#define CHURN_PRECISE /* Clang does not announce every flag that lets it reorder a sum. */
#pragma float_control(precise, on, push)
#endif

/* Plain C99 gives the same answers: define CHURN_PLAIN_C to see. */
#if !defined(CHURN_PLAIN_C) && (defined(__clang__) || (defined(__GNUC__) && __GNUC__ >= 8))
#define CHURN_UNROLL _Pragma("GCC unroll 16")
#define CHURN_INLINE static inline __attribute__((always_inline))
#define CHURN_APART static __attribute__((noinline))
#define CHURN_PREFETCH(address) __builtin_prefetch(address, 0, 2)
#else
#define CHURN_UNROLL
#define CHURN_INLINE static inline
#define CHURN_APART static
#define CHURN_PREFETCH(address) ((void)0)
#endif

/* A mask has a bit for each of a block's 512 rows: row r is bit r / 64 of byte r % 64.
 * It is made of words, each as wide as the machine's vectors. */
#if defined(CHURN_PLAIN_C) || !defined(__GNUC__)
typedef uint64_t churn_word;
#elif defined(__AVX512F__)
typedef uint64_t churn_word __attribute__((vector_size(64)));
#elif defined(__AVX2__)
typedef uint64_t churn_word __attribute__((vector_size(32)));
#elif defined(__SSE2__) || defined(__ARM_NEON)
typedef uint64_t churn_word __attribute__((vector_size(16)));
#else
typedef uint64_t churn_word;
#endif
#define CHURN_WORDS (64 / sizeof(churn_word))
#define CHURN_EACH_WORD CHURN_UNROLL for (size_t w = 0; w < CHURN_WORDS; w++)
typedef churn_word churn_mask[CHURN_WORDS];

/* Turn eight masks into a byte per row, whose bit k comes from mask k; or turn them back. */
static void churn_transpose(churn_mask *masks)
{
    static const uint64_t even[3] = { 0x5555555555555555u, 0x3333333333333333u, 0x0F0F0F0F0F0F0F0Fu };
    for (size_t w = 0; w < CHURN_WORDS; w++) {
        churn_word x[8];
        CHURN_UNROLL for (int k = 0; k < 8; k++) x[k] = masks[k][w];
        CHURN_UNROLL for (int round = 0; round < 3; round++) {
            const int step = 1 << round;
            CHURN_UNROLL for (int pair = 0; pair < 4; pair++) {
                const int k = pair + (pair & -step);
                const churn_word swapped = ((x[k] >> step) ^ x[k + step]) & even[round];
                x[k + step] ^= swapped;
                x[k] ^= swapped << step;
            }
        }
        CHURN_UNROLL for (int k = 0; k < 8; k++) masks[k][w] = x[k];
    }
}

/* The mask that starts `offset` eight-byte units into `masks`. */
CHURN_INLINE churn_word *churn_at(churn_mask *masks, size_t offset)
{
    return (churn_word *)(void *)((char *)masks + 8 * offset);
}

typedef uint64_t churn_trees_key_t;

/* The numeric columns that splits test. */
static const uint8_t churn_trees_columns[] = {
    0
};

/* The k-th of those columns as the splits compare it, and NaN if it is missing. */
CHURN_INLINE double churn_trees_number(const double *row, size_t k)
{
    const double input = row[churn_trees_columns[k]];
    double x = (double)input;
    return x;
}

/* Keys sort as numbers do, from 0 for minus infinity. Missing values come above plus infinity. */
CHURN_INLINE churn_trees_key_t churn_trees_key(double x)
{
    churn_trees_key_t key;
    memcpy(&key, &x, sizeof key);
    key ^= (0u - (key >> 63)) | (churn_trees_key_t)1 << 63;
    return key - (((churn_trees_key_t)1 << 52) - 1);
}

/* plan: its code, or 3 if unseen, or 4 if missing. */
static int32_t churn_trees_code_1(double x)
{
    if (x >= 0.0 && x < 3.0 && x <= (double)(int32_t)x) return (int32_t)x;
    return isnan(x) ? 4 : 3;
}

static const uint8_t churn_trees_groups_1[] = {
    2, 0, 0, 0, 1
};

/* 0 if no split lists the value, 1 if it is missing, and from 2 on, the listed codes. */
CHURN_INLINE uint32_t churn_trees_group_1(const double *row)
{
    const uint32_t code = (uint32_t)churn_trees_code_1(row[1]);
    return churn_trees_groups_1[code];
}

/* region: its code, or 2 if unseen, or 3 if missing. */
static int32_t churn_trees_code_2(double x)
{
    if (x >= 0.0 && x < 2.0 && x <= (double)(int32_t)x) return (int32_t)x;
    return isnan(x) ? 3 : 2;
}

static const uint8_t churn_trees_groups_2[] = {
    0, 2, 0, 1
};

/* 0 if no split lists the value, 1 if it is missing, and from 2 on, the listed codes. */
CHURN_INLINE uint32_t churn_trees_group_2(const double *row)
{
    const uint32_t code = (uint32_t)churn_trees_code_2(row[2]);
    return churn_trees_groups_2[code];
}

static const double churn_trees_base_scores[] = {
    0.0, 0.0, 0.0
};

/* Trees in turn that add to the same scores: the first tree, how many, and the first score. */
static const uint8_t churn_trees_runs[][3] = {
    {0, 2, 0}, {2, 2, 1}, {4, 2, 2}
};

/* What each leaf adds. */
static const double churn_trees_values[] = {
    -1.241063138967811, -1.1289207145081501, -0.9435424210136083, -0.08227874795296808,
    0.025881598583880866, 0.17589154456842818, -1.2177119856409633, -1.119627694453224,
    -1.465442001911367, 0.13540642446747606, 0.20917087813599636, -0.07626902041107582,
    -0.92528753193409, -0.7188477853093315, -0.8995438216910471, -0.0584976639941336,
    0.09663196761328956, -0.11038809780568722
};

static const uint8_t churn_trees_first_leaves[] = {
    0, 3, 6, 9, 12, 15, 18
};

CHURN_INLINE void churn_trees_add(double *sums, const double *values, const double *row)
{
    (void)row;
    *sums += *values;
}

/* A row's 5 lanes: a zero; two keys per numeric column, in which a missing value is the
 * lowest and the highest; and the group of each categorical column. */
static void churn_trees_read(const double *row, churn_trees_key_t *lanes)
{
    lanes[0] = 0;
    for (size_t k = 0; k < 1; k++) {
        const churn_trees_key_t key = churn_trees_key(churn_trees_number(row, k));
        lanes[2 * k + 1] = key & (0u - (churn_trees_key_t)(key <= 18437736874454810625u));
        lanes[2 * k + 2] = key;
    }
    lanes[3] = churn_trees_group_1(row);
    lanes[4] = churn_trees_group_2(row);
}

/* 0 and 1; then for each set of categories, a bit per group. */
static const uint32_t churn_trees_set_bits[] = {
    18
};

CHURN_INLINE size_t churn_trees_goes_right(const churn_trees_key_t *lanes, size_t lane, churn_trees_key_t operand)
{
    const churn_trees_key_t key = lanes[lane], is_set = 0u - (churn_trees_key_t)(lane >= 3);
    const churn_trees_key_t bit = ((operand + key) & is_set) | ((key > operand) & ~is_set);
    return churn_trees_set_bits[bit >> 5] >> (bit & 31) & 1;
}

/* A split jumps ahead to its left child, or one further. A leaf tests the zero lane and jumps
 * nowhere, so steps past it are harmless; its operand is its place among the values. */
static const struct { churn_trees_key_t operand; uint16_t lane, jump; } churn_trees_nodes[] = {
    {13853459481884622850u, 1, 1}, {2, 3, 2}, {2, 0, 0},
    {0, 0, 0}, {1, 0, 0}, {13853459481884622850u, 1, 1},
    {2, 3, 2}, {5, 0, 0}, {3, 0, 0},
    {4, 0, 0}, {13849624385326940162u, 2, 1}, {2, 4, 2},
    {8, 0, 0}, {6, 0, 0}, {7, 0, 0},
    {13849624385326940162u, 2, 1}, {2, 4, 2}, {11, 0, 0},
    {9, 0, 0}, {10, 0, 0}, {13849624385326940162u, 2, 1},
    {12, 0, 0}, {13853318744396267522u, 2, 1}, {13, 0, 0},
    {14, 0, 0}, {13853459481884622850u, 1, 1}, {13849624385326940162u, 1, 2},
    {17, 0, 0}, {15, 0, 0}, {16, 0, 0}
};

static const uint8_t churn_trees_roots[] = {
    0, 5, 10, 15, 20, 25, 30
};

CHURN_INLINE size_t churn_trees_step(const churn_trees_key_t *lanes, size_t node)
{
    return node + churn_trees_nodes[node].jump + churn_trees_goes_right(lanes, churn_trees_nodes[node].lane, churn_trees_nodes[node].operand);
}

/* Take one row down n trees, eight at a time, so that the waits for their nodes overlap. */
static void churn_trees_descend_trees(const churn_trees_key_t *lanes, uint32_t *at, size_t n)
{
    for (size_t first = 0; first < n; first += 8) {
        size_t node[8];
        CHURN_UNROLL for (size_t k = 0; k < 8; k++) node[k] = at[first + k];
        for (int step = 0; step < 2; step++) {
            CHURN_UNROLL for (size_t k = 0; k < 8; k++) node[k] = churn_trees_step(lanes, node[k]);
        }
        CHURN_UNROLL for (size_t k = 0; k < 8; k++) at[first + k] = (uint32_t)node[k];
    }
}

CHURN_APART void churn_trees_row(const double *row, double *scores)
{
    churn_trees_key_t lanes[5];
    churn_trees_read(row, lanes);
    memcpy(scores, churn_trees_base_scores, sizeof churn_trees_base_scores);
    for (size_t run = 0; run < 3; run++) {
        const size_t first = churn_trees_runs[run][0], count = churn_trees_runs[run][1];
        uint32_t at[16];
        double sums[1];
        for (size_t t = 0; t < count; t++) at[t] = churn_trees_roots[first + t];
        memset(at + count, 0, 8 * sizeof *at);
        churn_trees_descend_trees(lanes, at, count);
        memcpy(sums, scores + churn_trees_runs[run][2], sizeof sums);
        for (size_t t = 0; t < count; t++) {
            churn_trees_add(sums, churn_trees_values + (size_t)churn_trees_nodes[at[t]].operand * 1, row);
        }
        memcpy(scores + churn_trees_runs[run][2], sums, sizeof sums);
    }
}

/* Each numeric column's thresholds, ascending. A value's rank is the number of them below it. */
static const double churn_trees_cuts[] = {
    39.50000000000001, 67.50000000000001, 69.50000000000001, (double)INFINITY, (double)INFINITY,
    (double)INFINITY, (double)INFINITY
};

/* For each column: its first cut, the place of its bucket 0, and the steps of a search.
 * A column with few cuts has minus their number in place of the steps. */
static const int32_t churn_trees_searches[][3] = {
    {0, 0, -7}
};

/* With few cuts it is quicker to try them all, which compilers do for a vector of rows at a time. */
CHURN_INLINE void churn_trees_count(const double *x, size_t column, size_t count, unsigned char *ranks)
{
    double cuts[7];
    memcpy(cuts, churn_trees_cuts + churn_trees_searches[column][0], count * sizeof *cuts);
    for (size_t r = 0; r < 512; r++) {
        churn_trees_key_t rank = (churn_trees_key_t)count;
        CHURN_UNROLL for (size_t k = 0; k < count; k++) rank -= x[r] <= cuts[k];
        ranks[r] = (unsigned char)rank;
    }
}

/* Write a byte for each row. Each case has a constant count, so that its inner loop unrolls. */
CHURN_INLINE void churn_trees_rank(const double *rows, size_t n, size_t column, unsigned char *ranks)
{
    const int32_t steps = churn_trees_searches[column][2];
    if (steps < 0) {
        double x[512];
        CHURN_UNROLL for (size_t r = 0; r < n; r++) x[r] = churn_trees_number(rows + r * 3, column);
        for (size_t r = n; r < 512; r++) x[r] = 0;
        if (steps == -7) churn_trees_count(x, column, 7, ranks);
    }
}

/* A rank is read as two digits. A digit's ladder has a mask for each of its values: the rows whose
 * digit is at least that. For each numeric column: the bits of a rank; the highest rank that is not
 * missing; and where the ladders start: low digit, high digit, high digit without missing values. */
static const uint8_t churn_trees_ladders[][5] = {
    {3, 3, 2, 5, 10}
};

static void churn_trees_ladder(churn_mask *ladder, churn_mask *digit, size_t bits)
{
    memset(ladder[0], 0xFF, sizeof *ladder);
    memset(ladder[(size_t)1 << bits], 0, sizeof *ladder);
    for (size_t bit = 0; bit < bits; bit++) {
        for (size_t k = 0, half = (size_t)1 << bit; k < half; k++) {
            CHURN_EACH_WORD {
                const churn_word lower = ladder[k][w], is_set = digit[bit][w];
                ladder[k + half][w] = is_set & lower;
                ladder[k][w] = is_set | lower;
            }
        }
    }
}

static void churn_trees_mark_numbers(const double *rows, size_t n, size_t column, churn_mask *masks)
{
    const size_t bits = churn_trees_ladders[column][0], last = churn_trees_ladders[column][1], low_bits = bits / 2;
    churn_mask *const low = masks + churn_trees_ladders[column][2], *const high = masks + churn_trees_ladders[column][3];
    churn_mask *const present = masks + churn_trees_ladders[column][4];
    churn_mask digits[8];
    memset(digits, 0, sizeof digits);
    churn_trees_rank(rows, n, column, (unsigned char *)digits);
    churn_transpose(digits);
    churn_trees_ladder(low, digits, low_bits);
    churn_trees_ladder(high, digits + low_bits, bits - low_bits);
    if (present != masks) {
        const size_t h = last >> low_bits, l = last - (h << low_bits);
        churn_mask is_present;
        CHURN_EACH_WORD is_present[w] = ~(high[h][w] & (high[h + 1][w] | low[l + 1][w]));
        for (size_t k = 0; k <= h + 1; k++) {
            CHURN_EACH_WORD present[k][w] = high[k][w] & is_present[w];
        }
    }
}

/* Fill the masks that splits read: all rows, no rows, the ladders, and each group of categories. */
static void churn_trees_mark(const double *rows, size_t n, churn_mask *masks)
{
    memset(masks[0], 0xFF, sizeof *masks);
    memset(masks[1], 0, sizeof *masks);
    for (size_t column = 0; column < 1; column++) churn_trees_mark_numbers(rows, n, column, masks);
    memset(masks + 15, 0, 3 * sizeof *masks);
    for (size_t r = 0; r < n; r++) {
        unsigned char *const group = (unsigned char *)masks[15 + churn_trees_group_1(rows + r * 3)];
        group[r % 64] |= (unsigned char)(1u << r / 64);
    }
    memset(masks + 18, 0, 3 * sizeof *masks);
    for (size_t r = 0; r < n; r++) {
        unsigned char *const group = (unsigned char *)masks[18 + churn_trees_group_2(rows + r * 3)];
        group[r % 64] |= (unsigned char)(1u << r / 64);
    }
}

/* Each split: its masks in a high and a low ladder, the mask of its own rows, which its left
 * child inherits, and the mask of its right child's. They end as the masks of the leaves. */
static const uint16_t churn_trees_splits[][4] = {
    {88, 24, 168, 184}, {0, 136, 168, 176}, {88, 24, 168, 184}, {0, 136, 168, 176},
    {40, 24, 168, 184}, {0, 160, 168, 176}, {40, 24, 168, 184}, {0, 160, 168, 176},
    {40, 24, 168, 176}, {40, 32, 176, 184}, {88, 24, 168, 184}, {80, 24, 168, 176}
};

static const uint8_t churn_trees_first_splits[] = {
    0, 2, 4, 6, 8, 10, 12
};

/* Write bit k of the leaf that each row reaches in `tree` to mask k of `bits`. */
static void churn_trees_route(churn_mask *masks, size_t tree, churn_mask *bits)
{
    churn_mask *const leaves = masks + 21;
    const size_t first = churn_trees_first_splits[tree], end = churn_trees_first_splits[tree + 1];
    size_t count = end - first + 1;
    memset(leaves[0], 0xFF, sizeof *leaves);
    for (size_t s = first; s < end; s++) {
        const churn_word *const high = churn_at(masks, churn_trees_splits[s][0]), *const low = churn_at(masks, churn_trees_splits[s][1]);
        churn_word *const own = churn_at(masks, churn_trees_splits[s][2]), *const right = churn_at(masks, churn_trees_splits[s][3]);
        CHURN_EACH_WORD {
            const churn_word here = own[w], above = high[w] & (high[w + CHURN_WORDS] | low[w]);
            right[w] = here & above;
            own[w] = here & ~above;
        }
    }
    /* Each eight masks give three bits, and then count as one mask towards the next three. */
    CHURN_UNROLL for (size_t bit = 0; bit < 3; bit += 3) {
        const churn_word none = masks[1][0];
        churn_mask ones, twos, fours;
        CHURN_UNROLL for (size_t k = 0; k < 7; k++) {
            CHURN_EACH_WORD leaves[count + k][w] = none;
        }
        CHURN_EACH_WORD ones[w] = twos[w] = fours[w] = none;
        count = (count + 7) / 8;
        for (size_t k = 0; k < count; k++) {
            churn_mask *const m = leaves + 8 * k;
            CHURN_EACH_WORD {
                const churn_word second = m[2][w] | m[3][w], fourth = m[6][w] | m[7][w];
                const churn_word upper = m[4][w] | m[5][w] | fourth;
                ones[w] |= m[1][w] | m[3][w] | m[5][w] | m[7][w];
                twos[w] |= second | fourth;
                fours[w] |= upper;
                leaves[k][w] = m[0][w] | m[1][w] | second | upper;
            }
        }
        CHURN_EACH_WORD {
            bits[bit][w] = ones[w];
            if (bit + 1 < 2) bits[bit + 1][w] = twos[w];
            if (bit + 2 < 2) bits[bit + 2][w] = fours[w];
        }
    }
}

/* Add the leaves of `count` trees from `tree` on. `reached` has each one's leaf for every row. */
CHURN_INLINE void churn_trees_sweep(const unsigned char *reached, size_t tree, size_t count,
    const double *rows, size_t n, double *scores)
{
    const double *values[8];
    CHURN_UNROLL for (size_t t = 0; t < count; t++) values[t] = churn_trees_values + (size_t)churn_trees_first_leaves[tree + t] * 1;
    for (size_t r = 0; r < n; r++) {
        double sums[1];
        memcpy(sums, scores + r * 3, sizeof sums);
        CHURN_UNROLL for (size_t t = 0; t < count; t++) {
            const size_t leaf = reached[t * 512 + r];
            churn_trees_add(sums, values[t] + leaf * 1, rows + r * 3);
        }
        memcpy(scores + r * 3, sums, sizeof sums);
    }
}

CHURN_APART void churn_trees_block(const double *rows, size_t n, double *scores)
{
    churn_mask masks[32], reached[8 * 8];
    if (n < 24) {
        for (size_t r = 0; r < n; r++) churn_trees_row(rows + r * 3, scores + r * 3);
        return;
    }
    churn_trees_mark(rows, n, masks);
    for (size_t r = 0; r < n; r++) memcpy(scores + r * 3, churn_trees_base_scores, sizeof churn_trees_base_scores);
    for (size_t run = 0; run < 3; run++) {
        double *const sums = scores + churn_trees_runs[run][2];
        const size_t end = (size_t)churn_trees_runs[run][0] + churn_trees_runs[run][1];
        for (size_t tree = churn_trees_runs[run][0], count; tree < end; tree += count) {
            count = 1;
            for (size_t t = 0; t < count; t++) {
                churn_mask *const bits = reached + t * 8;
                churn_trees_route(masks, tree + t, bits);
                CHURN_UNROLL for (size_t k = 2; k < 8; k++) {
                    CHURN_EACH_WORD bits[k][w] = masks[1][w];
                }
                churn_transpose(bits);
            }
            /* With a constant count, the compiler keeps a row's sums in registers. */
            if (count == 1) churn_trees_sweep((const unsigned char *)reached, tree, 1, rows, n, sums);
        }
    }
}

static void churn_raw_row(const churn_input_t *rows, double *scores)
{
    churn_trees_row(rows, scores);
}

static void churn_raw_block(const churn_input_t *rows, size_t n, double *scores)
{
    churn_trees_block(rows, n, scores);
}

static void churn_outputs(const double *scores, double *out)
{
    {
        double highest = -(double)INFINITY, total = 0.0;
        for (int k = 0; k < 3; k++) {
            out[k] = scores[k];
            if (out[k] > highest) highest = out[k];
        }
        for (int k = 0; k < 3; k++) {
            out[k] = exp(out[k] - highest);
            total += out[k];
        }
        for (int k = 0; k < 3; k++) out[k] = out[k] / total;
    }
}

static void churn_labels(const double *scores, int *labels)
{
    labels[0] = 0;
    for (int k = 1; k < 3; k++) {
        if (scores[k] > scores[labels[0]]) labels[0] = k;
    }
}

void churn_score(const churn_input_t *row, churn_output_t *out)
{
    double scores[3];
    churn_raw_row(row, scores);
    churn_outputs(scores, out);
}

void churn_score_batch(const churn_input_t *rows, size_t n, churn_output_t *out)
{
    double scores[512 * CHURN_N_SCORES];
    for (size_t first = 0; first < n; first += 512) {
        const size_t count = n - first < 512 ? n - first : 512;
        churn_raw_block(rows + first * CHURN_N_FEATURES, count, scores);
        for (size_t r = first; r < first + count; r++) {
            churn_outputs(scores + (r - first) * CHURN_N_SCORES, out + r * CHURN_N_OUTPUTS);
        }
    }
}

int churn_classify(const churn_input_t *row)
{
    double scores[3];
    int label;
    churn_raw_row(row, scores);
    churn_labels(scores, &label);
    return label;
}

void churn_raw_batch(const churn_input_t *rows, size_t n, double *out)
{
    double scores[512 * CHURN_N_SCORES];
    for (size_t first = 0; first < n; first += 512) {
        const size_t count = n - first < 512 ? n - first : 512;
        churn_raw_block(rows + first * CHURN_N_FEATURES, count, scores);
        for (size_t r = first; r < first + count; r++) {
            memcpy(out + r * CHURN_N_SCORES, scores + (r - first) * CHURN_N_SCORES, CHURN_N_SCORES * sizeof *out);
        }
    }
}

void churn_classify_batch(const churn_input_t *rows, size_t n, int *out)
{
    double scores[512 * CHURN_N_SCORES];
    for (size_t first = 0; first < n; first += 512) {
        const size_t count = n - first < 512 ? n - first : 512;
        churn_raw_block(rows + first * CHURN_N_FEATURES, count, scores);
        for (size_t r = first; r < first + count; r++) {
            churn_labels(scores + (r - first) * CHURN_N_SCORES, out + r * CHURN_N_TARGETS);
        }
    }
}

const char *churn_class_name(int index)
{
    static const char *const labels[CHURN_N_OUTPUTS] = {
        "high",
        "low",
        "mid",
    };
    return index >= 0 && index < CHURN_N_OUTPUTS ? labels[index] : NULL;
}

churn_input_t churn_category_code(int feature, const char *text)
{
    static const struct { const char *text; int32_t feature, code; } sorted[] = {
        { "O'Neil", 1, 0 },
        { "basic", 1, 1 },
        { "\350\211\262\346\263\275", 1, 2 },
        { "north", 2, 0 },
        { "south", 2, 1 },
    };
    size_t low = 0, high = sizeof sorted / sizeof *sorted;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        const int32_t other = sorted[middle].feature;
        const int order = feature == other ? strcmp(text, sorted[middle].text) : feature < other ? -1 : 1;
        if (order == 0) return (churn_input_t)sorted[middle].code;
        if (order < 0) high = middle;
        else low = middle + 1;
    }
    return CHURN_UNSEEN;
}

#ifdef CHURN_PRECISE
#pragma float_control(pop)
#endif
