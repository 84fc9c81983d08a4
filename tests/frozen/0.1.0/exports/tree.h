/* model: a classifier from treeport 0.1.0 C4.5, exported by treeport.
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
#define MODEL_TREEPORT_H 0xc6a6e3f6

#include <float.h>
#include <stddef.h>
#include <stdint.h>

#if DBL_MANT_DIG < 53
#error "double is too narrow here for this export. Export again with input_type float32 or an integer type."
#endif

#define MODEL_N_FEATURES 3
#define MODEL_N_OUTPUTS 3
#define MODEL_N_TARGETS 1
#define MODEL_N_SCORES 3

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

/* Class indices. */
#define MODEL_CLASS_HIGH 0 /* high */
#define MODEL_CLASS_LOW 1 /* low */
#define MODEL_CLASS_MID 2 /* mid */

typedef double model_input_t;
typedef double model_output_t;

#ifdef __cplusplus
extern "C" {
#endif

/* Write the MODEL_N_OUTPUTS outputs of one row. */
void model_score(const model_input_t *row, model_output_t *out);

/* The same for any number of rows. Rows and outputs are each laid end to end. */
void model_score_batch(const model_input_t *rows, size_t n, model_output_t *out);

/* The index of the predicted class. */
int model_classify(const model_input_t *row);

/* Write the MODEL_N_SCORES scores of each row, as they are before the link. */
void model_raw_batch(const model_input_t *rows, size_t n, double *out);

/* Write MODEL_N_TARGETS class indices for each row. */
void model_classify_batch(const model_input_t *rows, size_t n, int *out);

/* The label, in UTF-8, whose probability is out[index]. NULL if there is no such output. */
const char *model_class_name(int index);

/* The code of a text category, given in UTF-8, or MODEL_UNSEEN. */
model_input_t model_category_code(int feature, const char *text);

#ifdef __cplusplus
}
#endif

#endif

#if MODEL_TREEPORT_H != 0xc6a6e3f6
#error "Another export named model is already included. Export each with a name of its own."
#endif
