/* churn: a classifier from LightGBM 4.7.0 LGBMClassifier, exported by treeport.
 *
 * Inputs:  a row is CHURN_N_FEATURES values of type double, in the order of the CHURN_FEATURE_ names.
 *          NaN is a missing value.
 *          Pass a category as its CHURN_CODE_ value. Any other number is an unseen category.
 * Outputs: a probability per class, in the order of the CHURN_CLASS_ names.
 *
 *     churn_output_t out[CHURN_N_OUTPUTS];
 *     churn_score(row, out);
 *
 * Nothing allocates or keeps state, so any number of threads can call at once.
 */
#ifndef CHURN_TREEPORT_H
#define CHURN_TREEPORT_H 0xa6289403

#include <float.h>
#include <stddef.h>
#include <stdint.h>

#if DBL_MANT_DIG < 53
#error "double is too narrow here for this export. Export again with input_type float32 or an integer type."
#endif

#define CHURN_N_FEATURES 3
#define CHURN_N_OUTPUTS 3
#define CHURN_N_TARGETS 1
#define CHURN_N_SCORES 3

/* Positions in a row. */
#define CHURN_FEATURE_AGE 0 /* age */
#define CHURN_FEATURE_PLAN 1 /* plan */
#define CHURN_FEATURE_REGION 2 /* region */

#define CHURN_UNSEEN (-1) /* A category that training never met. */

/* The categories of plan */
#define CHURN_CODE_PLAN_O_NEIL 0 /* O'Neil */
#define CHURN_CODE_PLAN_BASIC 1 /* basic */
#define CHURN_CODE_PLAN_2 2 /* 色泽 */

/* The categories of region */
#define CHURN_CODE_REGION_NORTH 0 /* north */
#define CHURN_CODE_REGION_SOUTH 1 /* south */

/* Class indices. */
#define CHURN_CLASS_HIGH 0 /* high */
#define CHURN_CLASS_LOW 1 /* low */
#define CHURN_CLASS_MID 2 /* mid */

typedef double churn_input_t;
typedef double churn_output_t;

#ifdef __cplusplus
extern "C" {
#endif

/* Write the CHURN_N_OUTPUTS outputs of one row. */
void churn_score(const churn_input_t *row, churn_output_t *out);

/* The same for any number of rows. Rows and outputs are each laid end to end. */
void churn_score_batch(const churn_input_t *rows, size_t n, churn_output_t *out);

/* The index of the predicted class. */
int churn_classify(const churn_input_t *row);

/* Write the CHURN_N_SCORES scores of each row, as they are before the link. */
void churn_raw_batch(const churn_input_t *rows, size_t n, double *out);

/* Write CHURN_N_TARGETS class indices for each row. */
void churn_classify_batch(const churn_input_t *rows, size_t n, int *out);

/* The label, in UTF-8, whose probability is out[index]. NULL if there is no such output. */
const char *churn_class_name(int index);

/* The code of a text category, given in UTF-8, or CHURN_UNSEEN. */
churn_input_t churn_category_code(int feature, const char *text);

#ifdef __cplusplus
}
#endif

#endif

#if CHURN_TREEPORT_H != 0xa6289403
#error "Another export named churn is already included. Export each with a name of its own."
#endif
