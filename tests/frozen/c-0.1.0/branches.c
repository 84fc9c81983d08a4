/* model: 2 trees from scikit-learn 1.9.1 RandomForestClassifier, in treeport's "branches" layout.
 * The header lists the inputs and outputs, and shows how to call it.
 */
/* treeport-settings: { "target": "c", "name": "model", "layout": "branches", "input_type": "float64", "features": [ "age", "income", "balance", "colour", "floor", "member", "airport", "region" ], "categories": { "colour": [ "red", "green", "Red", "O\u0027Neil", "\u9752\u7eff", "" ], "floor": [ 10, -5, 1000, 3 ], "member": [ false, true ] }, "classes": [ [ "a", "\u9ad8" ], [ false, true ] ], "outputs": 4 } */

#include "branches.h"

#include <math.h>
#include <string.h>

#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) || \
    (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__) || defined(_M_FP_FAST)
#error "Fast math changes this model's answers. Compile this file without -ffast-math and -Ofast."
#endif

#if DBL_MANT_DIG < 53
#error "double is too narrow here for this model's derived numbers. Export again with the compact layout."
#endif
#if defined(__clang__) && __clang_major__ >= 13 && (defined(__x86_64__) || defined(__aarch64__))
#define MODEL_PRECISE /* Clang does not announce every flag that lets it reorder a sum. */
#pragma float_control(precise, on, push)
#endif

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

/* Rounded on its own: a fused multiply-add would give other answers on other machines. */
static double model_product(double a, double b)
{
    const volatile double product = a * b;
    return product;
}

static double model_lookups_0(const double *row)
{
    if (!(row[MODEL_FEATURE_AGE] > 1.6557514046143016)) {
        if (!(row[MODEL_FEATURE_INCOME] > -2.921314862466587)) return -2.9681211765353517;
        if (row[MODEL_FEATURE_FLOOR] == MODEL_CODE_FLOOR_MINUS_5 || row[MODEL_FEATURE_FLOOR] == MODEL_CODE_FLOOR_1000 || row[MODEL_FEATURE_FLOOR] == MODEL_CODE_FLOOR_3 || isnan(row[MODEL_FEATURE_FLOOR])) return 1.6415622181660456;
        return 2.7607626013049975;
    }
    return -2.206554874698452;
}

static void model_lookups_row(const double *row, double *scores)
{
    for (int k = 0; k < 1; k++) scores[k] = 0.0;
    scores[0] += model_lookups_0(row);
}

static int model_trees_is_missing_0(double x)
{
    return x >= -1e-35 && x <= 1e-35;
}

/* airport: its code, or 70 if unseen, or 71 if missing. */
static int32_t model_trees_code_6(double x)
{
    if (x > -1.0 && x < 70.0) return (int32_t)x;
    return isnan(x) ? 71 : 70;
}

/* Sets of categories. Each has a bit for every code from its first to its last. */
static const uint8_t model_trees_sets[] MODEL_FLASH = {
    147, 0, 152, 24, 8, 1, 64, 1, 101, 0, 5, 142, 227, 152, 146, 56, 133, 48, 87,
    33, 8, 66, 107, 105, 2
};

static int model_trees_in_set(uint32_t code, uint32_t first, uint32_t last, size_t start)
{
    const uint32_t bit = code - first;
    return bit <= last - first && (MODEL_READ(8, model_trees_sets + start + bit / 8) >> bit % 8 & 1);
}

