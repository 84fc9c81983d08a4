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
#define MODEL_TREEPORT_H 0x3b81ff5e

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

#ifdef __cplusplus
extern "C" {
#endif

/* Write the MODEL_N_OUTPUTS outputs of one row. */
void model_score(const model_input_t *row, model_output_t *out);

/* The same for any number of rows. Rows and outputs are each laid end to end. */
void model_score_batch(const model_input_t *rows, size_t n, model_output_t *out);

/* Write the index of the predicted class, for each of the MODEL_N_TARGETS targets. */
void model_classify_all(const model_input_t *row, int *out);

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

#if MODEL_TREEPORT_H != 0x3b81ff5e
#error "Another export named model is already included. Export each with a name of its own."
#endif
