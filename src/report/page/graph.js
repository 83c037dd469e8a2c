// The graph: the neighbours of one pass, or the whole picture as `passdag graph` draws it.

/** A graph with more passes than this opens at the neighbours of one. */
const MAX_OVERVIEW = 16;

/** Each kind of edge, as its source reads it and as its target does. @type {[kind: string, forwards: string, backwards: string][]} */
const EDGE_KINDS = [
  ["needs", "needs", "is needed by"],
  ["borrows", "borrows from", "lends to"],
  ["may-need", "may need", "may be needed by"],
  ["after", "runs after", "runs before"],
  ["preserves", "preserves", "is preserved by"],
  ["contains", "contains", "is a step of"],
];

/** The passes by name. Instances of one pass with different parameters count as one. */
const graphNodes = once(() => Map.groupBy(data.graph?.nodes ?? [], (node) => node.name));
/** The names of the passes that ran on the chosen unit. @type {Set<string>} */
let ranPasses = new Set();

/** @param {string} name */
const kindOfPass = (name) => graphNodes().get(name)?.[0].kind ?? "";

const passList = once(() => {
  const row = (/** @type {string} */ name) => el("div", { title: name }, el("i", `dot ${kindOfPass(name)}`), el("span", ranPasses.has(name) ? "" : "dim", name));
  return new List($("graph-passes"), row, (focus) => update({ focus }));
});

function showGraph() {
  const { runs, passes, units } = journal;
  const [ran, inFilter] = [new Set(), units.map(isInFilter)];
  for (let run = 0; run < journal.runCount; run++) if (inFilter[runs.unit[run]] && runs.outcome[run] !== SKIP) ran.add(runs.pass[run]);
  ranPasses = new Set([...ran].map((pass) => passes[pass].name));

  const names = [...graphNodes().keys()].filter(holdsQuery).sort();
  const ofItem = state.item === null ? "" : titleOf(state.item);
  // A pass without edges would be an empty first view.
  const linked = [ofItem, ...names].find((name) => names.includes(name) && data.graph?.edges.some((edge) => edge.from === name || edge.to === name));
  const focus = [state.query.trim(), state.focus, linked ?? "", names[0]].find((name, at) => (at === 1 ? graphNodes().has(name) : names.includes(name)));
  passList().empty = state.query ? whyEmpty("") : "There is no graph, since the run ended before it had a plan.";
  passList().show(names, focus);

  const isWhole = data.drawings !== null && (state.graph ? state.graph === "whole" : graphNodes().size <= MAX_OVERVIEW && !state.focus);
  const views = choice("graph", [["near", "One pass"], ["whole", "Whole graph"]], isWhole ? "whole" : "near", (graph) => update({ graph }));
  fill($("graph-bar"), data.drawings && [views, downloads()], el("span", "hint", "faint: did not run on the chosen unit · click a pass: its neighbours"));
  if (isWhole) showWholeGraph(focus);
  else fill($("graph-view"), focus && neighbourhood(focus));
}

const downloads = once(() => ["graph.svg", "graph.dot"].map((name, at) =>
  el("a", { href: URL.createObjectURL(new Blob([data.drawings?.[at] ?? ""])), download: name }, name)));

/** A pass, with the passes that point to it on its left and those that it points to on its right. @param {string} name */
function neighbourhood(name) {
  const edges = data.graph?.edges ?? [];
  /** @param {string} other */
  const chip = (other) => {
    const title = graphNodes().get(other)?.[0].description ?? "";
    return el("button", { class: `node ${kindOfPass(other)} ${ranPasses.has(other) ? "" : "faded"}`, title, onclick: () => update({ focus: other, query: "" }) }, other);
  };
  /** @param {"from" | "to"} own @param {"from" | "to"} far @param {string} none */
  const column = (own, far, none) => {
    const groups = EDGE_KINDS.flatMap(([kind, forwards, backwards]) => {
      const others = [...new Set(edges.filter((edge) => edge.kind === kind && edge[own] === name).map((edge) => edge[far]))].sort();
      const heading = `${name} ${own === "from" ? forwards : backwards} (${others.length})`;
      return others.length ? [el("div", `group ${kind}`, el("h3", "", heading), others.map(chip))] : [];
    });
    return el("div", `column ${far}`, groups.length ? groups : el("p", "", none));
  };
  const nodes = graphNodes().get(name) ?? [];
  const pass = journal.passes.findIndex((pass) => pass.name === name);
  const runs = where(journal.runCount, (run) => journal.runs.pass[run] === pass && journal.runs.outcome[run] !== SKIP && isInFilter(unitOf(run)));
  const open = () => update({ tab: "changes", subset: `passes:${pass}`, query: "", line: "", item: null, base: null });
  const card = el("div", `card node ${nodes[0].kind}`,
    el("h2", "", name),
    el("div", "", [...new Set(nodes.map((node) => `${node.level} ${node.kind}`))].join(", ")),
    el("p", "", nodes[0].description),
    runs.length ? link(plural(runs.length, "run"), open) : "It did not run here.");
  return el("div", "near", column("to", "from", `No pass points to ${name}.`), card, column("from", "to", `${name} points to no pass.`));
}

const picture = once(() => {
  const svg = /** @type {SVGSVGElement} */ (new DOMParser().parseFromString(data.drawings?.[0] ?? "", "image/svg+xml").querySelector("svg"));
  const passAt = (/** @type {Event} */ event) => /** @type {Element} */ (event.target).closest(".pass")?.getAttribute("data-pass");
  const edges = [...svg.querySelectorAll("[data-to]")];
  for (const node of svg.querySelectorAll(".pass")) node.classList.add(kindOfPass(node.getAttribute("data-pass") ?? "") || "transform");
  svg.addEventListener("mouseover", (event) => {
    for (const edge of edges) edge.classList.toggle("lit", edge.getAttribute("data-to") === passAt(event));
  });
  svg.addEventListener("click", (event) => {
    const focus = passAt(event);
    if (focus) update({ focus, graph: "near" });
  });
  // The picture shrinks to fit, but never so far that its names cannot be read.
  svg.style.cssText = `max-width: max(100%, ${0.8 * svg.width.baseVal.value}px); height: auto`;
  return svg;
});

/** @param {string | undefined} focus */
function showWholeGraph(focus) {
  if (!$("graph-view").contains(picture())) fill($("graph-view"), picture());
  for (const node of picture().querySelectorAll(".pass")) {
    const name = node.getAttribute("data-pass") ?? "";
    node.classList.toggle("faded", !ranPasses.has(name) || !holdsQuery(name));
    node.classList.toggle("focus", name === focus && Boolean(state.focus || state.query));
  }
  picture().querySelector(".focus rect")?.scrollIntoView({ block: "center", inline: "center" });
}