static void model_trees_0(const double *row, double *scores)
{
    if (model_trees_is_missing_0(row[MODEL_FEATURE_BALANCE]) || !(row[MODEL_FEATURE_BALANCE] > 2.768867933700501)) {
        if (row[MODEL_FEATURE_COLOUR] == MODEL_CODE_COLOUR_GREEN || isnan(row[MODEL_FEATURE_COLOUR])) {
            scores[0] += -0.76195888585245;
            scores[1] += -0.5078264187327726;
            scores[2] += 0.6389863333410595;
            return;
        }
        if (row[MODEL_FEATURE_COLOUR] == MODEL_CODE_COLOUR_4 || row[MODEL_FEATURE_COLOUR] == MODEL_CODE_COLOUR_5) {
            if (row[MODEL_FEATURE_FLOOR] == MODEL_CODE_FLOOR_MINUS_5) {
                scores[0] += -0.4982120875179319;
                scores[1] += -0.0743004812590351;
                scores[2] += 0.17952674252387957;
                return;
            }
            if (row[MODEL_FEATURE_MEMBER] == MODEL_CODE_MEMBER_FALSE || row[MODEL_FEATURE_MEMBER] == MODEL_CODE_MEMBER_TRUE) {
                scores[0] += -0.13404662987887606;
                scores[1] += 0.9566829814192632;
                scores[2] += -0.5830332139024059;
                return;
            }
            scores[0] += 0.5619742989126841;
            scores[1] += -0.265405567590977;
            scores[2] += -0.4082723850513761;
            return;
        }
        if (row[MODEL_FEATURE_COLOUR] == MODEL_CODE_COLOUR_O_NEIL) {
            scores[0] += -0.07558927916911529;
            scores[1] += 0.024992024224895104;
            scores[2] += 0.7854221839413318;
            return;
        }
        if (row[MODEL_FEATURE_AGE] <= -0.8541356096469963) {
            scores[0] += 0.02576010839384102;
            scores[1] += -0.27474902692307257;
            scores[2] += -0.7036087313300443;
            return;
        }
        scores[0] += -0.44864724689427593;
        scores[1] += 0.4052134684494739;
        scores[2] += -0.8158533079557067;
        return;
    }
    if (!(row[8] > -0.802893144948837)) {
        if (!(row[MODEL_FEATURE_AGE] > 0.7422781864634107)) {
            scores[0] += 0.25361153705221473;
            scores[1] += 0.4422700805839088;
            scores[2] += -0.38139283661951406;
            return;
        }
        scores[0] += -0.032412452078916854;
        scores[1] += 0.44025763941633933;
        scores[2] += -0.8380835356310143;
        return;
    }
    scores[0] += 0.37193166191577887;
    scores[1] += -0.3876578632372951;
    scores[2] += 0.5975472342699204;
    return;
}

static void model_trees_1(const double *row, double *scores)
{
    if (row[MODEL_FEATURE_COLOUR] == MODEL_CODE_COLOUR_4 || row[MODEL_FEATURE_COLOUR] == MODEL_CODE_COLOUR_5 || isnan(row[MODEL_FEATURE_COLOUR])) {
        if (!model_trees_is_missing_0(row[MODEL_FEATURE_BALANCE]) && row[MODEL_FEATURE_BALANCE] <= 0.20098751968267337) {
            scores[0] += 0.7977943464584438;
            scores[1] += -0.06983067348564376;
            scores[2] += 0.516393453867052;
            return;
        }
        scores[0] += -0.3926997358161415;
        scores[1] += -0.9935470864978213;
        scores[2] += 0.5579954450252667;
        return;
    }
    if (row[MODEL_FEATURE_COLOUR] == MODEL_CODE_COLOUR_RED || row[MODEL_FEATURE_COLOUR] == MODEL_CODE_COLOUR_GREEN || row[MODEL_FEATURE_COLOUR] == MODEL_CODE_COLOUR_O_NEIL) {
        scores[0] += 0.22714303876194597;
        scores[1] += 0.46255195930402726;
        scores[2] += -0.9467683365294823;
        return;
    }
    if (model_trees_in_set((uint32_t)model_trees_code_6(row[MODEL_FEATURE_AIRPORT]), 0, 56, 0)) {
        scores[0] += -0.30047051070571884;
        scores[1] += 0.36352294303502397;
        scores[2] += 0.6252759187043413;
        return;
    }
    if (model_trees_in_set((uint32_t)model_trees_code_6(row[MODEL_FEATURE_AIRPORT]), 6, 67, 8) || isnan(row[MODEL_FEATURE_AIRPORT])) {
        if (model_trees_in_set((uint32_t)model_trees_code_6(row[MODEL_FEATURE_AIRPORT]), 1, 66, 16) || isnan(row[MODEL_FEATURE_AIRPORT])) {
            scores[0] += 0.29772888842044853;
            scores[1] += 0.7173857675748363;
            scores[2] += 0.6824007985811404;
            return;
        }
        scores[0] += -0.048560553910349524;
        scores[1] += 0.36465640145393285;
        scores[2] += 0.4392188816736362;
        return;
    }
    scores[0] += -0.735040783339308;
    scores[1] += -0.9943277053173938;
    scores[2] += 0.10645643555542406;
    return;
}

