// Reads the events that journal.rs wrote, and pairs them into runs and the lifetimes of heaps.

/** @param {string} base64 */
async function inflate(base64) {
  const stream = new Blob([fromBase64(base64)]).stream().pipeThrough(new DecompressionStream("deflate-raw"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/** @param {string} base64 */
function fromBase64(base64) {
  // Browsers have had this since 2025, and it is many times faster.
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(base64);
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes;
}

class Reader {
  /** @param {Uint8Array} bytes */
  constructor(bytes, at = 0) {
    this.bytes = bytes;
    this.at = at;
  }

  get done() {
    return this.at >= this.bytes.length;
  }

  /** The next number, in LEB128. */
  next() {
    let byte = this.bytes[this.at++];
    if (byte < 128) return byte;
    let number = byte & 127;
    for (let scale = 128; byte >= 128; scale *= 128) {
      byte = this.bytes[this.at++];
      number += (byte & 127) * scale;
    }
    return number;
  }
}

/** The tags of events. A run's outcome is the tag that ended it, or RUN if nothing did. */
const [RUN, SKIP, INVALIDATE, FREE, UNCHANGED, CHANGED, FAILED, PARAMETERS] = [0, 1, 2, 3, 4, 5, 6, 7];

/**
 * A table of `length` rows as one array for each column, since there may be millions.
 * @template {string} Whole
 * @template {string} Real
 * @param {number} length
 * @param {Whole[]} whole
 * @param {Real[]} real
 */
function columns(length, whole, real) {
  const arrays = [...whole.map((name) => [name, new Int32Array(length)]), ...real.map((name) => [name, new Float64Array(length)])];
  return /** @type {Record<Whole, Int32Array> & Record<Real, Float64Array>} */ (Object.fromEntries(arrays));
}

/**
 * `start` and `end` are indices of events, and -1 is "none". A run's `again` is the cause for
 * which its earlier result or form was dropped. A heap's `dropper` is the run that its cause names.
 * @param {Data["journal"]} data
 * @param {Uint8Array} bytes
 */
function readJournal(data, bytes) {
  const passes = data.passes.map(([name, role]) => ({ name, role }));
  /** @type {Unit[]} */
  const units = data.units.map(([name, level, side, isParent, title]) => ({ name, title: title ?? name, level, side, isParent, entries: [] }));
  const names = new Map(passes.map((pass, index) => [pass.name, index]));
  const causes = data.causes.map(([text, pass]) => ({ text, pass, index: names.get(pass ?? "") ?? -1 }));
  const events = columns(data.events + 1, ["unit"], ["time"]);
  const runs = columns(data.runs, ["pass", "unit", "cause", "outcome", "start", "end", "parent", "depth", "text", "again"], ["cpu", "bytes"]);
  const heaps = columns(data.runs + 1, ["pass", "unit", "run", "start", "end", "cause", "invalid", "dropper"], ["bytes"]);

  /**
   * By unit and pass: the run whose result may be alive, and why the last result went.
   * @type {{ run: number, heap: number, dropped: number, invalid: number }[][]}
   */
  const slots = units.map(() => []);
  /** @param {number} unit @param {number} pass */
  const slot = (unit, pass) => (slots[unit][pass] ??= { run: -1, heap: -1, dropped: -1, invalid: 0 });
  const latest = new Int32Array(passes.length).fill(-1);
  /** @type {number[]} */
  const open = [];
  let [event, run, heap, time, lowered] = [0, 0, 0, 0, 0];

  /** @param {number} pass @param {number} unit @param {number} maker @param {number} start @param {number} bytes */
  function addHeap(pass, unit, maker, start, bytes) {
    heaps.pass[heap] = pass;
    heaps.unit[heap] = unit;
    heaps.run[heap] = maker;
    heaps.start[heap] = start;
    heaps.bytes[heap] = bytes;
    heaps.end[heap] = data.events;
    heaps.cause[heap] = heaps.dropper[heap] = -1;
    return heap++;
  }

  /** @param {number} tag @param {number} pass @param {number} unit @param {number} cause */
  function begin(tag, pass, unit, cause) {
    const state = slot(unit, pass);
    const isPrerequisite = passes[pass].role === "analysis" || causes[cause].text.startsWith("needed by");
    runs.pass[run] = pass;
    runs.unit[run] = unit;
    runs.cause[run] = cause;
    runs.outcome[run] = tag;
    runs.start[run] = event;
    runs.end[run] = tag === RUN ? data.events : event + 1;
    runs.parent[run] = open.length ? open[open.length - 1] : -1;
    runs.depth[run] = open.length;
    runs.text[run] = -1;
    runs.again[run] = tag === RUN && isPrerequisite ? state.dropped : -1;
    if (tag === RUN) {
      state.dropped = -1;
      latest[pass] = run;
      open.push(run);
    }
    run++;
  }

  /** @param {number} tag @param {number} cpu @param {number} bytes */
  function end(tag, cpu, bytes) {
    const ended = /** @type {number} */ (open.pop());
    const pass = runs.pass[ended];
    const unit = (events.unit[event] = runs.unit[ended]);
    runs.outcome[ended] = tag;
    runs.end[ended] = event;
    runs.cpu[ended] = cpu;
    runs.bytes[ended] = bytes;
    if (tag === FAILED) return;
    const state = slot(unit, pass);
    // A foreign manager does not tell of every result that it drops.
    if (state.heap >= 0) heaps.end[state.heap] = runs.start[ended];
    state.run = ended;
    state.heap = bytes || passes[pass].role === "analysis" ? addHeap(pass, unit, ended, event, bytes) : -1;
  }

  /** @param {number} tag @param {number} pass @param {number} unit @param {number} cause @param {number} bytes */
  function drop(tag, pass, unit, cause, bytes) {
    const state = slot(unit, pass);
    state.dropped = cause;
    state.invalid |= Number(tag === INVALIDATE);
    if (tag === INVALIDATE) return;
    let freed = state.heap;
    if (passes[pass].role === "lowering") {
      // An IR lives from one lowering to the next.
      freed = addHeap(pass, unit, -1, lowered, bytes);
      lowered = event;
    } else if (freed < 0 && state.run >= 0) {
      freed = addHeap(pass, unit, state.run, runs.end[state.run], bytes);
    }
    if (freed >= 0) {
      heaps.end[freed] = event;
      heaps.cause[freed] = cause;
      heaps.invalid[freed] = state.invalid;
      heaps.dropper[freed] = latest[causes[cause].index] ?? -1;
    }
    state.run = state.heap = -1;
    state.invalid = 0;
  }

  for (const reader = new Reader(bytes); !reader.done; ) {
    const tag = reader.next();
    if (tag === PARAMETERS) {
      runs.text[open[open.length - 1]] = reader.next();
      continue;
    }
    events.time[event] = time += reader.next();
    if (tag >= UNCHANGED) {
      end(tag, reader.next(), reader.next());
    } else {
      const pass = reader.next();
      const unit = (events.unit[event] = reader.next());
      if (tag <= SKIP) begin(tag, pass, unit, reader.next());
      else drop(tag, pass, unit, reader.next(), tag === FREE ? reader.next() : 0);
    }
    event++;
  }
  events.time[event] = time;
  return { passes, units, causes, texts: data.texts, events, runs, heaps, eventCount: data.events, runCount: run, heapCount: heap };
}

/** @param {number} run */
const passOf = (run) => journal.passes[journal.runs.pass[run]];
/** @param {number} run */
const unitOf = (run) => journal.units[journal.runs.unit[run]];
/** @param {number} run */
const causeOf = (run) => journal.causes[journal.runs.cause[run]].text;
/** @param {number} run */
const wentWrong = (run) => journal.runs.outcome[run] === FAILED || journal.runs.outcome[run] === RUN;
/** @type {Record<number, string>} */
const OUTCOMES = { [RUN]: "never ended", [SKIP]: "skipped", [UNCHANGED]: "no change", [CHANGED]: "changed", [FAILED]: "failed" };

/** @param {number} run */
function outcomeOf(run) {
  const outcome = journal.runs.outcome[run];
  return outcome === UNCHANGED && passOf(run).role === "analysis" ? "computed" : OUTCOMES[outcome];
}

/**
 * For each event, the sum of `weight` over the heaps in `chosen` that are alive after it.
 * @param {number[]} chosen
 * @param {(heap: number) => number} weight
 */
function liveCurve(chosen, weight) {
  const curve = new Float64Array(journal.eventCount + 1);
  for (const heap of chosen) {
    curve[journal.heaps.start[heap]] += weight(heap);
    curve[journal.heaps.end[heap]] -= weight(heap);
  }
  let peak = curve[0];
  for (let event = 1; event < curve.length; event++) peak = Math.max(peak, (curve[event] += curve[event - 1]));
  return { curve, peak };
}
