// Finding the rules that say what was typed.
//
// A query is cut into the longest phrases that some rule says, and a rule must say them all. So
// "Sex is male" is one phrase, and "dream chinstrap" is two.

// Chinese needs no spaces, so each character is a word.
const WORD = /\d+(?:\.\d+)?|\p{Script=Han}|(?:(?!\p{Script=Han})[\p{L}\p{M}])+|[^\s_,、“”"]/gu;

function wordsOf(text) {
  return text.normalize("NFKC").toLowerCase().match(WORD) ?? [];
}

const spaced = (words) => ` ${words.join(" ")} `;
const JOINER = wordsOf(say("and")).join(" ");
const LINKING_WORDS = new Set(data.linkingPhrases.flatMap(wordsOf));
const sayingsOfRow = new Map();

// "island is one of Biscoe, Dream" also says "island is Dream".
function sayings(row) {
  if (!sayingsOfRow.has(row)) {
    const texts = [...row.querySelectorAll(".condition, .then")].map((cell) => cell.textContent);
    const all = texts.flatMap((text) => [text, ...(implied.get(text) ?? [])]);
    sayingsOfRow.set(row, [texts, all].map((some) => some.map((t) => spaced(wordsOf(t))).join("\n")));
  }
  return sayingsOfRow.get(row);
}
const implied = new Map(data.implied);

function rowsThatSay(rows, words, mayBeUnfinished) {
  const phrase = spaced(words);
  // A lone category is looked for only where it is printed.
  const among = Number(words.some((word) => LINKING_WORDS.has(word)));
  const whole = rows.filter((row) => sayings(row)[among].includes(phrase));
  if (whole.length || !mayBeUnfinished || /\d $/.test(phrase)) return whole;
  return rows.filter((row) => sayings(row)[among].includes(phrase.trimEnd()));
}

function ruleNumberIn(query) {
  const rest = wordsOf(query).join("").replace(wordsOf(say("leaf", { id: "" })).join(""), "#");
  return /^#+(\d+(?:\.\d+)?)$/.exec(rest)?.[1];
}

function matchingRows(rows, query) {
  const id = ruleNumberIn(query);
  if (id) return rows.filter((row) => row.dataset.rule === id);
  const words = wordsOf(query);
  let matching = rows;
  for (let start = 0, end; start < words.length; start = end) {
    let found = [];
    for (end = words.length; end > start; end--) {
      found = rowsThatSay(rows, words.slice(start, end), end === words.length);
      if (found.length) break;
    }
    if (words[start] === JOINER && end <= start + 1) {
      end = start + 1;
      continue;
    }
    // "Sex is" and then "unknown" is a condition that no rule has, not two phrases.
    const dangles = end < words.length && LINKING_WORDS.has(words[end - 1]);
    const resumes = start > 0 && LINKING_WORDS.has(words[start]);
    const kept = new Set(dangles || resumes ? [] : found);
    matching = matching.filter((row) => kept.has(row));
    if (!matching.length) break;
  }
  const numbered = rows.filter((row) => row.dataset.rule === query.trim());
  return [...new Set([...numbered, ...matching])];
}
