// Sorting and searching the rules.

const ruleRows = [...document.querySelectorAll("#rules tbody tr")];

function sortBy(heading) {
  const column = heading.cellIndex;
  const previous = heading.getAttribute("aria-sort");
  // Evidence is first shown from its largest value down.
  const descends = previous ? previous === "ascending" : column > 2;
  for (const other of heading.parentElement.children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descends ? "descending" : "ascending");
  const keyed = ruleRows.map((row, position) => {
    const [tree, leaf = 0] = row.dataset.rule.split(".").map(Number);
    const keys = column ? [Number(row.cells[column].dataset.value), 0] : [tree, leaf];
    return { row, position, keys };
  });
  const sign = descends ? -1 : 1;
  keyed.sort(
    (a, b) => sign * (a.keys[0] - b.keys[0] || a.keys[1] - b.keys[1]) || a.position - b.position,
  );
  byId("rules").tBodies[0].append(...keyed.map(({ row }) => row));
}

function search(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  let shown = 0;
  for (const row of ruleRows) {
    const text = [...row.cells].slice(0, 3).map((cell) => cell.textContent).join(" ").toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
    shown += !row.hidden;
  }
  byId("matches").textContent = words.length ? say("matches", { shown, count: ruleRows.length }) : "";
}

function light(rules) {
  const lit = new Set(rules);
  for (const row of ruleRows) row.classList.toggle("lit", lit.has(row.dataset.rule));
  return byId("tree") && lightPath(rules);
}

function showRule(rule) {
  byId("row")?.reset();
  if (chooser) {
    chooser.selectedIndex = data.drawings.findIndex(({ cards }) => cards.some((c) => c.rule === rule));
  }
  const leaf = light([rule]);
  if (!leaf) return;
  leaf.tabIndex = -1;
  leaf.focus();
}

byId("search")?.addEventListener("input", (event) => search(event.target.value));
byId("rules")?.addEventListener("click", (event) => {
  const cell = event.target.closest("button")?.parentElement;
  if (cell?.scope === "col") sortBy(cell);
  else if (cell) showRule(cell.parentElement.dataset.rule);
});
