// Building and updating elements. Text only ever becomes text nodes and attribute values.

import { visible } from "./format.js";

/**
 * @param {string} selector
 * @param {ParentNode} within
 */
export function find(selector, within = document) {
  const found = within.querySelector(selector);
  if (!(found instanceof HTMLElement)) throw new Error(`the page has no ${selector}`);
  return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Node | string)} children
 */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/**
 * A name that a user chose, cut off if it is long.
 * @param {string} text
 * @param {string} [filters] The query string that a click on it sets.
 */
export function name(text, filters) {
  const properties = { className: "name", title: visible(text) };
  if (filters === undefined) return element("span", properties, visible(text));
  const link = element("a", { ...properties, href: filters }, visible(text));
  link.dataset.filters = "";
  return link;
}

/**
 * @param {string} colour One of the style sheet's, such as `blue`.
 * @param {Partial<CSSStyleDeclaration>} style
 */
export function block(colour, style = {}) {
  const made = element("div");
  Object.assign(made.style, { background: `var(--${colour})`, ...style });
  return made;
}

/**
 * @param {string} colour
 * @param {Node | string} label
 * @param {string} value
 */
export function legendEntry(colour, label, value) {
  const swatch = Object.assign(block(colour), { className: "swatch" });
  return element("li", {}, swatch, label, element("span", { className: "note" }, value));
}

/**
 * Gives `parent` these children. What is unchanged stays in place, so that a click, a selection
 * or an open menu survives the next sample.
 * @param {Node} parent
 * @param {Node[]} children
 */
export function fill(parent, children) {
  for (const surplus of [...parent.childNodes].slice(children.length)) surplus.remove();
  for (const [index, child] of children.entries()) {
    const old = parent.childNodes[index];
    if (!old) parent.appendChild(child);
    else if (old.cloneNode().isEqualNode(child.cloneNode())) fill(old, [...child.childNodes]);
    else old.replaceWith(child);
  }
}
