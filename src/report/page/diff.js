// Draws a diff: folded, word by word, and a screenful at a time.

const CONTEXT = 3;
const BATCH = 200;
const WORDS = /\s*(?:[%@!#]?"[^"]*"|[%@!#]?-?[\w.$]+|\S)|\s+/g;

/** The values that the user follows, each as its name in one version. */
const pins = [];

/** Shows `after` beside `before`. If they are the same entry, it is shown alone. */
function showDiff(before, after) {
  const comparison = compare(before, after);
  const rows = rowsOf(comparison, state.exact);
  const isAlone = before === after || !rows.some(([, , differs]) => differs);
  const view = { ...comparison, before, after, isAlone, written: state.blame && writers(after) };
  view.colours = pinColours(view);
  const isFound = ([, right]) => state.query && right >= 0 && holdsQuery(versions.line(view.text, right));
  const pieces = isAlone || state.whole ? rows : folded(rows, (row) => row[2] || isFound(row));
  $("diff").replaceChildren();
  $("diff").onclick = (event) => togglePin(event.target.dataset, view);
  appendPieces(view, inColumns(pieces), (nodes) => $("diff").append(...nodes));
}

/** The rows, with each long stretch far from any that is `wanted` as one fold. */
function folded(rows, wanted) {
  const near = new Uint8Array(rows.length);
  rows.forEach((row, at) => wanted(row) && near.fill(1, Math.max(0, at - CONTEXT), at + CONTEXT + 1));
  const pieces = [];
  for (let at = 0; at < rows.length; ) {
    const next = near.indexOf(1, at);
    const end = next < 0 ? rows.length : next;
    if (end - at > 2) pieces.push({ fold: rows.slice(at, (at = end)) });
    else pieces.push(rows[at++]);
  }
  return pieces;
}

/** In one column, each stretch of changes shows its old lines and then its new ones. */
function inColumns(pieces) {
  if (!state.unified) return pieces;
  const [ordered, added] = [[], []];
  const flush = () => added.splice(0).forEach((piece) => ordered.push(piece));
  for (const piece of pieces) {
    if (piece[2] && piece[0] >= 0) ordered.push([...piece, "left"]);
    if (piece[2] && piece[1] >= 0) added.push(piece);
    if (!piece[2]) flush(), ordered.push(piece);
  }
  flush();
  return ordered;
}

function appendPieces(view, pieces, place, from = 0) {
  const nodes = pieces.slice(from, from + BATCH).map((piece) => (piece.fold ? foldRow(view, piece.fold) : diffRow(view, piece)));
  if (from + BATCH < pieces.length) {
    const more = el("div", "fold", `${plural(pieces.length - from - BATCH, "more line")}`);
    const observer = new IntersectionObserver((seen) => {
      if (!seen.at(-1).isIntersecting) return;
      observer.disconnect();
      appendPieces(view, pieces, (next) => more.replaceWith(...next), from + BATCH);
    }, { root: $("diff"), rootMargin: "1000px" });
    observer.observe(more);
    nodes.push(more);
  }
  place(nodes);
}

function foldRow(view, rows) {
  // As in a patch, the nearest line that is not indented says where the next hunk is.
  const heading = rows.findLast(([, line]) => /^[^\s;}]/.test(versions.shapes[view.text.shapes[line]]));
  const where = heading && rows.at(-1)[1] < view.kept.length - 1 ? versions.line(view.text, heading[1]) : "";
  const row = el("div", "fold", `⋯ ${plural(rows.length, "line")}   ${where}`);
  row.onclick = () => appendPieces(view, rows, (nodes) => row.replaceWith(...nodes));
  return row;
}

function diffRow(view, [left, right, differs, side]) {
  const sides = [[view.old, left, "gone"], [view.text, right, "new"]].map(([text, line, change], isNew) => {
    const source = line < 0 ? "" : versions.line(text, line);
    const words = source.match(WORDS) ?? [];
    const names = words.map((word, at) => nameOf(word.trim(), at === 0 && words[1] === ":"));
    const keys = isNew ? names : names.map((name) => renamedIn(view.renamed, name));
    return { line, source, words, names, keys, isNew, change: differs ? change : "" };
  });
  const marks = differs ? differing(...sides.map((each) => (state.exact ? each.names : each.keys))) : [[], []];
  const cells = sides.map((each, at) => sideCells(view, each, marks[at]));
  const writer = view.written && side !== "left" && view.written[right];
  const blame = view.written && el("span", "writer", writer && link(titleOf(writer), () => choose(writer)));
  const shown = view.isAlone || state.unified ? cells[side === "left" ? 0 : 1] : cells;
  return el("div", "line", shown, blame);
}

function sideCells(view, { line, source, words, names, isNew, change }, marks) {
  if (line < 0) return [el("span", "number void"), el("span", "code void")];
  const code = el("span", `code ${change} ${state.query && holdsQuery(source) ? "found" : ""}`);
  let isComment = false;
  words.forEach((word, at) => {
    const name = names[at];
    isComment ||= name === ";" && at < words.length - 1;
    const sort = name[0] === "%" ? "name" : isComment ? "comment" : name[0] === "@" ? "global" : /^(-?\d|")/.test(name) ? "literal" : "";
    const span = el("span", `${sort} ${marks[at] ? "differs" : ""}`, word.trimStart());
    if (/\w/.test(name)) {
      Object.assign(span.dataset, { value: name, side: isNew ? "after" : "before" });
      paintPin(span, view);
    }
    code.append(word.slice(0, word.length - word.trimStart().length), span);
  });
  return [el("span", `number ${change}`, String(line + 1)), code];
}

/** A label goes by the name that its uses give it. */
const nameOf = (word, isLabel) => (isLabel && /^[\w.$]+$/.test(word) ? `%${word}` : word);

/** What a name of the older version is called in the newer. One that is gone matches nothing. */
function renamedIn(renamed, name) {
  const series = SIGILS.indexOf(name[0]);
  if (series < 0 || !/^.\d+$/.test(name)) return name;
  return name[0] + (renamed[series][+name.slice(1)] ?? ` gone ${name}`);
}

/** The colour of each followed value, by its name in the newer version of `view`. */
function pinColours({ before, after, renamed }) {
  const colours = new Map();
  pins.forEach((pin, colour) => {
    // A value that the change removes is still to be seen in the older version.
    colours.set(renamedIn(renamed, nameAt(pin, before)), colour).set(nameAt(pin, after), colour);
  });
  return colours;
}

/** What a followed value is called in `entry`, or "" if it is not there. */
function nameAt({ entry: origin, name }, entry) {
  const series = /^.\d+$/.test(name) ? SIGILS.indexOf(name[0]) : -1;
  if (series < 0 || origin === entry) return name;
  if (origin.unit !== entry.unit) return "";
  const number = +name.slice(1);
  const found = origin.index < entry.index ? compare(origin, entry).renamed[series][number] : compare(entry, origin).renamed[series].indexOf(number);
  return found >= 0 ? name[0] + found : "";
}

function togglePin({ value, side }, view) {
  if (!value || !getSelection().isCollapsed) return;
  const known = view.colours.get(side === "before" ? renamedIn(view.renamed, value) : value);
  if (known >= 0) pins.splice(known, 1);
  else pins.push({ entry: view[side], name: value });
  // The rows stay, so that open folds and the scroll position do.
  view.colours = pinColours(view);
  for (const span of $("diff").querySelectorAll("[data-value]")) {
    paintPin(span, view);
  }
}

function paintPin(span, view) {
  const { value, side } = span.dataset;
  const colour = view.colours.get(side === "before" ? renamedIn(view.renamed, value) : value);
  span.classList.toggle("pin", colour >= 0);
  if (colour >= 0) span.style.setProperty("--pin", colour);
}
