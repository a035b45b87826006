// Keeps a name from reordering the text around it. Names also arrive inside the pooler's sentences, so all text is treated alike.

const rightToLeft = String.raw`[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]`;
// A run ends at a quote, a comma or a slash, since another name may follow.
const rightToLeftRun = new RegExp(String.raw`(${rightToLeft}(?:[ _\u200c\u200d-]*${rightToLeft})*)`, "u");

const escaped = character => `\\u${character.codePointAt(0).toString(16).padStart(4, "0")}`;

// textNodes spells out bidi control characters, and isolates each run of right-to-left letters.
export function textNodes(text) {
  const pieces = text.replace(/\p{Bidi_Control}/gu, escaped).split(rightToLeftRun);
  return pieces.map((piece, i) => i % 2 === 1 ? isolated(piece) : piece).filter(Boolean);
}

function isolated(run) {
  const node = document.createElement("bdi");
  node.textContent = run;
  return node;
}
