// The timeline: runs as they nest, the live bytes, and a bar for the lifetime of each heap.

const GUTTER = 170;
const [AXIS, RUN_ROW, CURVE_ROW, HEAP_ROW, MAX_LANES] = [18, 16, 38, 14, 6];
const LEGEND = [["changed", "changed"], ["idle", "no change"], ["analysis", "analysis"], ["heap", "heap alive"], ["red", "invalidated"]];

/**
 * One row of the chart. It has runs, or a curve, or the heaps of one pass in lanes.
 * @typedef {{ values: Float64Array, peak: number, format: (value: number) => string }} Curve
 * @typedef {{ label: string, y: number, height: number, runs?: number[], curve?: Curve, lanes?: number[][] }} ChartRow
 */

/** The canvas is only as tall as its window. It stays there, and draws the rows that are scrolled into sight. */
class Timeline {
  canvas = /** @type {HTMLCanvasElement} */ ($("canvas"));
  pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
  /** @type {ChartRow[]} */
  rows = [];
  /** For each event, its place on the axis. The part from `from` to `from + span` is in sight. */
  place = new Float64Array(1);
  from = 0;
  span = 1;
  /** The size of the chart in pixels, without the labels and with the rows that are out of sight. */
  width = 1;
  height = 0;
  /** @type {{ x: number, from: number, moved: boolean } | null} */
  drag = null;
  /** The timer that writes the zoom to the address once the wheel rests. */
  settling = 0;
  /** @type {Record<string, string>} */
  colours = {};

