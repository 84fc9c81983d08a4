// The picture. Cards come in preorder and are never nested, so any depth can be drawn.
// They are placed from left to right while that fits the page, and are otherwise an indented
// outline, so that no card is ever cut off.

const ROW_GAP = 10;
const COLUMN_GAP = 40;
const NARROWEST_COLUMN = 90;
const WIDEST_LINK = 16;
const CARDS_AT_FIRST = 12;
const SMALL_TREE = 33;
// A taller picture could not break between pages, and would leave much of one empty.
const PAPER = { width: 680, height: 420, leastScale: 0.6 };
const SVG = "http://www.w3.org/2000/svg";

const chooser = byId("drawing");
let litRules = new Set();
let isOnPaper = false;

function currentDrawing() {
  const drawing = data.drawings[chooser?.selectedIndex ?? 0];
  if (!drawing.cards[0].children) prepare(drawing);
  return drawing;
}

function prepare({ cards, isLadder }) {
  for (const card of cards) {
    card.above = isLadder ? undefined : cards[card.parent];
    card.children = [];
    card.isOpen = false;
    card.depth = card.above ? card.above.depth + 1 : 0;
    card.ruleCount = card.rule ? 1 : 0;
    card.above?.children.push(card);
  }
  for (const card of [...cards].reverse()) if (card.above) card.above.ruleCount += card.ruleCount;
  let level = [cards[0]];
  while (level.length) {
    const below = level.flatMap((card) => card.children);
    const isOpen = cards.length <= SMALL_TREE || (below.length <= CARDS_AT_FIRST && level[0].depth < 3);
    for (const card of level) card.isOpen = isOpen || !card.above;
    level = isOpen ? below : [];
  }
}

function buildCard(card, isLadder) {
  const box = element(card.children.length ? "button" : "div", card.rule ? "card leaf" : "card");
  if (isLadder && card.parent >= 0 && card.lines[0] !== say("otherwise")) {
    box.dataset.link = say("otherwise");
  }
  const lines = card.lines.map((line) => element("span", "", line));
  if (card.subject) lines.unshift(element("b", "", card.subject), " ");
  box.append(element("span", "condition", ...lines));
  if (card.rule) {
    box.dataset.rule = card.rule;
    box.append(element("strong", "", card.outcome));
  }
  const detail = element("span", "detail", card.detail);
  if (card.children.length) {
    detail.append(element("span", "fold"));
    box.addEventListener("click", () => {
      [card.isOpen, card.isOpenForPath] = [!card.isOpen, false];
      const before = box.getBoundingClientRect().top;
      draw();
      box.focus({ preventScroll: true });
      scrollBy(0, box.getBoundingClientRect().top - before);
    });
  }
  box.append(detail);
  if (card.mix.length) box.append(mixBar(card.mix));
  box.style.setProperty("--colour", card.colour);
  box.style.setProperty("--tint", card.tint);
  box.style.setProperty("--depth", card.depth);
  return box;
}

function mixBar(mix) {
  const bar = element("span", "mix");
  for (const [colour, share] of mix) {
    const stretch = bar.appendChild(element("span", ""));
    stretch.style.background = colour;
    stretch.style.width = `${100 * share}%`;
  }
  return bar;
}

function markPath(cards) {
  for (const card of cards) card.isLit = litRules.has(card.rule);
  for (const card of [...cards].reverse()) if (card.isLit && card.above) card.above.isLit = true;
}

function isUnfolded(card) {
  return isOnPaper || card.isOpen;
}

function draw() {
  const { cards, isLadder } = currentDrawing();
  const tree = byId("tree");
  markPath(cards);
  const shown = cards.filter((card) => {
    card.isShown = !card.above || (card.above.isShown && isUnfolded(card.above));
    return card.isShown;
  });
  const boxes = document.createDocumentFragment();
  for (const card of shown) {
    card.box ??= buildCard(card, isLadder);
    card.box.classList.toggle("lit", card.isLit);
    card.box.style.removeProperty("--width");
    if (card.children.length) {
      card.box.setAttribute("aria-expanded", isUnfolded(card));
      const fold = isUnfolded(card) ? "−" : `+ ${say("some_rules", { count: card.ruleCount })}`;
      card.box.querySelector(".fold").textContent = fold;
    }
    boxes.append(card.box);
  }
  tree.replaceChildren(boxes);
  tree.className = isLadder ? "ladder" : "branches";
  tree.classList.toggle("has-path", cards.some((card) => card.isLit));
  byId("folding").hidden = !cards[0].children.length;
  if (!isLadder && !layOut(tree, shown)) tree.classList.replace("branches", "outline");
}

