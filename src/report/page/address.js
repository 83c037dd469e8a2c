// The address holds the whole state, so that Back, a reload and a shared link all show the same view.

/** @type {State} */
const DEFAULTS = {
  tab: "", unit: null, find: "", side: "", query: "", item: null, base: null, subset: "", line: "", pins: "",
  table: "", sort: "", zoom: "", focus: "", graph: "",
  all: false, whole: false, unified: false, exact: false, blame: false, timed: false, bare: false,
};

/** The gesture that wrote the address last. */
let lastGesture = "";

/**
 * Adds the state to the browser's history. A gesture that goes on, such as typing or dragging, takes
 * one place there: each of its later steps replaces the one before.
 * @param {string} gesture
 */
function writeAddress(gesture) {
  /** @param {Item | null} item */
  const name = (item) => (item === null ? null : typeof item === "number" ? `r${item}` : `v${item.index}`);
  const fields = Object.entries({ ...state, item: name(state.item), base: name(state.base) });
  const address = `#${new URLSearchParams(fields.filter(([, value]) => value).map(([key, value]) => [key, String(value)]))}`;
  if (address !== location.hash) {
    const goesOn = gesture === "address" || (gesture !== "" && gesture === lastGesture);
    history[goesOn ? "replaceState" : "pushState"](null, "", address);
  }
  lastGesture = gesture;
}

function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  /** @param {string | null} text */
  const item = (text) => {
    const [, kind, number] = /^([rv])(\d+)$/.exec(text ?? "") ?? [];
    return kind === "r" && +number < journal.runCount ? +number : (kind === "v" && versions.entries[+number]) || null;
  };
  const read = Object.entries(DEFAULTS).map(([key, value]) => [key, typeof value === "boolean" ? fields.has(key) : fields.get(key) ?? value]);
  /** @type {State} */
  const wanted = { ...Object.fromEntries(read), item: item(fields.get("item")), base: item(fields.get("base")) };
  if (!Object.hasOwn(tabs(), wanted.tab)) wanted.tab = data.comparison && !data.error ? "compare" : "changes";
  // The innermost run that went wrong is the one to see first.
  const failed = data.error ? journal.runs.outcome.findLastIndex((_, run) => wentWrong(run)) : -1;
  if (!fields.size && failed >= 0) Object.assign(wanted, { unit: unitOf(failed).name, item: itemOf(failed) });
  else if (!fields.size && data.only.length === 1) wanted.unit = data.only[0];
  update(wanted, "address");
}
