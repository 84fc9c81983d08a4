/* model: a regressor from XGBoost 3.2.0 XGBRegressor in a Pipeline, exported by treeport.
 * Preprocessing is folded in, as it computes on float64 columns.
 *
 * Inputs:  a row is MODEL_N_FEATURES values of type float, in the order of the MODEL_FEATURE_ names.
 *          NaN is a missing value.
 *          Pass a category as its MODEL_CODE_ value. Any other number is an unseen category.
 * Outputs: the predicted value.
 *
 *     model_output_t out[MODEL_N_OUTPUTS];
 *     model_score(row, out);
 *
 * Nothing allocates or keeps state, so any number of threads can call at once.
 */
#ifndef MODEL_TREEPORT_H
#define MODEL_TREEPORT_H 0x3a09530f

#include <float.h>
#include <stddef.h>
#include <stdint.h>

#define MODEL_N_FEATURES 3
#define MODEL_N_OUTPUTS 1
#define MODEL_N_TARGETS 1
#define MODEL_N_SCORES 1
#define MODEL_TABLE_BYTES 72
#define MODEL_FIXED_ONE 4194304.0 /* A score of 1, in fixed point. */

/* Positions in a row. */
#define MODEL_FEATURE_AGE 0 /* age */
#define MODEL_FEATURE_PLAN 1 /* plan */
#define MODEL_FEATURE_REGION 2 /* region */

#define MODEL_UNSEEN (-1) /* A category that training never met. */

/* The categories of plan */
#define MODEL_CODE_PLAN_O_NEIL 0 /* O'Neil */
#define MODEL_CODE_PLAN_BASIC 1 /* basic */
#define MODEL_CODE_PLAN_2 2 /* 色泽 */

/* The categories of region */
#define MODEL_CODE_REGION_NORTH 0 /* north */
#define MODEL_CODE_REGION_SOUTH 1 /* south */

typedef float model_input_t;
typedef double model_output_t;
typedef int32_t model_fixed_t;

#ifdef __cplusplus
extern "C" {
#endif

/* Write the MODEL_N_OUTPUTS outputs of one row. */
static inline void model_score(const model_input_t *row, model_output_t *out);

/* The same for any number of rows. Rows and outputs are each laid end to end. */
static inline void model_score_batch(const model_input_t *rows, size_t n, model_output_t *out);

/* Write the MODEL_N_SCORES scores, as they are before the link, times MODEL_FIXED_ONE.
 * This needs no floating point. */
static inline void model_score_fixed(const model_input_t *row, model_fixed_t *scores);

#ifdef __cplusplus
}
#endif

#endif

#if MODEL_TREEPORT_H != 0x3a09530f
#error "Another export named model is already included. Export each with a name of its own."
#endif

#ifndef MODEL_TREEPORT_C
#define MODEL_TREEPORT_C

/* model: 2 trees from XGBoost 3.2.0 XGBRegressor in a Pipeline, in treeport's "compact" layout.
 * The header lists the inputs and outputs, and shows how to call it.
 * Flash: 72 bytes of tables, and code of at most 728 on Cortex-M0 and 1,854 on AVR.
 * RAM: none static, and at most 172 bytes of stack. Worst case: 6 steps for a row.
 */
/* treeport-settings: { "target": "c", "name": "model", "layout": "compact", "input_type": "float32", "features": [ "age", "plan", "region" ], "categories": { "plan": [ "O\u0027Neil", "basic", "\u8272\u6cfd" ], "region": [ "north", "south" ] }, "classes": [], "outputs": 1, "tolerance": 1e-06 } */

#include <math.h>
#include <string.h>

#ifdef __AVR__
#include <avr/pgmspace.h>
#define MODEL_FLASH PROGMEM
#define MODEL_READ(bits, address) MODEL_READ_##bits(address)
#define MODEL_READ_8 pgm_read_byte
#define MODEL_READ_16 pgm_read_word
#define MODEL_READ_32 pgm_read_dword
#else
#define MODEL_FLASH
#define MODEL_READ(bits, address) (*(address))
#endif
#if defined(__clang__) && __clang_major__ >= 13 && (defined(__x86_64__) || defined(__aarch64__))
#define MODEL_PRECISE /* Clang does not announce every flag that lets it reorder a sum. */
#pragma float_control(precise, on, push)
#endif

typedef unsigned model_index_t;

/* Tables of unsigned numbers, packed from the lowest bit of each word. */
static const uint32_t model_words[] MODEL_FLASH = {
    /* A bit per node: 1 for a split or a rare leaf: 30 bits. */
    0x003f807f,
    /* The test of each split: 14 entries of 10 bits. */
    0x70001214, 0x90240902, 0x28248500, 0x20024090, 0x00000027,
    /* Sets of categories: 4 bits. */
    0x0000000c,
    /* The values of each leaf: 16 entries of 20 bits. */
    0xc0600000, 0x029d721b, 0xc9f84de9, 0xcc8aa505, 0xc0d5588b, 0x4a200000, 0xb2a7b020, 0x163b50f1,
    0xb67ae125, 0xbaa7f6e2,
    0 /* A window may reach this far. */
};

static uint32_t model_word(model_index_t index)
{
    return MODEL_READ(32, model_words + index);
}

