// Typing a row shows its answer, and lights up its path and its rules.

const MOST_CLASSES_SHOWN = 4;
const fields = [...document.querySelectorAll("#row [data-column]")];
const listed = (items) => items.join(say("comma"));

function percent(share) {
  const text = (100 * share).toFixed(1);
  if (text === "0.0" && share > 0) return "<0.1%";
  return text === "100.0" && share < 1 ? ">99.9%" : `${text}%`;
}

// A field's value, with an error or a remark about it.
function readField(field) {
  const { name, range } = data.form.fields[field.dataset.column];
  if (field.options) return { name, value: field.value === "" ? NaN : Number(field.value) };
  if (field.type === "date") return { name, value: field.valueAsNumber / 1000 };
  const { value, error, isRespelt } = readNumber(field.value);
  const isOutside = range && (value < range[0] || value > range[1]);
  const remarks = [
    error,
    isRespelt && say("read_as", { number: value }),
    isOutside && say("outside_range", { low: range[0], high: range[1] }),
  ];
  return { name, value, error, isOutside, remark: remarks.filter(Boolean).join(" ") };
}

const shortly = (number) => String(Number(number.toPrecision(6)));

function verdict(target, { outputs, chosen }) {
  let words = target.labels[chosen];
  if (chosen === null) {
    const number = shortly(outputs[0]);
    words = target.unit ? say("quantity", { number, unit: target.unit }) : number;
  }
  const strong = element("strong", "", words);
  strong.dataset.outputs = outputs.join(" ");
  const subject = say("equals", { name: target.name, value: "" });
  return element("p", "verdict", `${data.form.opening} `, subject, strong);
}

// It says whose percentages they are: the model's, or a summary's account of the model.
function shares(target, { outputs, chosen }) {
  if (chosen === null) return data.form.aboutValue ? [element("p", "", data.form.aboutValue)] : [];
  const likeliest = target.classNames
    .map((name, k) => [name, outputs[k]])
    .filter(([, share]) => share > 0)
    .sort((a, b) => b[1] - a[1])
    .slice(0, MOST_CLASSES_SHOWN);
  const parts = likeliest.map(([name, share]) => say("value_for", { name, value: percent(share) }));
  return [element("p", "", say(data.form.aboutShares, { shares: listed(parts) }))];
}

function reasons(rules, columns) {
  if (!rules.length) return [];
  if (!data.form.rules) return [element("p", "", say("from_trees", { count: data.form.treeCount }))];
  const id = rules.at(-1);
  const conditions = data.form.rules[id].map((k) => data.form.conditions[k]);
  const link = element("a", "", say("leaf", { id }));
  link.href = `#rule-${id}`;
  link.addEventListener("click", (event) => {
    event.preventDefault();
    showInTable(id);
  });
  const key = conditions.length ? "because" : id === "1" ? "every_row" : "by_default";
  const [before, after] = data.phrases[key].split("{rule}");
  const items = conditions.map(([column, words]) => {
    const [value, isComputed] = [columns[column], data.form.isComputed[column]];
    let remark = isComputed && say("here", { value: shortly(value) });
    if (Number.isNaN(value)) remark = say(isComputed ? "no_value" : "sent_here");
    return element("li", "", words, ...(remark ? [element("em", "", ` (${remark})`)] : []));
  });
  return [element("p", "", before, link, after ?? ""), element("ul", "", ...items)];
}

function cautions(entries) {
  const groups = {
    left_empty: entries.filter(({ value }) => Number.isNaN(value)),
    outside_ranges: entries.filter(({ isOutside }) => isOutside),
  };
  return Object.entries(groups)
    .filter(([, found]) => found.length)
    .map(([key, found]) => element("p", "", say(key, { names: listed(found.map((e) => e.name)) })));
}

function remarkOn(field, { error, remark = "" }) {
  field.setAttribute("aria-invalid", Boolean(error));
  byId(`remark-${field.dataset.column}`).textContent = remark;
}

function answerForm() {
  const row = Array(data.form.featureCount).fill(NaN);
  const entries = fields.map(readField);
  fields.forEach((field, k) => {
    remarkOn(field, entries[k]);
    row[field.dataset.column] = entries[k].value;
  });
  const error = entries.find((entry) => entry.error)?.error;
  if (error) {
    byId("answer").replaceChildren(error);
    light([]);
    return;
  }
  const { answers, columns, rules } = answerRow(row);
  const said = answers.flatMap((answer, k) => {
    const target = data.form.targets[k];
    if (Number.isNaN(answer.chosen ?? answer.outputs[0])) return [element("p", "verdict", say("no_model_answer"))];
    return [verdict(target, answer), ...shares(target, answer)];
  });
  byId("answer").replaceChildren(...said, ...reasons(rules, columns), ...cautions(entries));
  light(rules);
}

function clearAnswer() {
  for (const field of fields) remarkOn(field, {});
  byId("answer").replaceChildren();
  light([]);
}

if (byId("row")) {
  byId("row").addEventListener("input", answerForm);
  byId("row").addEventListener("reset", clearAnswer);
  byId("row").addEventListener("submit", (event) => {
    event.preventDefault();
    answerForm();
  });
  // After Back or Forward, the fields may no longer hold what the answer was for.
  addEventListener("pageshow", () => {
    setTimeout(() => {
      if (fields.some((field) => field.value)) answerForm();
    });
  });
}