  constructor() {
    const { canvas } = this;
    fill($("legend"), LEGEND.map(([colour, text]) => el("span", "", el("i", { style: `background: var(--${colour})` }), text)));
    $("zoom-in").addEventListener("click", () => this.zoom(0.5));
    $("zoom-out").addEventListener("click", () => this.zoom(2));
    $("zoom-all").addEventListener("click", () => update({ zoom: "" }));
    canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      this.drag = { x: event.clientX, from: this.from, moved: false };
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => this.move(event));
    canvas.addEventListener("pointerup", (event) => {
      const [drag, run] = [this.drag, this.hit(event)?.run ?? -1];
      this.drag = null;
      hideTip();
      if (drag?.moved) this.keepZoom();
      else if (drag && run >= 0) choose(itemOf(run));
    });
    canvas.addEventListener("pointerleave", hideTip);
    $("chart").addEventListener("scroll", () => {
      hideTip();
      this.draw();
    });
    new ResizeObserver(() => this.draw()).observe($("chart"));
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
  }

  get total() {
    return this.place[this.place.length - 1] || 1;
  }

  /** Pixels for each unit of the axis. */
  get scale() {
    return this.width / this.span;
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
    /** @param {Omit<ChartRow, "y" | "height">} row @param {number} height */
    const add = (row, height) => {
      this.rows.push({ ...row, y, height });
      y += height;
    };

    /** @type {number[][]} */
    const depths = [];
    /** @type {number[]} */
    const ends = [];
    for (let run = 0; run < journal.runCount; run++) {
      if (!shown[runs.unit[run]]) continue;
      while (ends.length && ends[ends.length - 1] <= runs.start[run]) ends.pop();
      (depths[Math.min(ends.length, 7)] ??= []).push(run);
      ends.push(runs.end[run]);
    }
    for (const [depth, items] of depths.entries()) add({ label: depth ? "" : "runs", runs: items }, RUN_ROW);

    const alive = where(journal.heapCount, (heap) => shown[heaps.unit[heap]]);
    const [bytes, results] = [liveCurve(alive, (heap) => heaps.bytes[heap]), liveCurve(alive, () => 1)];
    add({ label: "live bytes", curve: { format: inBytes, values: bytes.curve, peak: bytes.peak } }, bytes.peak ? CURVE_ROW : RUN_ROW);
    // A foreign manager's results have no size, and would otherwise not show.
    if (alive.some((heap) => !heaps.bytes[heap])) add({ label: "live results", curve: { format: count, values: results.curve, peak: results.peak } }, CURVE_ROW);
    y += 4;
    for (const [pass, items] of Map.groupBy(alive, (heap) => heaps.pass[heap])) {
      /** @type {number[][]} */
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
  }

  /** Draws the chart, and if the zoom `isNew`, takes it from the state. @param {boolean} isNew */
  show(isNew) {
    const [from, span] = state.zoom.split(",").map(Number);
    if (isNew) this.look(from || 0, span || Infinity);
    else this.draw();
  }

  /** @param {number} from @param {number} span */
  look(from, span) {
    clearTimeout(this.settling);
    this.span = Math.min(this.total, Math.max(4, span));
    this.from = Math.min(this.total - this.span, Math.max(0, from));
    this.draw();
  }

  keepZoom() {
    update({ zoom: this.span < this.total ? `${+this.from.toFixed(3)},${+this.span.toFixed(3)}` : "" }, "zoom");
  }

  /** Zooms about the middle of what is in sight. From the whole run, it goes towards the chosen one. @param {number} factor */
  zoom(factor) {
    const middle = (this.span === this.total ? this.place[this.chosenEvent()] : undefined) ?? this.from + this.span / 2;
    const span = Math.max(4, this.span * factor);
    this.look(middle - span / 2, span);
    this.keepZoom();
  }

  chosenEvent() {
    const { item } = state;
    if (item === null) return -1;
    return typeof item === "number" || item.run >= 0 ? journal.runs.start[runOf(item)] : item.at;
  }

  /** @param {MouseEvent} event */
  placeAt(event) {
    return this.from + (event.offsetX - GUTTER) / this.scale;
  }

  /** @param {WheelEvent} event */
  wheel(event) {
    if (event.ctrlKey || event.metaKey) {
      const span = Math.max(4, this.span * Math.exp(Math.max(-50, Math.min(50, event.deltaY)) / 100));
      const about = this.placeAt(event);
      this.look(about - ((about - this.from) * span) / this.span, span);
    } else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      this.look(this.from + event.deltaX / this.scale, this.span);
    } else {
      return;
    }
    event.preventDefault();
    hideTip();
    // Browsers limit how often a page may change its address.
    this.settling = setTimeout(() => this.keepZoom(), 100);
  }

  /** @param {PointerEvent} event */
  move(event) {
    const { drag } = this;
    if (drag && (drag.moved ||= Math.abs(event.clientX - drag.x) > 3)) this.look(drag.from - (event.clientX - drag.x) / this.scale, this.span);
    showTip(drag ? "" : this.hit(event)?.text ?? "", event);
  }

  /**
   * What is under the pointer: its description, and the run that a click chooses.
   * @param {PointerEvent} event
   * @returns {{ text: string, run?: number } | null}
   */
  hit(event) {
    const { place } = this;
    const { runs, heaps, causes, units, passes } = journal;
    const y = event.offsetY + $("chart").scrollTop;
    const row = this.rows.find((row) => y >= row.y && y < row.y + row.height);
    if (!row || event.offsetX < GUTTER || event.offsetY < AXIS) return null;
    const [at, slack] = [this.placeAt(event), 1 / this.scale];
    /** @param {{ start: Int32Array, end: Int32Array }} table @returns {(item: number) => boolean} */
    const under = (table) => (item) => place[table.start[item]] - slack <= at && at <= place[table.end[item]] + slack;
    if (row.curve) return { text: `${row.label}: ${row.curve.format(row.curve.values[Math.max(0, place.findLastIndex((each) => each <= at))])}` };
    const run = row.runs?.findLast(under(runs));
    if (run !== undefined) return { run, text: `${passOf(run).name} on ${unitOf(run).title}\n${outcomeOf(run)} · ${causeOf(run)} · ${duration(runs.cpu[run])} CPU` };
    const heap = row.lanes?.[Math.floor(((y - row.y) / row.height) * row.lanes.length)].findLast(under(heaps));
    if (heap === undefined) return null;
    const [maker, cause] = [heaps.run[heap], causes[heaps.cause[heap]]];
    const lines = [
      `${passes[heaps.pass[heap]].name} of ${units[heaps.unit[heap]].title}: ${heaps.bytes[heap] ? inBytes(heaps.bytes[heap]) : "size not reported"}`,
      maker >= 0 && `made: ${causeOf(maker)}`,
      cause ? `${heaps.invalid[heap] ? "invalidated" : "freed"}: ${cause.text}` : "its end was not reported",
    ];
    return { run: maker, text: lines.filter(Boolean).join("\n") };
  }

  draw() {
    const { canvas, pen } = this;
    const { clientWidth, clientHeight } = $("chart");
    if (!clientWidth) return;
    Object.assign(canvas, { width: clientWidth * devicePixelRatio, height: clientHeight * devicePixelRatio });
    Object.assign(canvas.style, { width: `${clientWidth}px`, height: `${clientHeight}px` });
    $("extent").style.height = `${Math.max(this.height, clientHeight)}px`;
    const { scrollTop } = $("chart");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.translate(0, -scrollTop);
    pen.font = "11px system-ui, sans-serif";
    pen.textBaseline = "middle";
    this.colours = {};
    this.width = Math.max(1, clientWidth - GUTTER - 8);

    const [ticks, isWanted] = [this.ticks(), runFilter()];
    this.colour("line");
    for (const { x } of ticks) pen.fillRect(x, scrollTop, 1, clientHeight);
    const rows = this.rows.filter((row) => row.y + row.height > scrollTop && row.y < scrollTop + clientHeight);
    for (const row of rows) {
      if (row.runs) this.drawRuns(row, row.runs, isWanted);
      if (row.curve) this.drawCurve(row, row.curve);
      if (row.lanes) this.drawHeaps(row, row.lanes);
      pen.globalAlpha = 1;
    }
    const chosen = this.chosenEvent();
    this.colour("accent");
    if (chosen >= 0) pen.fillRect(this.x(chosen) - 1, scrollTop, 2, clientHeight);
    this.colour("back");
    pen.fillRect(0, scrollTop, GUTTER - 1, clientHeight);
    for (const { label, curve, lanes, y, height } of rows) {
      this.colour(lanes ? "text" : "dim");
      const peak = curve ? (curve.peak ? `, peak ${curve.format(curve.peak)}` : ": none reported") : "";
      pen.fillText(label + peak, 10, y + height / 2, GUTTER - 16);
    }
    pen.translate(0, scrollTop);
    this.drawAxis(ticks, clientWidth);
  }

  /** Sets the pen to one of the style sheet's colours. @param {string} name */
  colour(name) {
    this.pen.fillStyle = this.colours[name] ??= getComputedStyle(this.canvas).getPropertyValue(`--${name}`);
  }

  /** @param {number} event */
  x(event) {
    return GUTTER + (this.place[event] - this.from) * this.scale;
  }

  /** Round places on the axis, about a hundred pixels apart. */
  ticks() {
    const rough = 110 / this.scale;
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = Math.max(1, ([1, 2, 5].find((each) => each * power >= rough) ?? 10) * power);
    const ticks = [];
    for (let at = Math.ceil(this.from / step) * step; at <= this.from + this.span; at += step) {
      const time = step >= 1e4 ? `${count(at / 1e4)} ms` : `${count(at / 10)} µs`;
      ticks.push({ x: GUTTER + (at - this.from) * this.scale, text: state.timed ? time : count(at) });
    }
    return ticks;
  }

  /** @param {{ x: number, text: string }[]} ticks @param {number} width */
  drawAxis(ticks, width) {
    this.colour("panel");
    this.pen.fillRect(0, 0, width, AXIS - 2);
    this.colour("dim");
    this.pen.fillText(state.timed ? "time" : "event", 10, 8);
    for (const { x, text } of ticks) {
      this.pen.fillRect(x, 2, 1, AXIS - 4);
      this.pen.fillText(text, x + 4, 8);
    }
  }

  /** @param {ChartRow} row @param {number[]} runs @param {(run: number) => boolean} isWanted */
  drawRuns(row, runs, isWanted) {
    const { pen } = this;
    const { start, end, outcome } = journal.runs;
    let [covered, weight] = [GUTTER - 1, 0];
    for (const run of runs) {
      const left = Math.max(GUTTER, this.x(start[run]));
      const right = this.x(end[run]);
      if (left > GUTTER + this.width) break;
      const isBad = wentWrong(run);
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
      const text = state.unit === null && width > 140 ? `${name}  ${unitOf(run).title}` : name;
      pen.fillText(text.slice(0, (width - 4) / 6), left + 3, row.y + row.height / 2 - 0.5, width - 4);
    }
  }

  /** @param {ChartRow} row @param {Curve} curve */
  drawCurve({ y, height }, { values: curve, peak }) {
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

  /** @param {ChartRow} row @param {number[][]} lanes */
  drawHeaps(row, lanes) {
    const { start, end, invalid, cause } = journal.heaps;
    const step = (row.height - 3) / lanes.length;
    const thickness = Math.min(9, step - 1);
    this.pen.globalAlpha = !state.query || holdsQuery(row.label) ? 1 : 0.3;
    lanes.forEach((lane, at) => {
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