/* A window is the 32 bits from bit `start` on. The rest is at least those in the same word. */
#ifdef __AVR__ /* It shifts one bit at a time, so go by bytes. */
static uint32_t model_window(model_index_t start)
{
    const uint8_t *bytes = (const uint8_t *)model_words + start / 8;
    const uint8_t shift = start % 8, top = (uint8_t)((unsigned)pgm_read_byte(bytes + 4) << (8 - shift));
    return pgm_read_dword(bytes) >> shift | (uint32_t)top << 24;
}
#define MODEL_REST(start) model_window(start)
#else
static uint32_t model_window(model_index_t start)
{
    const uint32_t *words = model_words + start / 32;
    return words[0] >> start % 32 | words[1] << 1 << (31 - start % 32);
}
#define MODEL_REST(start) (model_words[(start) / 32] >> (start) % 32)
#endif

static unsigned model_tree_size(model_index_t index)
{
    (void)index;
    return 7u;
}

static unsigned model_test(model_index_t index)
{
    return (unsigned)model_window(32u + index * 10u) & 0x3ffu;
}

static uint32_t model_value(model_index_t index)
{
    return model_window(224u + index * 20u) & 0xfffffu;
}

/* Where a pass through the trees has got to. */
typedef struct {
    model_index_t tree, splits; /* The trees passed, and the splits in them. */
    model_index_t word, marks; /* The words of marks passed, and the marks in them. */
} model_cursor_t;

static void model_rewind(model_cursor_t *at)
{
    at->tree = at->splits = at->word = at->marks = 0;
}

/* The whole part of the float with this key, or else UINT32_MAX, which is no category's code. */
static uint32_t model_whole(int32_t key, int32_t lowest, int exactly)
{
    if (key < lowest || key >= 0x4b800000) return UINT32_MAX;
    if (key < 0x3f800000) return exactly && key ? UINT32_MAX : 0;
    const uint32_t digits = ((uint32_t)key & 0x7fffffu) | 0x800000u;
    const int point = 150 - (int)(key >> 23);
    if (exactly && digits >> point << point != digits) return UINT32_MAX;
    return (uint32_t)(digits >> point);
}

/* A set holds the side for codes outside it, its first code, its span, and a bit per code. */
static unsigned model_set_side(model_index_t set, uint32_t code)
{
    const model_index_t start = 192u + set;
    const uint32_t head = model_window(start);
    const uint32_t place = code - (head >> 1 & 0x1u);
    unsigned side = (unsigned)head;
    if (place < (model_window(start + 2) & 0x1u)) {
        side ^= (unsigned)model_window(start + 3 + (model_index_t)place);
    }
    return side & 1;
}

/* 0 for the first child, 1 for the second. */
static unsigned model_side(const model_input_t *row, model_index_t split)
{
    const unsigned test = model_test(split);
    const model_index_t named = (model_index_t)(test & 0x3u);
    const model_index_t column = named;
    const uint32_t operand = test >> 4 & 0x3fu;
    const unsigned if_missing = (unsigned)(test >> 2 & 0x1u);
    int32_t key;
    union { model_input_t value; int32_t bits; } input; /* A float's bits rise with its magnitude. */
    input.value = row[column];
    key = input.bits;
    if ((key & INT32_MAX) > 0x7f800000) return if_missing;
    if (key < 0) key = -(key & INT32_MAX);
    if ((test >> 3 & 0x1u) == 1) {
        return model_set_side((model_index_t)operand, model_whole(key, 0, 1));
    }
    return key > (int32_t)(0x41b7ffffu + (operand << 18));
}

static unsigned model_ones(uint32_t bits)
{
    bits -= bits >> 1 & 0x55555555u;
    bits = (bits & 0x33333333u) + (bits >> 2 & 0x33333333u);
    return (unsigned)(((bits + (bits >> 4)) & 0x0f0f0f0fu) * 0x01010101u >> 24);
}

/* Which content the row finds in the next tree. Nodes are numbered breadth-first and splits are
 * marked, so the children of split s, in tree t, are the nodes 2s + t + 1 and 2s + t + 2. */
static model_index_t model_next_leaf(const model_input_t *row, model_cursor_t *at)
{
    model_index_t node = 2 * at->splits + at->tree;
    at->splits += model_tree_size(at->tree++);
    for (;;) {
        for (; at->word < node / 32; at->word++) at->marks += model_ones(model_word(at->word));
        const uint32_t marks = model_word(at->word) << (31 - node % 32);
        const model_index_t marked = at->marks + model_ones(marks); /* Up to this node, and with it. */
        if (!(marks >> 31)) return node - marked;
        const model_index_t split = marked - 1;
        node = 2 * split + at->tree + model_side(row, split);
    }
}

static inline void model_score_fixed(const model_input_t *row, model_fixed_t *scores)
{
    model_cursor_t at;
    model_rewind(&at);
    scores[0] = 3586842;
    while (at.tree < 2) {
        const model_index_t leaf = model_next_leaf(row, &at);
        scores[0] += (model_fixed_t)model_value(leaf);
    }
}

static inline void model_score(const model_input_t *row, model_output_t *out)
{
    model_fixed_t sums[MODEL_N_SCORES];
    double scores[MODEL_N_SCORES];
    model_score_fixed(row, sums);
    for (int k = 0; k < MODEL_N_SCORES; k++) scores[k] = (double)sums[k] * (1.0 / MODEL_FIXED_ONE);
    out[0] = exp(scores[0]);
}

static inline void model_score_batch(const model_input_t *rows, size_t n, model_output_t *out)
{
    for (size_t r = 0; r < n; r++) model_score(rows + r * MODEL_N_FEATURES, out + r * MODEL_N_OUTPUTS);
}

#ifdef MODEL_PRECISE
#pragma float_control(pop)
#endif

#endif
