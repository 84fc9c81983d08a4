// The model itself, as treeport's JavaScript export. The rest of the page uses only `answerRow`.
//
// answerRow(row) takes a number or a category's code for each feature, and NaN where it is missing.
// It returns { answers, columns, rules }. There is an answer { outputs, chosen } for each target,
// where `chosen` is a class index, NaN for none, or null for a regression. `columns` has the values
// that the rules test, and `rules` the id of each rule that the row meets.

const answerRow = (() => {
  const scoreRow = (() => {
{{ model_code | safe }}
    return score;
  })();
  const { outputCounts, labelCount, columnCount, ruleIds } = data.model;

  return (row) => {
    const values = scoreRow(row);
    const take = (count) => values.splice(0, count);
    const [outputs, labels] = [outputCounts.map(take), take(labelCount)];
    return {
      answers: outputs.map((own, k) => ({ outputs: own, chosen: labels[k] ?? null })),
      columns: take(columnCount),
      rules: values.map((position) => ruleIds[position]),
    };
  };
})();
