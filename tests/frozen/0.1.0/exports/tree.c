/* model: 1 tree from treeport 0.1.0 C4.5, in treeport's "branches" layout.
 * The header lists the inputs and outputs, and shows how to call it.
 */
/* treeport-settings: { "target": "c", "name": "model", "layout": "branches", "input_type": "float64", "features": [ "age", "plan", "region" ], "categories": { "plan": [ "O\u0027Neil", "basic", "\u8272\u6cfd" ], "region": [ "north", "south" ] }, "classes": [ [ "high", "low", "mid" ] ], "outputs": 3 } */

#include "tree.h"

#include <math.h>
#include <string.h>

#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) || \
    (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__) || defined(_M_FP_FAST)
#error "Fast math changes this model's answers. Compile this file without -ffast-math and -Ofast."
#endif
#if defined(__clang__) && __clang_major__ >= 13 && (defined(__x86_64__) || defined(__aarch64__))
#define MODEL_PRECISE /* Clang does not announce every flag that lets it reorder a sum. */
#pragma float_control(precise, on, push)
#endif

static void model_trees_0(const double *row, double *scores)
{
    if (row[MODEL_FEATURE_AGE] <= 38.0) {
        scores[0] += 0.0783962264150943;
        scores[1] += 0.7881132075471698;
        scores[2] += 0.13349056603773582;
        return;
    }
    if (!(row[MODEL_FEATURE_AGE] > 69.0)) {
        scores[0] += 0.19758620689655165;
        scores[1] += 0.019999999999999997;
        scores[2] += 0.7824137931034485;
        return;
    }
    scores[0] += 0.9300000000000006;
    scores[1] += 0.02;
    scores[2] += 0.049999999999999996;
    return;
}

static void model_trees_row(const double *row, double *scores)
{
    for (int k = 0; k < 3; k++) scores[k] = 0.0;
    model_trees_0(row, scores);
}

static void model_raw_row(const model_input_t *rows, double *scores)
{
    model_trees_row(rows, scores);
}

static void model_outputs(const double *scores, double *out)
{
    for (int k = 0; k < 3; k++) out[k] = scores[k];
}

static void model_labels(const double *scores, int *labels)
{
    labels[0] = 0;
    for (int k = 1; k < 3; k++) {
        if (scores[k] > scores[labels[0]]) labels[0] = k;
    }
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

int model_classify(const model_input_t *row)
{
    double scores[3];
    int label;
    model_raw_row(row, scores);
    model_labels(scores, &label);
    return label;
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
        "high",
        "low",
        "mid",
    };
    return index >= 0 && index < MODEL_N_OUTPUTS ? labels[index] : NULL;
}

model_input_t model_category_code(int feature, const char *text)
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
        if (order == 0) return (model_input_t)sorted[middle].code;
        if (order < 0) high = middle;
        else low = middle + 1;
    }
    return MODEL_UNSEEN;
}

#ifdef MODEL_PRECISE
#pragma float_control(pop)
#endif
