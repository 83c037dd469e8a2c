// Draws a diff: folded, word by word, and a screenful at a time.

const CONTEXT = 3;
const BATCH = 200;
const WORDS = /\s*(?:[%@!#]?"[^"]*"|[%@!#]?-?[\w.$]+|\S)|\s+/g;

/**
 * The diff that is shown. `colours` has the followed values by their names in the newer version.
 * @typedef {Comparison & { before: Entry, after: Entry, isAlone: boolean, written: Entry[] | null, colours: Map<string, number> }} View
 * @typedef {DiffRow | { fold: DiffRow[] }} Piece
 */

/** @type {View | null} */
let shownDiff = null;

/** Shows `after` beside `before`. If they are the same entry, it is shown alone. @param {Entry} before @param {Entry} after */
function showDiff(before, after) {
  const comparison = compare(before, after);
  const rows = rowsOf(comparison, state.exact);
  const isAlone = !rows.some(([, , differs]) => differs);
  const written = state.blame && after.why !== "assembly" ? writers(after) : null;
  /** @type {View} */
  const view = (shownDiff = { ...comparison, before, after, isAlone, written, colours: new Map() });
  view.colours = pinColours(view);
  /** @param {DiffRow} row */
  const isFound = ([left, right]) =>
    (state.query !== "" && right >= 0 && holdsQuery(versions.line(view.text, right))) ||
    [versions.origins[view.old.shapes[left]], versions.origins[view.text.shapes[right]]].includes(state.line);
  const hasFound = (state.query || state.line) && rows.some(isFound);
  // While a line of the source is followed, the changes to other lines are folded too.
  const isWanted = (/** @type {DiffRow} */ row) => isFound(row) || (row[2] && !(state.line && hasFound));
  const pieces = state.whole || (isAlone && !hasFound) ? rows : folded(rows, isWanted);
  const heading = (/** @type {Entry} */ entry) => el("span", { class: "code", title: versionName(entry) }, versionName(entry));
  const hasHeadings = state.base !== null && !isAlone && !state.unified;
  fill($("diff"), hasHeadings && el("div", "line headings", heading(before), heading(after), written && el("span", "writer")));
  appendPieces(view, inColumns(pieces), (nodes) => $("diff").append(...nodes));
}

/** The rows, with each long stretch far from any that is `wanted` as one fold. @param {DiffRow[]} rows @param {(row: DiffRow) => boolean} wanted */
function folded(rows, wanted) {
  const near = new Uint8Array(rows.length);
  for (const at of where(rows.length, (at) => wanted(rows[at]))) near.fill(1, Math.max(0, at - CONTEXT), at + CONTEXT + 1);
  /** @type {Piece[]} */
  const pieces = [];
  for (let at = 0; at < rows.length; ) {
    const next = near.indexOf(1, at);
    const end = next < 0 ? rows.length : next;
    if (end - at > 2) pieces.push({ fold: rows.slice(at, (at = end)) });
    else pieces.push(rows[at++]);
  }
  return pieces;
}

/** In one column, each stretch of changes shows its old lines and then its new ones. @param {Piece[]} pieces */
function inColumns(pieces) {
  if (!state.unified) return pieces;
  /** @type {Piece[][]} */
  const [ordered, added] = [[], []];
  for (const piece of pieces) {
    if ("fold" in piece || !piece[2]) {
      for (const row of added.splice(0)) ordered.push(row);
      ordered.push(piece);
      continue;
    }
    if (piece[0] >= 0) ordered.push([piece[0], piece[1], true, true]);
    if (piece[1] >= 0) added.push(piece);
  }
  return ordered.concat(added);
}

/** @param {View} view @param {Piece[]} pieces @param {(nodes: HTMLElement[]) => void} place */
function appendPieces(view, pieces, place, from = 0) {
  /** @type {HTMLElement[]} */
  const nodes = [];
  let origin;
  for (const piece of pieces.slice(from, from + BATCH)) {
    if ("fold" in piece) {
      nodes.push(foldRow(view, piece.fold));
      origin = undefined;
      continue;
    }
    const own = versions.origins[piece[1] < 0 || piece[3] ? view.old.shapes[piece[0]] : view.text.shapes[piece[1]]];
    if (own && own !== origin && !state.bare) nodes.push(sourceRow(own));
    origin = own ?? origin;
    nodes.push(diffRow(view, piece));
  }
  if (from + BATCH < pieces.length) {
    const more = el("div", "fold", plural(pieces.length - from - BATCH, "more line"));
    const observer = new IntersectionObserver((seen) => {
      if (!seen.at(-1)?.isIntersecting) return;
      observer.disconnect();
      appendPieces(view, pieces, (next) => more.replaceWith(...next), from + BATCH);
    }, { root: $("diff"), rootMargin: "1000px" });
    observer.observe(more);
    nodes.push(more);
  }
  place(nodes);
}

/** @param {string} origin */
function sourceRow(origin) {
  const title = `${pathOf(origin)}:${lineOf(origin)}\nClick to follow this line through the passes.`;
  const attributes = { class: `source ${origin === state.line ? "followed" : ""}`, title, onclick: () => followLine(origin) };
  return el("button", attributes, el("span", "place", placeOf(origin)), sourceLines.get(origin)?.trim());
}

/** @param {View} view @param {DiffRow[]} rows */
function foldRow(view, rows) {
  // As in a patch, the nearest line that is not indented says where the next hunk is.
  const heading = rows.findLast(([, line]) => line >= 0 && /^[^\s;}]/.test(versions.shapes[view.text.shapes[line]]));
  const place = heading && rows[rows.length - 1][1] < view.kept.length - 1 ? versions.line(view.text, heading[1]) : "";
  const changed = rows.filter((row) => row[2]).length;
  const onclick = () => appendPieces(view, inColumns(rows), (nodes) => row.replaceWith(...nodes));
  const row = el("button", { class: "fold", onclick }, `⋯ ${plural(rows.length, "line")}${changed ? `, ${count(changed)} changed` : ""}   ${place}`);
  return row;
}

/** One side of a row, as its words and the names that those stand for. @param {Listing} text @param {number} line */
function wordsOf(text, line) {
  const source = line < 0 ? "" : versions.line(text, line);
  const words = [...(source.match(WORDS) ?? [])];
  // A label goes by the name that its uses give it.
  const plain = words.map((word, at) => (at === 0 && words[1] === ":" && /^[\w.$]+$/.test(word) ? `%${word}` : word.trim()));
  const names = plain.map((name) => (/^%\d+$/.test(name) ? `%${Number(name.slice(1)) + namingOf(text).bases[line]}` : name));
  return { line, source, words, plain, names, origin: versions.origins[text.shapes[line]] };
}

/** @param {View} view @param {DiffRow} row */
function diffRow(view, [left, right, differs, onlyLeft]) {
  const [old, text] = [wordsOf(view.old, left), wordsOf(view.text, right)];
  const keys = state.exact ? [old.plain, text.plain] : [old.names.map((name) => renamedIn(view.renamed, name)), text.names];
  const marks = differs ? differing(keys[0], keys[1]) : [[], []];
  const cells = [old, text].map((side, at) => sideCells(view, side, at === 1, differs, marks[at]));
  // The heading above the row has the source of the newer line, so the older one names its own.
  if (old.origin && right >= 0 && old.origin !== text.origin && !state.bare) cells[0][1].append(el("span", "readable", placeOf(old.origin)));
  const writer = !onlyLeft && view.written?.[right];
  const blame = view.written && el("span", "writer", writer && link(titleOf(writer), () => choose(writer)));
  return el("div", "line", view.isAlone || state.unified ? cells[onlyLeft ? 0 : 1] : cells, blame);
}

/** @param {View} view @param {ReturnType<typeof wordsOf>} side @param {boolean} isNew @param {boolean} differs @param {boolean[]} marks */
function sideCells(view, { line, source, words, names, origin }, isNew, differs, marks) {
  if (line < 0) return [el("span", "number void"), el("span", "code void")];
  const change = differs ? (isNew ? "new" : "gone") : "";
  const isFound = (state.query && holdsQuery(source)) || origin === state.line;
  const code = el("span", `code ${change} ${isFound ? "found" : ""}`);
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
  const readable = new Set(names.map((name) => symbols.get(name.replace(/^@?"?|"$/g, ""))).filter(Boolean));
  append(code, [...readable].map((name) => el("span", "readable", name)));
  return [el("span", `number ${change}`, String(line + 1)), code];
}

/** What a name of the older version is called in the newer. One that is gone matches nothing. @param {number[][]} renamed @param {string} name */
function renamedIn(renamed, name) {
  const series = SIGILS.indexOf(name[0]);
  if (series < 0 || !/^.\d+$/.test(name)) return name;
  return name[0] + (renamed[series][+name.slice(1)] ?? ` gone ${name}`);
}

/** The values that the user follows, each as `ENTRY:NAME`. */
const pins = () => state.pins.split("\n").filter(Boolean);

/** The colour of each followed value, by its name in the newer version of `view`. @param {View} view */
function pinColours({ before, after, renamed }) {
  const colours = new Map();
  pins().forEach((pin, colour) => {
    // A value that the change removes is still to be seen in the older version.
    colours.set(renamedIn(renamed, nameAt(pin, before)), colour).set(nameAt(pin, after), colour);
  });
  return colours;
}

/** What a followed value is called in `entry`, or "" if it is not there. @param {string} pin @param {Entry} entry */
function nameAt(pin, entry) {
  const [origin, name] = [versions.entries[Number.parseInt(pin, 10)], pin.slice(pin.indexOf(":") + 1)];
  const series = /^.\d+$/.test(name) ? SIGILS.indexOf(name[0]) : -1;
  if (series < 0 || origin === entry) return name;
  if (origin?.unit !== entry.unit || !origin.offset) return "";
  const number = +name.slice(1);
  const found = origin.index < entry.index ? compareStepwise(origin, entry).renamed[series][number] : compareStepwise(entry, origin).renamed[series].indexOf(number);
  return found >= 0 ? name[0] + found : "";
}

/** @param {HTMLElement} span @param {View} view */
function colourOf({ dataset: { value = "", side } }, view) {
  return view.colours.get(side === "before" ? renamedIn(view.renamed, value) : value);
}

/** Starts or stops following the value that was clicked. @param {HTMLElement} span */
function togglePin(span) {
  if (!shownDiff || !span.dataset.value || !getSelection()?.isCollapsed) return;
  const [all, known] = [pins(), colourOf(span, shownDiff)];
  if (known === undefined) all.push(`${shownDiff[span.dataset.side === "before" ? "before" : "after"].index}:${span.dataset.value}`);
  else all.splice(known, 1);
  update({ pins: all.join("\n") });
}

/** Colours the rows that are there, so that open folds and the scroll position stay. */
function repaintPins() {
  if (!shownDiff) return;
  shownDiff.colours = pinColours(shownDiff);
  for (const span of $("diff").querySelectorAll("span")) if (span.dataset.value) paintPin(span, shownDiff);
}

/** @param {HTMLElement} span @param {View} view */
function paintPin(span, view) {
  const colour = colourOf(span, view);
  span.classList.toggle("pin", colour !== undefined);
  if (colour !== undefined) span.style.setProperty("--pin", String(colour));
}
