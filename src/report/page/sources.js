// The source that the IR points to, and the tab that shows it. A line of it is known as `FILE:LINE`,
// where FILE is the number of its file.

/** The text of each line of the source that the report holds. @type {Map<string, string>} */
const sourceLines = new Map();
/** The readable name of each mangled symbol. @type {Map<string, string>} */
const symbols = new Map();

/** @param {Uint8Array} source @param {Uint8Array} names */
function readSources(source, names) {
  for (const line of linesOf(source).slice(0, -1)) {
    const end = line.indexOf(":", line.indexOf(":") + 1);
    sourceLines.set(line.slice(0, end), line.slice(end + 1));
  }
  const lines = linesOf(names);
  for (let at = 0; at + 1 < lines.length; at += 2) symbols.set(lines[at], lines[at + 1]);
}

/** @param {string} origin */
const pathOf = (origin) => data.versions.sources.paths[Number.parseInt(origin, 10)] ?? "";
/** @param {string} origin */
const lineOf = (origin) => origin.split(":")[1];
/** A line as compilers name it, such as `sieve.c:12`. @param {string} origin */
const placeOf = (origin) => `${pathOf(origin).split("/").at(-1)}:${lineOf(origin)}`;

/** The entries that add or remove what comes from this line of the source. @param {string} origin */
const touchingLine = (origin) => versions.touching(versions.origins.map((each) => each === origin));

/** Lists the changes to what comes from a line of the source, or all changes again. @param {string} origin */
function followLine(origin) {
  update({ tab: "changes", line: state.tab === "changes" && state.line === origin ? "" : origin, subset: "", query: "", all: false });
}

/** The lines from which any version of the units in the filter comes. @type {Set<string>} */
const usedLines = new Set();

const sourceList = once(() => {
  /** @param {string} origin */
  const row = (origin) => {
    if (!lineOf(origin)) return el("div", { class: "file", title: pathOf(origin) }, el("b", "", pathOf(origin)));
    const text = sourceLines.get(origin) ?? "(the file could not be read)";
    return el("div", usedLines.has(origin) ? "used" : "dim", el("span", "number", lineOf(origin)), el("span", "", text));
  };
  return new List($("source-lines"), row, (origin, event) => {
    const isMove = event instanceof KeyboardEvent && event.key !== "Enter";
    if (isMove) sourceList().show(sourceList().items, origin);
    else if (usedLines.has(origin)) followLine(origin);
  });
});

/** Shows the lines that the units in the filter come from, each file under its path. */
function showSource() {
  usedLines.clear();
  const onAdded = (/** @type {number} */ shape) => usedLines.add(versions.origins[shape] ?? "");
  for (const entry of versions.entries) if (isInFilter(entry.unit) && !entry.unit.isParent) versions.scan(entry, () => {}, onAdded);
  usedLines.delete("");
  const rows = [];
  for (const [file, origins] of Map.groupBy(usedLines, (origin) => Number.parseInt(origin, 10))) {
    const near = origins.flatMap((origin) => [-3, -2, -1, 0, 1, 2, 3].map((by) => Number(lineOf(origin)) + by));
    const lines = [...new Set(near)].sort((a, b) => a - b).map((line) => `${file}:${line}`);
    const shown = lines.filter((line) => (usedLines.has(line) || sourceLines.has(line)) && holdsQuery(sourceLines.get(line) ?? ""));
    if (shown.length) rows.push([`${file}:`], shown);
  }
  sourceList().empty = whyEmpty("No instruction has a line of the source.");
  sourceList().show(rows.flat(), state.line);
}
