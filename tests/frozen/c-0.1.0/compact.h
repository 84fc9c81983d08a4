/* model: a classifier from scikit-learn 1.9.1 RandomForestClassifier, exported by treeport.
 * A note.
 *
 * Inputs:  a row is MODEL_N_FEATURES values of type double, in the order of the MODEL_FEATURE_ names.
 *          NaN is a missing value.
 *          Pass a category as its MODEL_CODE_ value. Any other number is an unseen category.
 * Outputs: a probability per class, in the order of the MODEL_CLASS_ names.
 *
 *     model_output_t out[MODEL_N_OUTPUTS];
 *     model_score(row, out);
 *
 * Nothing allocates or keeps state, so any number of threads can call at once.
 */
#ifndef MODEL_TREEPORT_H
#define MODEL_TREEPORT_H 0x09fab9c7

#include <float.h>
#include <stddef.h>
#include <stdint.h>

#if DBL_MANT_DIG < 53
#error "double is too narrow here for this export. Export again with input_type float32 or an integer type."
#endif

#define MODEL_N_FEATURES 8
#define MODEL_N_OUTPUTS 4
#define MODEL_N_TARGETS 2
#define MODEL_N_SCORES 3
#define MODEL_TABLE_BYTES 324
#define MODEL_FIXED_ONE 4194304.0 /* A score of 1, in fixed point. */

/* Positions in a row. */
#define MODEL_FEATURE_AGE 0 /* age */
#define MODEL_FEATURE_INCOME 1 /* income */
#define MODEL_FEATURE_BALANCE 2 /* balance */
#define MODEL_FEATURE_COLOUR 3 /* colour */
#define MODEL_FEATURE_FLOOR 4 /* floor */
#define MODEL_FEATURE_MEMBER 5 /* member */
#define MODEL_FEATURE_AIRPORT 6 /* airport: a category's number */
#define MODEL_FEATURE_REGION 7 /* region: a category's number */

#define MODEL_UNSEEN (-1) /* A category that training never met. */

/* The categories of colour */
#define MODEL_CODE_COLOUR_RED 0 /* red */
#define MODEL_CODE_COLOUR_GREEN 1 /* green */
#define MODEL_CODE_COLOUR_RED_2 2 /* Red */
#define MODEL_CODE_COLOUR_O_NEIL 3 /* O'Neil */
#define MODEL_CODE_COLOUR_4 4 /* 青绿 */
#define MODEL_CODE_COLOUR_5 5 /*  */

/* The categories of floor */
#define MODEL_CODE_FLOOR_10 0 /* 10 */
#define MODEL_CODE_FLOOR_MINUS_5 1 /* -5 */
#define MODEL_CODE_FLOOR_1000 2 /* 1000 */
#define MODEL_CODE_FLOOR_3 3 /* 3 */

/* The categories of member */
#define MODEL_CODE_MEMBER_FALSE 0 /* False */
#define MODEL_CODE_MEMBER_TRUE 1 /* True */

/* Class indices, for each target. */
#define MODEL_CLASS_0_A 0 /* a */
#define MODEL_CLASS_0_1 1 /* 高 */
#define MODEL_CLASS_1_FALSE 0 /* False */
#define MODEL_CLASS_1_TRUE 1 /* True */

typedef double model_input_t;
typedef double model_output_t;
typedef int32_t model_fixed_t;

#ifdef __cplusplus
extern "C" {
#endif

/* Write the MODEL_N_OUTPUTS outputs of one row. */
static inline void model_score(const model_input_t *row, model_output_t *out);

/* The same for any number of rows. Rows and outputs are each laid end to end. */
static inline void model_score_batch(const model_input_t *rows, size_t n, model_output_t *out);

/* Write the index of the predicted class, for each of the MODEL_N_TARGETS targets. */
static inline void model_classify_all(const model_input_t *row, int *out);

/* Write the MODEL_N_SCORES scores, as they are before the link, times MODEL_FIXED_ONE.
 * This and the class index need no floating point. */
static inline void model_score_fixed(const model_input_t *row, model_fixed_t *scores);

#ifdef __cplusplus
}
#endif

#endif

#if MODEL_TREEPORT_H != 0x09fab9c7
#error "Another export named model is already included. Export each with a name of its own."
#endif

#ifndef MODEL_TREEPORT_C
#define MODEL_TREEPORT_C

