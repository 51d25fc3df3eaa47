// A form whose fields are kept in the address.
import { addressOf } from './address.js';
import { h } from './dom.js';
import { button, dropdown } from './widgets.js';

/** @param {string} label @param {HTMLElement} control */
const labelled = (label, control) => h('label', control.id, h('span', '', label), control);

/** @param {Query} query @param {string} name @param {string} label */
export const textField = (query, name, label, placeholder = '') =>
  labelled(
    label,
    h('input', {
      name,
      id: `field-${name}`,
      type: 'search',
      value: query[name],
      placeholder,
      autocomplete: 'off',
      autocapitalize: 'off',
      spellcheck: 'false',
    }),
  );

/**
 * @param {Query} query
 * @param {string} name
 * @param {string} label
 * @param {[value: string, text: string][]} options
 */
export const choiceField = (query, name, label, options) =>
  labelled(label, dropdown({ name, id: `field-${name}` }, options, String(query[name] ?? '')));

/** @param {Query} query */
export const periodFields = (query) => [
  textField(query, 'since', 'Since', '7d, monday'),
  textField(query, 'until', 'Until', '2026-11-03'),
];

/**
 * @param {string} page
 * @param {Query} kept What the address holds beside the fields.
 * @param {Child[]} fields
 * @param {(typed: Query) => Query} [adjust]
 */
export function filterForm(page, kept, fields, adjust = (typed) => typed) {
  const unfold = button('More', () => show(!form.classList.contains('open')), { class: 'unfold' });
  /**
   * A phone shows the first field alone, until another is wanted or in use.
   * @param {boolean} all
   */
  function show(all) {
    form.classList.toggle('open', all);
    unfold.textContent = all ? 'Less' : 'More';
  }
  const form = h(
    'form',
    { class: 'card filters', role: 'search' },
    fields,
    h(
      'div',
      'tools',
      h('button', { class: 'primary', id: 'apply' }, 'Apply'),
      unfold,
      h('a', { href: addressOf(page), id: 'clear' }, 'Clear'),
    ),
  );
  show([...new FormData(form).values()].slice(1).some(Boolean));
  form.addEventListener('submit', (event) => {
    event.preventDefault();
    const typed = [...new FormData(form)].map(([name, value]) => [name, String(value).trim()]);
    const address = addressOf(page, adjust({ ...kept, ...Object.fromEntries(typed) }));
    if (address === location.hash) dispatchEvent(new Event('hashchange'));
    else location.hash = address;
  });
  form.addEventListener(
    'change',
    ({ target }) => target instanceof HTMLSelectElement && form.requestSubmit(),
  );
  return form;
}

/**
 * Those of the names that the query has.
 * @param {Query} query
 * @param {string[]} names
 */
export const picked = (query, names) =>
  Object.fromEntries(names.filter((name) => query[name]).map((name) => [name, query[name]]));
