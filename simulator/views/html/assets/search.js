// The words of a search, and their hits on the page.

const folded = (text) => text.normalize("NFKC").toLowerCase();

// Beside a Japanese letter, a comma parts words as 、 does.
const WORD = /(?:[^\s、「」『』,]|(?<![^ -~]),(?![^ -~]))+/.source;
const TERM = new RegExp(`["“”「『]([^"“”」』]+)["“”」』]|${WORD}: ${WORD}|[\\d,.]+ ms\\b|${WORD}`, "g");

// Spaces and 、 part the terms, except in "a quoted phrase", after the colon of `age: 34`, and in `500 ms`.
function searchTerms(search) {
  const found = folded(search).replace(/\s+/g, " ").matchAll(TERM);
  return [...found].map(([term, quoted]) => quoted ?? term);
}

// The page writes `age: 34`, and Japanese has no space after its colon.
const spellingsOf = (term) => [...new Set([term, ...[":", ": "].map((colon) => term.replace(/: ?(?=.)/g, colon))])];

// The [start, end) of each hit in the text as written, whose length folding may change.
function hitsIn(text, terms) {
  const whole = folded(text), present = terms.flatMap(spellingsOf).filter((term) => whole.includes(term));
  if (!present.length) return [];
  const starts = [], ends = [];
  let searched = "";
  // A letter is folded with its marks: ﾄ and ﾞ become one ド.
  for (const { 0: letter, index } of text.matchAll(/.[\p{M}ﾞﾟ]*/gsu)) {
    searched += folded(letter);
    while (starts.length < searched.length) {
      starts.push(index);
      ends.push(index + letter.length);
    }
  }
  const hits = [];
  for (const term of present) {
    for (let at = searched.indexOf(term); at >= 0; at = searched.indexOf(term, at + term.length)) {
      hits.push([starts[at], ends[at + term.length - 1]]);
    }
  }
  return hits.sort((a, b) => a[0] - b[0]);
}

const isTiming = (term) => term.endsWith(" ms");

// Every transcript has the same captions, so in those only a timing is a hit.
function highlight(root, terms) {
  if (!terms.length) return;
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT), texts = [];
  while (walker.nextNode()) texts.push(walker.currentNode);
  for (const node of texts) {
    const parts = [];
    let done = 0;
    for (const [start, end] of hitsIn(node.data, node.parentElement.closest(".caption") ? terms.filter(isTiming) : terms)) {
      if (end <= done) continue;
      parts.push(node.data.slice(done, Math.max(start, done)), element("mark", "", node.data.slice(Math.max(start, done), end)));
      done = end;
    }
    if (!parts.length) continue;
    node.parentElement.closest(".bubble")?.closest(".reasoning")?.setAttribute("open", "");
    node.replaceWith(...parts, node.data.slice(done));
  }
}