/* model: 2 trees from scikit-learn 1.9.1 RandomForestClassifier, in treeport's "compact" layout.
 * The header lists the inputs and outputs, and shows how to call it.
 * Flash: 324 bytes of tables, and code of at most 1,308 on Cortex-M0.
 * RAM: none static, and at most 188 bytes of stack. Worst case: 13 steps for a row.
 */
/* treeport-settings: { "target": "c", "name": "model", "layout": "compact", "input_type": "float64", "features": [ "age", "income", "balance", "colour", "floor", "member", "airport", "region" ], "categories": { "colour": [ "red", "green", "Red", "O\u0027Neil", "\u9752\u7eff", "" ], "floor": [ 10, -5, 1000, 3 ], "member": [ false, true ] }, "classes": [ [ "a", "\u9ad8" ], [ false, true ] ], "outputs": 4, "tolerance": 1e-06 } */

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
    /* A bit per node: 1 for a split or a rare leaf: 39 bits. */
    0x74231f93, 0x0000000c,
    /* The splits in each tree: 3 entries of 4 bits. */
    0x00000693,
    /* The test of each split: 18 entries of 16 bits. */
    0x00010280, 0x03020024, 0x01080723, 0x14230e23, 0x1ab40200, 0x20a50090, 0x14232733, 0x2ed60192,
    0x754650c6,
    /* The distinct thresholds: 7 entries of 64 bits. */
    0x00000000, 0x00000000, 0x0ff1eccb, 0x000e04e3, 0x29ce736f, 0x2003af6d, 0xebcab0af, 0x3fe88c67,
    0x4144c377, 0x3ff78fcc, 0xc1777263, 0x4000ee67, 0x476732aa, 0x4006c2bf,
    /* Sets of categories: 311 bits. */
    0x6a0cf833, 0x02782981, 0x36107041, 0x98009372, 0x40010818, 0x500657db, 0x298e38e0, 0x10b08f89,
    0x41042ae6, 0x004d2d68,
    /* The values of each leaf: 63 entries of 22 bits. */
    0x00000000, 0x00000000, 0x00000000, 0x00000000, 0x00000010, 0x00000000, 0x00000040, 0x00000000,
    0x2448d500, 0x0b00f61b, 0x000002df, 0x0a000000, 0x5f6bebd1, 0xc3443365, 0x1fe3b3f3, 0xd9e67318,
    0x58723a74, 0x0795ad17, 0xc2780000, 0x0ddf7221, 0x4ff82411, 0x1dd57d93, 0xa9c44d9f, 0xd379f281,
    0xaa02d875, 0xf07a6a5d, 0x70dc1041, 0xdd43505f, 0x520a582e, 0x7b09eca3, 0x000000ba, 0x57ac433f,
    0xbb48e5d9, 0x994af475, 0x02706001, 0x8337a003, 0x938c2b73, 0x0000000c, 0xb4040000, 0xb8431ce1,
    0x889f6c65, 0x15f7a5d0, 0xa02adf33, 0x000002c5,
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
    return (unsigned)MODEL_REST(64u + index * 4u) & 0xfu;
}

static unsigned model_test(model_index_t index)
{
    return (unsigned)MODEL_REST(96u + index * 16u) & 0xffffu;
}

static uint64_t model_threshold(model_index_t index)
{
    const model_index_t start = 384u + index * 64u;
    return model_window(start) | (uint64_t)(model_window(start + 32) & 0xffffffffu) << 32;
}

static uint32_t model_value(model_index_t index)
{
    return model_window(1152u + index * 22u) & 0x3fffffu;
}

/* Where a pass through the trees has got to. */
typedef struct {
    model_index_t tree, splits; /* The trees passed, and the splits in them. */
    model_index_t word, marks; /* The words of marks passed, and the marks in them. */
    int64_t derived[1];
} model_cursor_t;

static void model_rewind(model_cursor_t *at)
{
    at->tree = at->splits = at->word = at->marks = 0;
}

/* The whole part of the float with this key, or else UINT32_MAX, which is no category's code. */
static uint32_t model_whole(int64_t key, int64_t lowest, int exactly)
{
    if (key < lowest || key >= 0x4170000000000000) return UINT32_MAX;
    if (key < 0x3ff0000000000000) return exactly && key ? UINT32_MAX : 0;
    const uint64_t digits = ((uint64_t)key & 0xfffffffffffffu) | 0x10000000000000u;
    const int point = 1075 - (int)(key >> 52);
    if (exactly && digits >> point << point != digits) return UINT32_MAX;
    return (uint32_t)(digits >> point);
}

