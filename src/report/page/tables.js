// Draws the tables of a tab, one at a time. summaries.js and sizes.js say what is in them.

/** How many rows are drawn at first, and how many more on each request. */
const MAX_ROWS = 200;

/** By the id under which the address knows each. @type {Record<string, Table>} */
const TABLES = {};

/** @param {string} tab */
const tablesOf = (tab) => Object.keys(TABLES).filter((id) => TABLES[id].tab === tab);

function showTables() {
  const ids = tablesOf(state.tab);
  const id = ids.includes(state.table) ? state.table : ids[0];
  const [table, columns, rows] = [TABLES[id], TABLES[id].columns(), TABLES[id].rows()];
  const choices = choice("table", ids.map((id) => [id, TABLES[id].title]), id, (table) => update({ table }));
  fill($("tables"),
    el("div", "lead", ids.length > 1 ? choices : el("h2", "", table.title), el("p", "", table.about()), rows.length > 0 && table.figure?.()),
    rows.length ? drawTable(id, columns, rows) : el("p", "empty", whyEmpty(table.none)));
}

/** The column by which a table is sorted, and whether upwards. @param {string} id @param {Column[]} columns */
function sortOf(id, columns) {
  const [, column, way] = state.sort.split(",").find((sort) => sort.startsWith(`${id}.`))?.split(".") ?? [];
  const at = columns[Number(column)] ? Number(column) : TABLES[id].sortedBy ?? columns.length - 1;
  return { at, isUp: way === "up" };
}

/** @param {string} id @param {Column[]} columns @param {TableRow[]} rows */
function drawTable(id, columns, rows) {
  const sorted = sortOf(id, columns);
  rows.sort(({ values: { [sorted.at]: a } }, { values: { [sorted.at]: b } }) =>
    (sorted.isUp ? 1 : -1) * (typeof a === "number" ? a - Number(b) : a.localeCompare(String(b))));
  const headings = columns.map(({ heading, format }, at) => {
    // A second click reverses the order. A first one puts large figures, or early names, on top.
    const isUp = at === sorted.at ? !sorted.isUp : !format;
    const others = state.sort.split(",").filter((sort) => sort && !sort.startsWith(`${id}.`));
    const onclick = () => update({ sort: [...others, `${id}.${at}.${isUp ? "up" : "down"}`].join(",") });
    const order = at === sorted.at ? (sorted.isUp ? "ascending" : "descending") : "";
    return el("th", { class: format ? "figure" : "", "aria-sort": order, onclick }, el("button", { id: `sort-${at}` }, heading));
  });

  const most = columns.map((_, at) => rows.reduce((most, row) => Math.max(most, Math.abs(Number(row.values[at])) || 0), 0));
  /** @param {string | number} value @param {number} at */
  const cell = (value, at) => {
    const { format } = columns[at];
    if (!format || typeof value !== "number") return el("td", "", String(value));
    const sign = format === signed && value ? (value > 0 ? "grew" : "shrank") : "";
    return el("td", { class: `figure ${sign}`, style: `--share: ${(100 * Math.abs(value)) / (most[at] || 1)}%` }, format(value));
  };
  /** @param {TableRow} row */
  const drawRow = ({ values, open }) => {
    /** @param {KeyboardEvent & { target: HTMLElement }} event */
    const onkeydown = (event) => {
      const next = { ArrowDown: event.target.nextElementSibling, ArrowUp: event.target.previousElementSibling }[event.key];
      if (next instanceof HTMLElement) next.focus();
      else if (event.key === "Enter" || event.key === " ") update(open());
      else return;
      event.preventDefault();
    };
    return el("tr", { tabindex: 0, onclick: () => update(open()), onkeydown }, values.map(cell));
  };
  const body = el("tbody", "");
  const addRows = () => {
    append(body, rows.slice(body.children.length, body.children.length + MAX_ROWS).map(drawRow));
    more.textContent = `${count(body.children.length)} of ${count(rows.length)} rows: show more`;
    more.hidden = body.children.length === rows.length;
  };
  const more = el("button", { class: "more", onclick: addRows });
  addRows();
  return [el("table", "", el("thead", "", el("tr", "", headings)), body), more];
}
