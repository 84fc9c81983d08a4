// Sorting and searching the rules.

const ruleRows = [...document.querySelectorAll("#rules tr[data-rule]")];

// The rules that cover no rows have a body of their own, so they stay last.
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
  for (const { row } of keyed) row.parentElement.append(row);
}

// Only the screen hides the other rules, so that paper always has them all.
function search() {
  const query = byId("search").value;
  const shown = new Set(matchingRows(ruleRows, query));
  for (const row of ruleRows) row.classList.toggle("unmatched", !shown.has(row));
  const empty = byId("empty");
  empty?.classList.toggle("unmatched", !empty.querySelector("[data-rule]:not(.unmatched)"));
  const counts = { shown: shown.size, count: ruleRows.length };
  byId("matches").textContent = query.trim() ? say("matches", counts) : "";
}

function light(rules) {
  const lit = new Set(rules);
  for (const row of ruleRows) row.classList.toggle("lit", lit.has(row.dataset.rule));
  return byId("tree") && lightPath(rules);
}

function showInPicture(rule) {
  if (chooser) {
    chooser.selectedIndex = data.drawings.findIndex(({ cards }) => cards.some((c) => c.rule === rule));
  }
  const leaf = light([rule]);
  if (!leaf) return;
  leaf.tabIndex = -1;
  leaf.focus();
}

function showInTable(rule) {
  const row = byId(`rule-${rule}`);
  if (!row) return showInPicture(rule);
  if (row.classList.contains("unmatched")) {
    byId("search").value = "";
    search();
  }
  light([rule]);
  row.scrollIntoView({ block: "center" });
  row.querySelector("button").focus({ preventScroll: true });
}

if (byId("rules")) {
  byId("search").addEventListener("input", search);
  // After Back or Forward, a browser may put text in the box without an input event.
  addEventListener("pageshow", () => setTimeout(search));
  byId("rules").addEventListener("click", (event) => {
    const cell = event.target.closest("button")?.parentElement;
    if (cell?.scope === "col") sortBy(cell);
    else if (cell) showInPicture(cell.parentElement.dataset.rule);
  });
}
