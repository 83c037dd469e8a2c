// Small helpers for the document, and for figures.

/** @param {string} id */
const $ = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} id */
const input = (id) => /** @type {HTMLInputElement} */ ($(id));

/**
 * Appends children. Strings become text, so no name is ever read as markup.
 * @param {Element} element
 * @param {Child[]} children
 */
function append(element, children) {
  for (const child of children) {
    if (Array.isArray(child)) append(element, child);
    else if (child) element.append(child);
  }
}

/** @param {Element} element @param {Child[]} children */
function fill(element, ...children) {
  element.replaceChildren();
  append(element, children);
}

/**
 * An element with a class, or with attributes. An attribute such as `onclick` adds a listener.
 * @param {string} tag
 * @param {string | Record<string, string | number | boolean | ((event: any) => void)>} attributes
 * @param {Child[]} children
 */
function el(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(typeof attributes === "string" ? { class: attributes } : attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value !== "") element.setAttribute(name, String(value));
  }
  append(element, children);
  return element;
}

/** @param {string} text @param {() => void} act */
function link(text, act) {
  /** @param {Event} event */
  const onclick = (event) => {
    event.preventDefault();
    act();
  };
  return el("a", { href: "#", title: text, onclick }, text);
}

/**
 * Buttons of which one is chosen.
 * @param {string} name
 * @param {[value: string, text: string][]} options
 * @param {string} chosen
 * @param {(value: string) => void} choose
 */
function choice(name, options, chosen, choose) {
  const buttons = options.map(([value, text]) =>
    el("button", { id: `${name}-${value}`, "aria-pressed": value === chosen, onclick: () => choose(value) }, text));
  return el("span", "choice", buttons);
}

/** Runs `draw`, and gives the focus to the element that replaces the one which had it. @param {() => void} draw */
function keepingFocus(draw) {
  const id = document.activeElement?.id;
  draw();
  if (id && document.activeElement?.id !== id) document.getElementById(id)?.focus({ preventScroll: true });
}

/** Shows a tooltip beside the pointer, and inside the window. @param {string} text @param {MouseEvent} event */
function showTip(text, { clientX, clientY }) {
  const tip = $("tip");
  tip.hidden = !text;
  tip.textContent = text;
  const [width, height] = [tip.offsetWidth, tip.offsetHeight];
  tip.style.left = `${Math.max(4, clientX + 14 + width < innerWidth ? clientX + 14 : clientX - 14 - width)}px`;
  tip.style.top = `${clientY - height - 8 > 0 ? clientY - height - 8 : clientY + 18}px`;
}

function hideTip() {
  $("tip").hidden = true;
}

/** @param {Child[]} items @returns {Child[]} */
const joined = (items, separator = ", ") => items.flatMap((item, at) => (at ? [separator, item] : [item]));
/** @param {number} number */
const count = (number) => number.toLocaleString("en-US");
/** @param {number} number */
const signed = (number) => (number > 0 ? `+${count(number)}` : number < 0 ? `−${count(-number)}` : "0");
/** @param {number} number @param {string} noun */
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} number @param {number} step @param {string[]} units */
function scaled(number, step, units) {
  let at = 0;
  for (; number >= 999.5 && at < units.length - 1; at++) number /= step;
  return `${number >= 100 ? Math.round(number) : +number.toPrecision(3)} ${units[at]}`;
}
/** @param {number} ticks */
const duration = (ticks) => scaled(ticks / 10, 1000, ["µs", "ms", "s"]);
/** @param {number} bytes */
const inBytes = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB"]);

/** The numbers below `length` that pass `test`. @param {number} length @param {(index: number) => unknown} test */
function where(length, test) {
  const found = [];
  for (let index = 0; index < length; index++) if (test(index)) found.push(index);
  return found;
}

/**
 * A function that calls `make` only the first time.
 * @template T
 * @param {() => T} make
 * @returns {() => T}
 */
function once(make) {
  /** @type {T | undefined} */
  let made;
  return () => (made ??= make());
}
