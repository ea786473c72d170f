// Making elements. Text only ever becomes text nodes and attribute values.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function make(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/**
 * @param {string} text
 * @param {string} meaning For those who point at it, or cannot see it.
 * @param {() => void} act
 */
export function button(text, meaning, act) {
  const made = make("button", "", text);
  made.title = meaning;
  made.setAttribute("aria-label", meaning);
  made.addEventListener("click", act);
  return made;
}

/**
 * Places it by shares of its parent's size, so that it stays right on paper.
 * @param {HTMLElement} element
 * @param {Partial<Record<"left" | "top" | "width", number>>} shares
 */
export function placed(element, shares) {
  for (const [side, share] of Object.entries(shares)) element.style.setProperty(side, `${100 * share}%`);
  return element;
}

/**
 * @param {string} tag
 * @param {Record<string, string>} attributes
 */
export function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

/**
 * Gives `parent` these children. An element that is moved loses the keyboard's focus and a click
 * that has begun, so those in their places stay, and the others move around the one with the focus.
 * @param {Element} parent
 * @param {Element[]} children
 */
export function arrange(parent, children) {
  const wanted = new Set(/** @type {Node[]} */ (children));
  for (const child of [...parent.childNodes]) if (!wanted.has(child)) child.remove();
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next || (child.parentNode === parent && child.contains(document.activeElement))) next = child.nextSibling;
    else parent.insertBefore(child, next);
  }
}
