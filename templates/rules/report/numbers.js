// Numbers as people type them: 7.25, 7,25, 1,234.5, 1 234,5, or with a Chinese keyboard.

const PLAIN_NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
const DECIMAL_COMMA = /^[-+]?\d*,\d+$/;
const EITHER_WAY = /^[-+]?[1-9]\d{0,2},\d{3}$/;
const GROUPED = /^[-+]?[1-9]\d{0,2}([,.' ])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?$/;

// Returns { value }, which is NaN for an empty field, or { error }.
function readNumber(typed) {
  // NFKC would also turn 10² into 102, so only full-width forms and spaces go through it.
  let text = typed.replace(/[\uff01-\uff5e\s]/g, (character) => character.normalize("NFKC"));
  text = text.replace(/[。｡]/g, ".").replace(/[−–]/g, "-").replace(/’/g, "'").trim();
  if (text === "") return { value: NaN };
  if (EITHER_WAY.test(text)) {
    const [whole, fraction] = [text.replace(",", ""), text.replace(",", ".")];
    return { error: say("ambiguous_number", { whole, fraction }) };
  }
  const isPlain = PLAIN_NUMBER.test(text);
  const groups = isPlain ? null : GROUPED.exec(text);
  if (groups) text = text.replaceAll(groups[1], "");
  if (DECIMAL_COMMA.test(text)) text = text.replace(",", ".");
  const value = PLAIN_NUMBER.test(text) ? Number(text) : NaN;
  if (!Number.isFinite(value)) return { error: say("not_a_number") };
  return { value, isRespelt: text !== typed.trim() };
}