/* A set holds the side for codes outside it, its first code, its span, and a bit per code. */
static unsigned model_set_side(model_index_t set, uint32_t code)
{
    const model_index_t start = 832u + set;
    const uint32_t head = model_window(start);
    const uint32_t place = code - (head >> 1 & 0x7u);
    unsigned side = (unsigned)head;
    if (place < (model_window(start + 4) & 0x7fu)) {
        side ^= (unsigned)model_window(start + 11 + (model_index_t)place);
    }
    return side & 1;
}

/* 0 for the first child, 1 for the second. */
static unsigned model_side(const model_input_t *row, const int64_t *derived, model_index_t split)
{
    const unsigned test = model_test(split);
    const model_index_t named = (model_index_t)(test & 0xfu);
    const model_index_t column = named;
    const uint64_t operand = test >> 7 & 0xffu;
    const unsigned if_missing = (unsigned)(test >> 4 & 0x1u);
    int64_t key;
    if (column >= MODEL_N_FEATURES) {
        key = derived[column - MODEL_N_FEATURES];
    } else {
        union { model_input_t value; int64_t bits; } input; /* A float's bits rise with its magnitude. */
        input.value = row[column];
        key = input.bits;
        if ((key & INT64_MAX) > 0x7ff0000000000000) return if_missing;
        if (key < 0) key = -(key & INT64_MAX);
    }
    if ((uint64_t)key - 0xc7556a5a480785f1u <= 0x71552b4b6ff0f41eu && (column == 2)) return if_missing;
    if ((test >> 5 & 0x3u) == 2) {
        return model_set_side((model_index_t)operand, model_whole(key, -4607182418800017407, 0));
    }
    if ((test >> 5 & 0x3u) == 1) {
        return model_set_side((model_index_t)operand, model_whole(key, 0, 1));
    }
    return key > (int64_t)(0xbff8a125ac631922u + ((uint64_t)model_threshold((model_index_t)operand) << 1));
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
        node = 2 * split + at->tree + model_side(row, at->derived, split);
    }
}

static inline void model_score_fixed(const model_input_t *row, model_fixed_t *scores)
{
    model_cursor_t at;
    model_rewind(&at);
    for (int k = 0; k < 1; k++) at.derived[k] = 0;
    for (int k = 0; k < 1; k++) at.derived[k] = (int64_t)model_value(model_next_leaf(row, &at) * 3);
    scores[0] = -3139436;
    scores[1] = -3150245;
    scores[2] = -3743106;
    while (at.tree < 3) {
        const model_index_t leaf = model_next_leaf(row, &at) * 3;
        for (unsigned k = 0; k < 3; k++) scores[k] += (model_fixed_t)model_value(leaf + k);
    }
}

/* Rounded on its own: a fused multiply-add would give other answers on other machines. */
static double model_product(double a, double b)
{
    const volatile double product = a * b;
    return product;
}

static inline void model_score(const model_input_t *row, model_output_t *out)
{
    model_fixed_t sums[MODEL_N_SCORES];
    double scores[MODEL_N_SCORES];
    model_score_fixed(row, sums);
    for (int k = 0; k < MODEL_N_SCORES; k++) scores[k] = (double)sums[k] * (1.0 / MODEL_FIXED_ONE);
    for (int k = 0; k < 2; k++) out[k] = scores[k];
    out[3] = 1.0 / (1.0 + exp(-model_product(0.5, scores[2])));
    out[2] = 1.0 - out[3];
}

static inline void model_score_batch(const model_input_t *rows, size_t n, model_output_t *out)
{
    for (size_t r = 0; r < n; r++) model_score(rows + r * MODEL_N_FEATURES, out + r * MODEL_N_OUTPUTS);
}

static inline void model_classify_all(const model_input_t *row, int *out)
{
    model_fixed_t scores[MODEL_N_SCORES];
    model_score_fixed(row, scores);
    out[0] = scores[0] < 1048576;
    out[1] = scores[2] >= 1;
}

#ifdef MODEL_PRECISE
#pragma float_control(pop)
#endif

#endif
