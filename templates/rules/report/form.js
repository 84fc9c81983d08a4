// Typing a row shows its answer, and lights up its path and its rules.

const MOST_CLASSES_SHOWN = 4;

function percent(share) {
  const text = (100 * share).toFixed(1);
  if (text === "0.0" && share > 0) return "<0.1%";
  return text === "100.0" && share < 1 ? ">99.9%" : `${text}%`;
}

function answerPart(target, { outputs, chosen }) {
  let words = target.labels[chosen];
  if (chosen === null) {
    const number = String(Number(outputs[0].toPrecision(6)));
    words = target.unit ? say("quantity", { number, unit: target.unit }) : number;
  }
  const verdict = element("strong", "", words);
  verdict.dataset.outputs = outputs.join(" ");
  const likeliest = target.labels
    .map((label, k) => [label, outputs[k]])
    .filter(([, share]) => share > 0)
    .sort((a, b) => b[1] - a[1])
    .slice(0, MOST_CLASSES_SHOWN);
  const shares = likeliest.map(([label, share]) => `${label} ${percent(share)}`).join(" · ");
  const name = say("named", { name: target.name, value: "" });
  return element("span", "part", name, verdict, " ", element("span", "quiet", shares));
}

function answerForm() {
  const row = data.model.features.map(() => NaN);
  let isReadable = true;
  for (const field of byId("row").querySelectorAll("[data-column]")) {
    field.setAttribute("aria-invalid", field.validity.badInput);
    isReadable &&= !field.validity.badInput;
    if (field.value !== "") row[field.dataset.column] = Number(field.value);
  }
  if (!isReadable) {
    byId("answer").replaceChildren(say("not_a_number"));
    light([]);
    return;
  }
  const { answers, rules } = predict(data.model, row);
  const parts = answers.map((answer, k) => answerPart(data.model.targets[k], answer));
  if (rules.length === 1) parts.push(element("span", "quiet", say("leaf", { id: rules[0] })));
  byId("answer").replaceChildren(...parts);
  light(rules);
}

byId("row")?.addEventListener("input", answerForm);
byId("row")?.addEventListener("submit", (event) => {
  event.preventDefault();
  answerForm();
});
byId("row")?.addEventListener("reset", () => {
  for (const field of byId("row").elements) field.removeAttribute("aria-invalid");
  byId("answer").replaceChildren();
  light([]);
});
