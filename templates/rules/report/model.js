// The model itself, with its thresholds in full. The rest of the page uses only `answerRow`.
//
// answerRow(row) takes a number or a category's code for each feature, and NaN where it is missing.
// It returns { answers, rules }. There is an answer { outputs, chosen } for each target, where
// `chosen` is a class index or null, and `rules` has the id of each rule that the row meets.

const answerRow = (() => {
  const LINKS = {
    identity: (z) => z,
    sigmoid: (z) => 1 / (1 + Math.exp(-z)),
    exp: Math.exp,
    softplus: (z) => Math.max(z, 0) + Math.log1p(Math.exp(-Math.abs(z))),
    signed_square: (z) => z * Math.abs(z),
    step: (z) => (z > 0 ? 1 : 0),
  };

  function asTested(feature, x) {
    const [low, high] = feature.missing ?? [NaN, NaN];
    if (x >= (low ?? -Infinity) && x <= (high ?? Infinity)) return NaN;
    if (feature.coding === "truncate") return Math.trunc(x);
    return feature.coding === "floor32" ? Math.floor(Math.fround(x)) : x;
  }

  // Null where a rule of an ordered list does not match.
  function leafOf(tree, tested) {
    let node = tree.nodes[0];
    while (Array.isArray(node)) {
      const [column, first, missing, test, other] = node;
      const x = tested[column];
      let child = missing;
      if (!Number.isNaN(x)) child = other < 0 ? Number(x > (test ?? Infinity)) : (test[x] ?? other);
      node = tree.nodes[first + child];
    }
    return node;
  }

  function valuesOf(leaf, inputs) {
    if (!leaf.terms || leaf.terms.some(([column]) => Number.isNaN(inputs[column]))) {
      return leaf.values;
    }
    return [leaf.terms.reduce((sum, [column, factor]) => sum + factor * inputs[column], leaf.intercept)];
  }

  function weightedMedian(values, weights) {
    const order = values.map((_, k) => k).sort((a, b) => values[a] - values[b]);
    const half = order.reduce((sum, k) => sum + weights[k], 0) / 2;
    let running = 0;
    return values[order.find((k) => (running += weights[k]) >= half)];
  }

  function scoresOf(model, leaves, inputs) {
    if (model.aggregation === "first_match") return leaves[0].values;
    if (model.aggregation === "weighted_median") {
      return [weightedMedian(leaves.map((leaf) => leaf.values[0]), model.weights)];
    }
    const scores = [...model.start];
    leaves.forEach((leaf, k) => {
      valuesOf(leaf, inputs).forEach((value, j) => (scores[model.trees[k].firstScore + j] += value));
    });
    return scores.map((score) => score / model.divisor);
  }

  function linked(link, scores) {
    let values = scores.map((score) => link.scale * score);
    if (link.kind === "softmax") {
      const top = Math.max(...values);
      const powers = values.map((z) => Math.exp(z - top));
      const total = powers.reduce((sum, power) => sum + power);
      values = powers.map((power) => power / total);
    } else {
      values = values.map((z) => LINKS[link.kind](z));
    }
    return values.map((value) => link.factor * value + link.offset);
  }

  function classOf(cut, scores) {
    if (!cut) return scores.indexOf(Math.max(...scores));
    const wins = cut.inclusive ? scores[cut.score] >= cut.value : scores[cut.score] > cut.value;
    return wins ? cut.winner : 1 - cut.winner;
  }

  function predict(model, row) {
    const inputs = [...row];
    const tested = row.map((x, column) => asTested(model.features[column], x));
    const lookups = model.lookups.map((tree) => leafOf(tree, tested));
    for (const leaf of lookups) {
      inputs.push(leaf.values[0]);
      tested.push(leaf.values[0]);
    }
    let leaves = model.trees.map((tree) => leafOf(tree, tested));
    if (model.aggregation === "first_match") leaves = [leaves.find(Boolean)];
    const scores = scoresOf(model, leaves, inputs);
    let next = 0;
    const answers = model.targets.map((target) => {
      const own = scores.slice(next, (next += target.scoreCount));
      const outputs = linked(target.link, own);
      if (target.classCount > outputs.length) outputs.unshift(1 - outputs[0]);
      return { outputs, chosen: target.classCount ? classOf(target.cut, own) : null };
    });
    if (model.sorts) answers.sort((a, b) => a.outputs[0] - b.outputs[0]);
    return { answers, rules: [...lookups, ...leaves].map((leaf) => leaf.rule) };
  }

  return (row) => predict(data.model, row);
})();
