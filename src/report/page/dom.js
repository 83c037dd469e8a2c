// Small helpers for the document, and for figures.

const $ = (id) => document.getElementById(id);

/** An element. Children that are strings become text, so no name is ever read as markup. */
function el(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), typeof properties === "string" ? { className: properties } : properties);
  element.append(...children.flat(2).filter(Boolean));
  return element;
}

function link(text, onclick) {
  return el("a", { href: "#", onclick: (event) => (event.preventDefault(), onclick()) }, text);
}

const joined = (items, separator = ", ") => items.flatMap((item, at) => (at ? [separator, item] : [item]));
const count = (number) => number.toLocaleString("en-US");
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

function scaled(number, step, units) {
  let at = 0;
  for (; number >= 999.5 && at < units.length - 1; at++) number /= step;
  return `${number >= 100 ? Math.round(number) : +number.toPrecision(3)} ${units[at]}`;
}
const duration = (ticks) => scaled(ticks / 10, 1000, ["µs", "ms", "s"]);
const size = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB"]);

/** A list that makes only the rows in sight. */
class List {
  static ROW = 22;

  constructor(element, makeRow) {
    Object.assign(this, { element, makeRow, items: [] });
    element.onscroll = () => this.draw();
    new ResizeObserver(() => this.draw()).observe(element);
  }

  /** Browsers cap an element's height, so a very long list scrolls more than a pixel a pixel. */
  get stretch() {
    const hidden = this.items.length * List.ROW - this.element.clientHeight;
    return Math.max(1, hidden / 8e6);
  }

  show(items) {
    this.items = items;
    this.draw();
  }

  draw() {
    const { element, items, stretch } = this;
    const sight = element.clientHeight;
    const spacer = el("div", "");
    const height = Math.max(0, sight + (items.length * List.ROW - sight) / stretch);
    spacer.style.height = `${height}px`;
    const top = Math.min(element.scrollTop, Math.max(0, height - sight));
    const first = Math.floor((top * stretch) / List.ROW);
    const rows = items.slice(first, first + Math.ceil(sight / List.ROW) + 1).map((item, at) => {
      const row = this.makeRow(item);
      row.style.top = `${(first + at) * List.ROW - top * (stretch - 1)}px`;
      return row;
    });
    element.replaceChildren(spacer, ...rows);
  }

  reveal(item) {
    const { element, stretch } = this;
    const top = this.items.indexOf(item) * List.ROW;
    const offset = top - element.scrollTop * stretch;
    if (top >= 0 && (offset < 0 || offset > element.clientHeight - List.ROW)) {
      element.scrollTop = (top - element.clientHeight / 2) / stretch;
    }
    this.draw();
  }
}
