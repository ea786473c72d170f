// Makes a table sort, filter and fold. Its first column names its rows, and a row whose `--depth`
// is greater than that of the one before is a part of it. Only the rows that are shown are in the page.

import { arrange, button, make } from "./dom.js";
import { figure } from "./format.js";

/**
 * @typedef {object} Row
 * @property {HTMLTableRowElement} element
 * @property {Row | undefined} whole
 * @property {Row[]} parts
 * @property {string} path Its name, after those of its wholes.
 * @property {string} words What a filter looks through.
 * @property {boolean} isOpen
 * @property {number} place In the order that is chosen.
 */

/** A longer table than `FEW_ROWS` begins with `FIRST_ROWS`. */
const [FIRST_ROWS, FEW_ROWS, MORE_ROWS] = [12, 16, 100];
const FILTERED_FROM = 6;
/** A longer one may be broken into lines. */
const SHORT_NAME = 12;
const NAMES = new Intl.Collator("en", { numeric: true });

/** @param {HTMLTableCellElement} cell */
function valueOf(cell) {
  const share = cell.querySelector("i")?.style.getPropertyValue("--share");
  return figure(share ?? cell.textContent ?? "");
}

export class Table {
  /** @type {Row[]} */
  #rows = [];
  /** @type {Row | undefined} The one that a link led to. It is shown wherever it comes. */
  #sought;
  #table;
  #changes;
  #first;
  #limit;
  #filter = Object.assign(make("input", ""), { type: "search", placeholder: "Filter" });
  #count = make("output", "");
  #more = button("Show more", "Show more rows", () => this.#setLimit(this.#limit + MORE_ROWS));
  #all = button("Show all", "Show all rows", () => this.#setLimit(Infinity));
  #fewer = button("Show fewer", "Show fewer rows", () => this.#setLimit(this.#first));