static void model_trees_row(const double *row, double *scores)
{
    for (int k = 0; k < 3; k++) scores[k] = 0.0;
    model_trees_0(row, scores);
    model_trees_1(row, scores);
}

static void model_raw_row(const model_input_t *rows, double *scores)
{
    double derived[1], columns[9];
    model_lookups_row(rows, derived);
    {
        for (size_t k = 0; k < MODEL_N_FEATURES; k++) columns[k] = (double)rows[k];
        for (size_t k = 0; k < 1; k++) columns[MODEL_N_FEATURES + k] = derived[k];
    }
    model_trees_row(columns, scores);
    for (size_t k = 0; k < 3; k++) scores[k] /= 2.0;
}

static void model_outputs(const double *scores, double *out)
{
    for (int k = 0; k < 2; k++) out[k] = scores[k];
    out[3] = 1.0 / (1.0 + exp(-model_product(0.5, scores[2])));
    out[2] = 1.0 - out[3];
}

static void model_labels(const double *scores, int *labels)
{
    labels[0] = scores[0] >= 0.25 ? 0 : 1;
    labels[1] = scores[2] > 0.0 ? 1 : 0;
}

void model_score(const model_input_t *row, model_output_t *out)
{
    double scores[3];
    model_raw_row(row, scores);
    model_outputs(scores, out);
}

void model_score_batch(const model_input_t *rows, size_t n, model_output_t *out)
{
    for (size_t r = 0; r < n; r++) {
        double scores[3];
        model_raw_row(rows + r * MODEL_N_FEATURES, scores);
        model_outputs(scores, out + r * MODEL_N_OUTPUTS);
    }
}

void model_classify_all(const model_input_t *row, int *out)
{
    double scores[3];
    model_raw_row(row, scores);
    model_labels(scores, out);
}

void model_raw_batch(const model_input_t *rows, size_t n, double *out)
{
    for (size_t r = 0; r < n; r++) {
        double scores[3];
        model_raw_row(rows + r * MODEL_N_FEATURES, scores);
        memcpy(out + r * MODEL_N_SCORES, scores, MODEL_N_SCORES * sizeof *out);
    }
}

void model_classify_batch(const model_input_t *rows, size_t n, int *out)
{
    for (size_t r = 0; r < n; r++) {
        double scores[3];
        model_raw_row(rows + r * MODEL_N_FEATURES, scores);
        model_labels(scores, out + r * MODEL_N_TARGETS);
    }
}

const char *model_class_name(int index)
{
    static const char *const labels[MODEL_N_OUTPUTS] = {
        "a",
        "\351\253\230",
        "False",
        "True",
    };
    return index >= 0 && index < MODEL_N_OUTPUTS ? labels[index] : NULL;
}

model_input_t model_category_code(int feature, const char *text)
{
    static const struct { const char *text; int32_t feature, code; } sorted[] = {
        { "", 3, 5 },
        { "O'Neil", 3, 3 },
        { "Red", 3, 2 },
        { "green", 3, 1 },
        { "red", 3, 0 },
        { "\351\235\222\347\273\277", 3, 4 },
    };
    size_t low = 0, high = sizeof sorted / sizeof *sorted;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        const int32_t other = sorted[middle].feature;
        const int order = feature == other ? strcmp(text, sorted[middle].text) : feature < other ? -1 : 1;
        if (order == 0) return (model_input_t)sorted[middle].code;
        if (order < 0) high = middle;
        else low = middle + 1;
    }
    return MODEL_UNSEEN;
}

#ifdef MODEL_PRECISE
#pragma float_control(pop)
#endif
