// The timeline: runs as they nest, the live bytes, and a bar for the lifetime of each heap.

const GUTTER = 170;
const [AXIS, RUN_ROW, CURVE_ROW, HEAP_ROW, MAX_LANES] = [18, 16, 38, 14, 6];
const LEGEND = [["changed", "changed"], ["idle", "no change"], ["analysis", "analysis"], ["heap", "heap alive"], ["red", "invalidated"]];

class Timeline {
  constructor(canvas) {
    this.canvas = canvas;
    $("legend").append(...LEGEND.flatMap(([colour, text]) => [el("i", { style: `background: var(--${colour})` }), text]));
    $("zoom-in").onclick = () => this.zoom(0.5);
    $("zoom-out").onclick = () => this.zoom(2);
    $("zoom-all").onclick = canvas.ondblclick = () => this.look(0, Infinity);
    canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    canvas.onpointerdown = (event) => {
      this.drag = { x: event.clientX, from: this.from, moved: false };
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => this.move(event);
    canvas.onpointerup = (event) => {
      const run = this.drag?.moved ? -1 : this.hit(event)?.run;
      this.drag = null;
      if (run >= 0) choose(itemOf(run));
    };
    canvas.onpointerleave = () => ($("tip").hidden = true);
    new ResizeObserver(() => canvas.offsetWidth !== canvas.parentElement.clientWidth && this.draw()).observe(canvas.parentElement);
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.draw();
  }

  /** Lays out the rows for the filter. The events of other units take no room. */
  build() {
    const { events, runs, heaps, eventCount } = journal;
    const shown = journal.units.map(isInFilter);
    const place = (this.place = new Float64Array(eventCount + 1));
    for (let event = 0; event < eventCount; event++) {
      const step = state.timed ? events.time[event + 1] - events.time[event] : 1;
      const counts = shown[events.unit[event]] && (!state.timed || shown[events.unit[event + 1]]);
      place[event + 1] = place[event] + (counts ? step : 0);
    }
    this.rows = [];
    let y = AXIS;
    const add = (row, height) => (this.rows.push({ ...row, y, height }), (y += height));

    const [depths, ends] = [[], []];
    for (let run = 0; run < journal.runCount; run++) {
      if (!shown[runs.unit[run]]) continue;
      while (ends.length && ends[ends.length - 1] <= runs.start[run]) ends.pop();
      (depths[Math.min(ends.length, 7)] ??= []).push(run);
      ends.push(runs.end[run]);
    }
    depths.forEach((items, depth) => add({ label: depth ? "" : "runs", runs: items }, RUN_ROW));

    const alive = where(journal.heapCount, (heap) => shown[heaps.unit[heap]]);
    const [bytes, results] = [liveCurve(alive, (heap) => heaps.bytes[heap]), liveCurve(alive, () => 1)];
    add({ label: "live bytes", format: size, ...bytes }, bytes.peak ? CURVE_ROW : RUN_ROW);
    // A foreign manager's results have no size, and would otherwise not show.
    if (alive.some((heap) => !heaps.bytes[heap])) add({ label: "live results", format: count, ...results }, CURVE_ROW);
    y += 4;
    for (const [pass, items] of Map.groupBy(alive, (heap) => heaps.pass[heap])) {
      const lanes = [];
      for (const heap of items) {
        const free = lanes.find((lane) => heaps.end[lane[lane.length - 1]] <= heaps.start[heap]);
        if (!free && lanes.length < MAX_LANES) lanes.push([heap]);
        else (free ?? lanes[heap % MAX_LANES]).push(heap);
      }
      const { name, role } = journal.passes[pass];
      add({ label: role === "lowering" ? `${name} (IR)` : name, lanes }, Math.max(HEAP_ROW, lanes.length * 3 + 3));
    }
    this.height = y + 4;
    this.look(0, Infinity);
  }

  look(from, span) {
    const total = this.place.at(-1) || 1;
    this.span = Math.min(total, Math.max(4, span));
    this.from = Math.min(total - this.span, Math.max(0, from));
    this.draw();
  }

  /** Zooms about a point, by default the chosen run. */
  zoom(factor, about = this.place[this.chosenEvent()] ?? this.from + this.span / 2) {
    const share = Math.min(1, Math.max(0, (about - this.from) / this.span));
    this.look(about - share * this.span * factor, this.span * factor);
  }

  chosenEvent() {
    return state.item === null ? -1 : runOf(state.item) >= 0 ? journal.runs.start[runOf(state.item)] : state.item.at;
  }

  placeAt(event) {
    return this.from + ((event.offsetX - GUTTER) / this.width) * this.span;
  }

  wheel(event) {
    if (event.ctrlKey || event.metaKey) this.zoom(Math.exp(Math.max(-50, Math.min(50, event.deltaY)) / 100), this.placeAt(event));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.look(this.from + (event.deltaX / this.width) * this.span, this.span);
    else return;
    event.preventDefault();
  }

  move(event) {
    const { drag } = this;
    if (drag && (drag.moved ||= Math.abs(event.clientX - drag.x) > 3)) {
      this.look(drag.from - ((event.clientX - drag.x) / this.width) * this.span, this.span);
    }
    const [tip, text] = [$("tip"), !drag?.moved && this.hit(event)?.text];
    tip.hidden = !text;
    tip.textContent = text || "";
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 4))}px`;
    tip.style.top = `${event.clientY - tip.offsetHeight - 8}px`;
  }

  /** What is under the pointer: its description, and the run that a click chooses. */
  hit(event) {
    const { place } = this;
    const { runs, heaps, causes, units, passes } = journal;
    const row = this.rows.find((row) => event.offsetY >= row.y && event.offsetY < row.y + row.height);
    if (!row || event.offsetX < GUTTER) return null;
    const [at, slack] = [this.placeAt(event), this.span / this.width];
    const under = (table) => (item) => place[table.start[item]] - slack <= at && at <= place[table.end[item]] + slack;
    if (row.curve) return { text: `${row.label}: ${row.format(row.curve[Math.max(0, place.findLastIndex((each) => each <= at))])}` };
    if (row.runs) {
      const run = row.runs.findLast(under(runs));
      return run >= 0 ? { run, text: `${passOf(run).name} on ${unitOf(run).name}\n${outcomeOf(run)} · ${causeOf(run)} · ${duration(runs.cpu[run])} CPU` } : null;
    }
    const heap = row.lanes[Math.floor(((event.offsetY - row.y) / row.height) * row.lanes.length)].findLast(under(heaps));
    if (heap === undefined) return null;
    const [run, cause] = [heaps.run[heap], causes[heaps.cause[heap]]];
    const lines = [
      `${passes[heaps.pass[heap]].name} of ${units[heaps.unit[heap]].name}: ${heaps.bytes[heap] ? size(heaps.bytes[heap]) : "size not reported"}`,
      run >= 0 && `made: ${causeOf(run)}`,
      cause ? `${heaps.invalid[heap] ? "invalidated" : "freed"}: ${cause.text}` : "its end was not reported",
    ];
    return { run, text: lines.filter(Boolean).join("\n") };
  }

  draw() {
    const { canvas } = this;
    const full = canvas.parentElement.clientWidth;
    if (!this.rows || !full) return;
    // Browsers refuse a canvas that is much taller.
    const height = Math.min(this.height, 30000 / devicePixelRatio);
    Object.assign(canvas, { width: full * devicePixelRatio, height: height * devicePixelRatio });
    Object.assign(canvas.style, { width: `${full}px`, height: `${height}px` });
    const pen = (this.pen = canvas.getContext("2d"));
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";
    pen.textBaseline = "middle";
    const [style, colours] = [getComputedStyle(canvas), {}];
    this.colour = (name) => (pen.fillStyle = colours[name] ??= style.getPropertyValue(`--${name}`));
    this.width = Math.max(1, full - GUTTER - 8);
    this.scale = this.width / this.span;

    this.drawAxis();
    const isWanted = runFilter();
    for (const row of this.rows) {
      if (row.runs) this.drawRuns(row, isWanted);
      else if (row.curve) this.drawCurve(row);
      else this.drawHeaps(row);
      pen.globalAlpha = 1;
    }
    const chosen = this.chosenEvent();
    this.colour("accent");
    if (chosen >= 0) pen.fillRect(this.x(chosen) - 1, AXIS - 4, 2, height);
    this.colour("back");
    pen.fillRect(0, AXIS - 4, GUTTER - 1, height);
    for (const row of this.rows) {
      this.colour(row.lanes ? "text" : "dim");
      const peak = row.curve ? (row.peak ? `, peak ${row.format(row.peak)}` : ": none reported") : "";
      pen.fillText(row.label + peak, 10, row.y + row.height / 2, GUTTER - 16);
    }
  }

  x(event) {
    return GUTTER + (this.place[event] - this.from) * this.scale;
  }

  drawAxis() {
    const rough = 110 / this.scale;
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = Math.max(1, [1, 2, 5, 10].find((each) => each * power >= rough) * power);
    this.colour("dim");
    this.pen.fillText(state.timed ? "time" : "event", 10, 8);
    for (let at = Math.ceil(this.from / step) * step; at <= this.from + this.span; at += step) {
      const x = GUTTER + (at - this.from) * this.scale;
      this.colour("line");
      this.pen.fillRect(x, 2, 1, this.height);
      this.colour("dim");
      const fine = step >= 1e4 ? `${count(at / 1e4)} ms` : `${count(at / 10)} µs`;
      this.pen.fillText(state.timed ? fine : count(at), x + 4, 8);
    }
  }

  drawRuns(row, isWanted) {
    const { pen } = this;
    const { start, end, outcome } = journal.runs;
    let [covered, weight] = [GUTTER - 1, 0];
    for (const run of row.runs) {
      const left = Math.max(GUTTER, this.x(start[run]));
      const right = this.x(end[run]);
      if (left > GUTTER + this.width) break;
      const isBad = outcome[run] === FAILED || outcome[run] === RUN;
      // Of the runs that share a pixel, the one that matters most is drawn.
      const own = (isBad ? 4 : 0) + (isWanted(run) ? 2 : 0) + (outcome[run] === CHANGED ? 1 : 0);
      if (right < GUTTER || (right < covered && own <= weight)) continue;
      [covered, weight] = [Math.max(right, left + 1), own];
      const { role, name } = passOf(run);
      pen.globalAlpha = isWanted(run) ? 1 : 0.2;
      this.colour(isBad ? "red" : role === "analysis" || role === "pipeline" ? role : outcome[run] === CHANGED ? "changed" : "idle");
      const width = Math.min(right, GUTTER + this.width + 8) - left;
      const isSkip = outcome[run] === SKIP;
      pen.fillRect(left, row.y + (isSkip ? 6 : 0), Math.max(isBad ? 3 : 1, width), isSkip ? 3 : row.height - 2);
      if (width < 4 + 6 * Math.min(6, name.length) || isSkip) continue;
      this.colour("text");
      const text = state.unit === null && width > 140 ? `${name}  ${unitOf(run).name}` : name;
      pen.fillText(text.slice(0, (width - 4) / 6), left + 3, row.y + row.height / 2 - 0.5, width - 4);
    }
  }

  drawCurve({ curve, peak, y, height }) {
    const { place } = this;
    this.colour("heap");
    for (let x = 0, event = 0; peak && x < this.width; x++) {
      const left = this.from + x / this.scale;
      while (place[event + 1] <= left) event++;
      let most = curve[event];
      for (const right = left + 1 / this.scale; place[event + 1] < right; ) most = Math.max(most, curve[++event]);
      const bar = most && Math.max(1, (most / peak) * (height - 5));
      this.pen.fillRect(GUTTER + x, y + height - 1 - bar, 1, bar);
    }
  }

  drawHeaps(row) {
    const { start, end, invalid, cause } = journal.heaps;
    const step = (row.height - 3) / row.lanes.length;
    const thickness = Math.min(9, step - 1);
    this.pen.globalAlpha = !state.query || holdsQuery(row.label) ? 1 : 0.3;
    row.lanes.forEach((lane, at) => {
      const y = row.y + 2 + at * step;
      let covered = GUTTER - 1;
      for (const heap of lane) {
        // No pixel is drawn twice, however many heaps share it.
        const right = Math.min(GUTTER + this.width + 12, this.x(end[heap]));
        if (right <= covered) continue;
        const left = Math.max(covered, this.x(start[heap]));
        if (left > GUTTER + this.width) break;
        covered = Math.max(right, left + 1);
        this.colour("heap");
        this.pen.fillRect(left, y, covered - left, thickness);
        if (cause[heap] < 0 || right - left < 2) continue;
        this.colour(invalid[heap] ? "red" : "text");
        this.pen.fillRect(right - 1.5, y, 1.5, thickness);
      }
    });
  }
}
