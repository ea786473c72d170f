// Finding the page's elements, and changing them no more than needed.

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
 * Text that is set again loses its selection, and a screen reader repeats it if it is an alert.
 * @param {Element} element
 * @param {string} text
 */
export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * Shows an element with this text, or hides it if there is none.
 * @param {string} selector
 * @param {string} text
 */
export function say(selector, text) {
  const place = find(selector);
  place.hidden = !text;
  write(place.querySelector("span") ?? place, text);
}