// False if the cards do not fit side by side.
function layOut(tree, shown) {
  const room = isOnPaper ? PAPER.width / PAPER.leastScale : byId("frame").clientWidth;
  if (shown.some((card) => card.depth * NARROWEST_COLUMN > room)) return false;
  const widths = [];
  for (const card of shown) {
    card.below = isUnfolded(card) ? card.children : [];
    widths[card.depth] = Math.max(widths[card.depth] ?? 0, card.box.offsetWidth + 2);
  }
  let right = 0;
  const lefts = widths.map((width) => (right += width + COLUMN_GAP) - width - COLUMN_GAP);
  if (right - COLUMN_GAP > room) return false;
  for (const card of shown) {
    card.x = lefts[card.depth];
    card.width = widths[card.depth];
    card.box.style.setProperty("--width", `${card.width}px`);
  }
  for (const card of shown) card.height = card.box.offsetHeight;
  stack(shown);
  const [width, height] = [right - COLUMN_GAP, shown[0].band - ROW_GAP];
  const scale = Math.min(1, PAPER.width / width, PAPER.height / height);
  if (isOnPaper && scale < PAPER.leastScale) return false;
  const links = document.createElementNS(SVG, "svg");
  links.setAttribute("aria-hidden", true);
  for (const card of shown) {
    card.box.style.setProperty("--x", `${card.x}px`);
    card.box.style.setProperty("--y", `${card.y}px`);
    if (card.above) links.append(linkTo(card));
  }
  tree.prepend(links);
  const sizes = `--tree-width: ${width}px; --tree-height: ${height}px; --scale: ${scale}`;
  byId("frame").style.cssText = sizes;
  tree.classList.toggle("fits-paper", isOnPaper);
  return true;
}

// Each subtree gets a band of its own, so no two cards can overlap.
function stack(shown) {
  const upwards = [...shown].reverse();
  const middle = (card) => card.y + card.height / 2;
  for (const card of upwards) {
    card.used = card.below.reduce((sum, child) => sum + child.band, 0);
    card.band = Math.max(card.used, card.height + ROW_GAP);
  }
  shown[0].top = 0;
  for (const card of shown) {
    let top = card.top + (card.band - card.used) / 2;
    for (const child of card.below) top = (child.top = top) + child.band;
  }
  for (const card of upwards) {
    const [first, last] = [card.below[0], card.below.at(-1)];
    const centred = first ? (middle(first) + middle(last) - card.height) / 2 : card.top;
    const lowest = card.top + card.band - ROW_GAP - card.height;
    card.y = Math.round(Math.min(Math.max(centred, card.top), lowest));
  }
}

function linkTo(card) {
  const path = document.createElementNS(SVG, "path");
  const [start, end] = [card.above, card].map((each) => each.y + each.height / 2);
  const [left, bend] = [card.x - COLUMN_GAP, card.x - COLUMN_GAP / 2];
  path.setAttribute("d", `M${left} ${start}C${bend} ${start} ${bend} ${end} ${card.x} ${end}`);
  path.setAttribute("stroke", card.colour);
  path.setAttribute("stroke-width", Math.max(card.isLit ? 4 : 1.5, WIDEST_LINK * card.share));
  path.classList.toggle("lit", card.isLit);
  return path;
}

// Open the way to these rules, and close what was opened only for the last ones.
function lightPath(rules) {
  litRules = new Set(rules);
  const { cards } = currentDrawing();
  markPath(cards);
  for (const card of cards) {
    const isOpenAnyway = card.isOpen && !card.isOpenForPath;
    [card.isOpen, card.isOpenForPath] = [isOpenAnyway || card.isLit, !isOpenAnyway && card.isLit];
  }
  draw();
  return cards.find((card) => card.isLit && card.rule)?.box;
}

function openAll(isOpen) {
  for (const card of currentDrawing().cards) {
    [card.isOpen, card.isOpenForPath] = [isOpen || !card.above, false];
  }
  draw();
}

if (byId("tree")) {
  byId("expand").addEventListener("click", () => openAll(true));
  byId("collapse").addEventListener("click", () => openAll(false));
  chooser?.addEventListener("change", () => lightPath(litRules));
  let drawnWidth = innerWidth;
  addEventListener("resize", () => {
    if (innerWidth !== drawnWidth && !isOnPaper) draw();
    drawnWidth = innerWidth;
  });
  draw();
}
