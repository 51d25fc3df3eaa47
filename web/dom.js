// Builds elements. A string always becomes a text node, so no name can turn into markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, any>} attributes A string is the class. "onclick" and the like
 *   are listeners, and "--name" is a property for the style sheet.
 * @param {Child[]} children
 */
export function h(tag, attributes = '', ...children) {
  const element = document.createElement(tag);
  const all = typeof attributes === 'string' ? { class: attributes || null } : attributes;
  for (const [name, value] of Object.entries(all)) {
    if (value === null || value === undefined || value === false) continue;
    if (name.startsWith('on')) element.addEventListener(name.slice(2), value);
    else if (name.startsWith('--')) element.style.setProperty(name, value);
    else element.setAttribute(name, value === true ? '' : value);
  }
  appendAll(element, children);
  return element;
}

/** @param {Element} element @param {Child} child */
function appendAll(element, child) {
  if (Array.isArray(child)) child.forEach((one) => appendAll(element, one));
  else if (child) element.append(child);
}

/** @param {Element} element @param {Child[]} children */
export function setChildren(element, ...children) {
  element.replaceChildren();
  appendAll(element, children);
}

/**
 * Updates a part of a live page without taking the reader's focus, selection or place in a table.
 * @param {HTMLElement} slot @param {Child[]} children
 */
export function refill(slot, ...children) {
  const selection = getSelection();
  if (selection?.type === 'Range' && slot.contains(selection.anchorNode)) return;
  const fresh = h('div', '', children);
  const unchanged =
    fresh.childNodes.length === slot.childNodes.length &&
    [...fresh.childNodes].every((node, i) => node.isEqualNode(slot.childNodes[i]));
  if (unchanged) return;
  const stops = () =>
    /** @type {HTMLElement[]} */ ([...slot.querySelectorAll('a, button, select, [tabindex]')]);
  const focused = stops().findIndex((stop) => stop === document.activeElement);
  const scrolled = [...slot.querySelectorAll('.scroll')].map((box) => box.scrollLeft);
  slot.replaceChildren(...fresh.childNodes);
  slot.querySelectorAll('.scroll').forEach((box, i) => box.scrollTo(scrolled[i] ?? 0, 0));
  stops()[focused]?.focus({ preventScroll: true });
}

/** A place for refill(), which takes no room of its own. */
export const newSlot = () => h('div', 'slot');

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
