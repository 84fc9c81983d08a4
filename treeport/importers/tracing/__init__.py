"""Turn steps that compute new columns into a program's expressions, by running them.

1. `sample` takes a few hundred rows of `data=`.
2. `steps` runs each step on stand-ins, which hold the real pandas or numpy object for those rows
   and a symbolic value for each column. `namespace` lets the user's own code take stand-ins.
   `calls` sends each pandas or numpy call to its handler in `operations`, which says what it does
   to the values in `symbolic`. Code that gets one row at a time is in `cells`.
3. `check` compares the trace with the real steps, on edge cases and on single rows.
4. `folding` moves whatever depends on one value into the splits, and `assembly` builds the model.

`tracer` runs these in order. It needs pandas, so it is imported late.

A *statistic* is a value computed over the batch, such as a mean. A *refusal* says why a column
cannot be exported. A *doubt* is a test for the rows to which the export gives no answer.
"""
