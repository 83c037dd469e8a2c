// The graph, as `passdag graph` draws it.

function showGraph() {
  if (!data.graph) return $("graph").replaceChildren(el("p", { style: "margin: 12px" }, "There is no graph: it is too large, or the run ended before it had a plan."));
  if (!$("graph").firstChild) $("graph").append(...graphParts());
  const isWanted = runFilter();
  const ran = new Set();
  for (let run = 0; run < journal.runCount; run++) if (isWanted(run)) ran.add(journal.runs.pass[run]);
  const names = new Set([...ran].map((pass) => journal.passes[pass].name));
  for (const node of $("graph").querySelectorAll(".pass")) node.classList.toggle("faded", !names.has(node.dataset.pass));
  if (state.query) $("graph").querySelector(".pass:not(.faded) rect")?.scrollIntoView({ block: "center", inline: "center" });
}

function graphParts() {
  const [svg, dot] = data.graph;
  const picture = new DOMParser().parseFromString(svg, "image/svg+xml").documentElement;
  const edges = [...picture.querySelectorAll("[data-to]")];
  const passAt = (event) => event.target.closest(".pass")?.dataset.pass;
  picture.onmouseover = (event) => edges.forEach((edge) => (edge.style.opacity = edge.dataset.to === passAt(event) ? 1 : ""));
  picture.onclick = (event) => {
    const name = passAt(event);
    // A graph that is shrunk past reading grows where it is clicked.
    if (picture.clientWidth < 0.6 * picture.width.baseVal.value) {
      const { left, top, width, height } = picture.getBoundingClientRect();
      fit.click();
      const { clientWidth, clientHeight } = $("graph");
      return $("graph").scrollTo(((event.x - left) / width) * picture.clientWidth - clientWidth / 2, ((event.y - top) / height) * picture.clientHeight - clientHeight / 2);
    }
    const runs = where(journal.runCount, (run) => passOf(run).name === name && isInFilter(unitOf(run)));
    if (runs.length) update({ tab: "changes", subset: { title: name, runs }, item: itemOf(runs[0]), base: null });
  };
  const fit = el("input", { type: "checkbox", checked: true });
  (fit.onchange = () => (picture.style.cssText = fit.checked ? "max-width: 100%; height: auto" : ""))();
  const save = (text, name) => el("a", { href: URL.createObjectURL(new Blob([text])), download: name }, name);
  const hint = el("span", "hint", "faint: did not run here · point at a pass: its edges · click: zoom in, then its runs");
  return [el("div", "bar", el("label", "", fit, "fit to width"), save(svg, "graph.svg"), save(dot, "graph.dot"), hint), picture];
}