  /**
   * @param {HTMLTableElement} table Within an element that scrolls sideways.
   * @param {{changes?: boolean}} options Whether its rows will come from `update`.
   */
  constructor(table, { changes = false } = {}) {
    this.#table = table;
    this.#changes = changes;
    this.#read([...table.tBodies[0].rows]);
    this.#limit = this.#first = this.#rows.length > FEW_ROWS ? FIRST_ROWS : FEW_ROWS;
    const headings = [...table.rows[0].cells];
    for (const heading of changes || this.#rows.length > 1 ? headings : []) {
      if (heading.matches(".bars")) continue;
      const text = heading.textContent ?? "";
      heading.replaceChildren(button(text, `Sort by ${text}`, () => this.#turn(heading)));
    }
    this.#filter.setAttribute("aria-label", `Filter ${table.getAttribute("aria-label")}`);
    this.#filter.addEventListener("input", () => {
      this.#sought = undefined;
      this.#draw();
    });
    if (changes || this.#rows.length >= FILTERED_FROM) table.parentElement?.before(this.#filter);
    table.parentElement?.after(make("div", "tools", this.#count, this.#more, this.#all, this.#fewer));
    table.classList.add("live");
    table.classList.toggle("tree", this.#rows.some((row) => row.whole));
    table.classList.toggle("crowded", headings.length > 10);
    this.#sort(headings.find((it) => it.hasAttribute("aria-sort")));
  }

  /**
   * Brings the row with this id into the page, if it has one.
   * @param {string} id
   */
  reveal(id) {
    const sought = this.#rows.find((row) => row.element.id === id);
    if (!sought) return;
    this.#sought = sought;
    this.#filter.value = "";
    for (let row = sought.whole; row; row = row.whole) row.isOpen = true;
    this.#draw();
  }

  /**
   * Takes these rows, which have no parts, in place of its own. The order, the filter and the
   * number shown stay as they were chosen, and the row with the keyboard's focus stays in the page.
   * @param {HTMLTableRowElement[]} elements
   */
  update(elements) {
    const hadFocus = this.#table.contains(document.activeElement);
    this.#read(elements);
    this.#sought = this.#rows.find((row) => row.element.contains(document.activeElement));
    this.#sort([...this.#table.rows[0].cells].find((it) => it.hasAttribute("aria-sort")));
    if (hadFocus && !this.#table.contains(document.activeElement)) this.#table.querySelector("button")?.focus({ preventScroll: true });
  }

  /** @param {HTMLTableRowElement[]} elements */
  #read(elements) {
    this.#rows = [];
    /** @type {Row[]} */
    const above = [];
    for (const element of elements) {
      above.splice(Number(element.style.getPropertyValue("--depth")));
      const [whole, [name, ...others]] = [above.at(-1), [...element.cells]];
      const path = `${whole ? `${whole.path}/` : ""}${name.textContent}`;
      const words = [path, ...others.filter((it) => it.matches(".name")).map((it) => it.textContent)].join(" ");
      for (const cell of others) cell.classList.toggle("long", cell.matches(".name") && (cell.textContent ?? "").length > SHORT_NAME);
      const row = { element, whole, parts: [], path, words: words.toLowerCase(), isOpen: true, place: this.#rows.length };
      if (whole?.parts.push(row) === 1) this.#addFold(whole);
      above.push(row);
      this.#rows.push(row);
    }
  }

  /** @param {Row} row */
  #addFold(row) {
    const fold = button("", `Fold or unfold ${row.path}`, () => {
      row.isOpen = !row.isOpen;
      this.#draw();
      fold.focus();
    });
    fold.className = "fold";
    row.element.cells[0].prepend(fold);
  }

  /**
   * Figures begin with the greatest, and names with the least. A third click gives the first order back.
   * @param {HTMLTableCellElement} heading
   */
  #turn(heading) {
    const turns = heading.matches(".name") ? ["ascending", "descending"] : ["descending", "ascending"];
    const next = turns[turns.indexOf(heading.getAttribute("aria-sort") ?? "") + 1];
    for (const other of this.#table.rows[0].cells) other.removeAttribute("aria-sort");
    if (next) heading.setAttribute("aria-sort", next);
    this.#sort(next ? heading : undefined);
  }

  /** @param {HTMLTableCellElement | undefined} heading */
  #sort(heading) {
    const sign = heading?.getAttribute("aria-sort") === "descending" ? -1 : 1;
    const cells = heading ? this.#rows.map((row) => row.element.cells[heading.cellIndex]) : [];
    const order = [...this.#rows.keys()];
    for (const { element } of this.#rows) element.querySelector(".sorted")?.classList.remove("sorted");
    if (heading?.matches(".name")) {
      const names = cells.map((cell) => cell.textContent ?? "");
      order.sort((a, b) => sign * NAMES.compare(names[a], names[b]));
    } else if (heading) {
      const values = cells.map(valueOf);
      // What is not known is last either way.
      order.sort((a, b) => Number(isNaN(values[a])) - Number(isNaN(values[b])) || sign * (values[a] - values[b]) || 0);
      const most = values.reduce((most, it) => Math.max(most, Math.abs(it) || 0), Number.MIN_VALUE);
      cells.forEach((cell, at) => {
        cell.classList.add("sorted");
        cell.style.setProperty("--share", (Math.abs(values[at]) / most || 0).toFixed(3));
      });
    }
    order.forEach((at, place) => (this.#rows[at].place = place));
    this.#draw();
  }

  /** @param {number} limit */
  #setLimit(limit) {
    const isFewer = limit < this.#limit;
    this.#limit = limit;
    this.#draw();
    if (isFewer) this.#table.scrollIntoView({ block: "nearest" });
  }

  /** Shows the first rows at any depth, each under its wholes. */
  #draw() {
    const words = this.#filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    /** @type {(row: Row | undefined) => boolean} */
    const isOpen = (row) => !row || (row.isOpen && isOpen(row.whole));
    /** @type {(a: Row, b: Row) => number} */
    const byPlace = (a, b) => a.place - b.place;
    const wanted = this.#rows.filter((row) => (words.length ? words.every((it) => row.words.includes(it)) : isOpen(row.whole)));
    /** @type {Set<Row>} */
    const shown = new Set();
    for (const first of [...wanted.sort(byPlace).slice(0, this.#limit), ...wanted.filter((it) => it === this.#sought)]) {
      for (let row = /** @type {Row | undefined} */ (first); row; row = row.whole) shown.add(row);
    }
    /** @type {(rows: Row[]) => Row[]} */
    const nested = (rows) => rows.filter((it) => shown.has(it)).sort(byPlace).flatMap((it) => [it, ...nested(it.parts)]);
    const body = nested(this.#rows.filter((it) => !it.whole));
    for (const row of body) row.element.querySelector(".fold")?.setAttribute("aria-expanded", String(row.isOpen));
    // At once where it can be, since a report's table can have thousands of rows.
    if (!this.#changes) this.#table.tBodies[0].replaceChildren();
    arrange(this.#table.tBodies[0], body.map((row) => row.element));

    const count = wanted.filter((it) => shown.has(it)).length;
    const [isCut, of] = [count < wanted.length, words.length ? "that match" : "rows"];
    this.#count.value = isCut || words.length ? `${count} of ${wanted.length.toLocaleString("en")} ${of}` : "";
    this.#more.hidden = wanted.length - count <= MORE_ROWS;
    this.#all.hidden = !isCut;
    this.#fewer.hidden = this.#limit === this.#first;
  }
}
