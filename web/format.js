// Quantities in words. Unknown is a dash, never zero.

export const DASH = '–';
export const JOULES_PER_KWH = 3.6e6;

/** @param {unknown} value @returns {value is number} */
export const known = (value) => typeof value === 'number' && Number.isFinite(value);

/** @param {Measure | undefined} value @returns {value is number} */
export const positive = (value) => known(value) && value > 0;

/** @param {Measure | undefined} part @param {Measure | undefined} whole */
export const ratio = (part, whole) => (known(part) && positive(whole) ? part / whole : null);

/**
 * The sum of those that are known.
 * @param {Measure[]} values
 */
export const sumOf = (values) =>
  values.some(known) ? values.filter(known).reduce((a, b) => a + b) : null;

/** @param {Measure[]} values */
export const meanOf = (values) => ratio(sumOf(values), values.filter(known).length);

/** @param {Measure[]} values */
export const mostOf = (values) =>
  values.some(known) ? values.filter(known).reduce((a, b) => Math.max(a, b)) : null;

/** @param {(value: number) => string} text @returns {(value: Measure | undefined) => string} */
const orDash = (text) => (value) => (known(value) ? text(value) : DASH);

const decimals = [0, 1, 2].map((n) => new Intl.NumberFormat('en', { maximumFractionDigits: n }));

export const amount = orDash((value) =>
  value > 0 && value < 0.005
    ? '<0.01'
    : decimals[value >= 100 ? 0 : value >= 10 ? 1 : 2].format(value),
);

export const percent = orDash((value) => `${Math.round(value * 100)}%`);

/** @param {number} base @param {string[]} units */
const scaled = (base, units) =>
  orDash((value) => {
    let unit = 0;
    for (; value >= 999.5 && unit < units.length - 1; unit++) value /= base;
    return `${amount(value)}\u00a0${units[unit]}`;
  });

const BYTE_UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];
export const bytes = scaled(1024, BYTE_UNITS);
export const byteRate = scaled(
  1024,
  BYTE_UNITS.map((unit) => `${unit}/s`),
);
export const watts = scaled(1000, ['W', 'kW', 'MW']);
export const mass = scaled(1000, ['g', 'kg', 't']);
const wattHours = scaled(1000, ['Wh', 'kWh', 'MWh', 'GWh']);
export const energy = orDash((joules) => wattHours(joules / 3600));
export const hours = orDash((seconds) => amount(seconds / 3600));

export const duration = orDash((seconds) => {
  if (seconds < 9.95) return `${decimals[1].format(seconds)}s`;
  const s = Math.round(seconds),
    m = Math.floor(s / 60),
    hr = Math.floor(m / 60);
  const two = (/** @type {number} */ n) => String(n).padStart(2, '0');
  if (m < 1) return `${s}s`;
  if (hr < 1) return `${m}m\u00a0${two(s % 60)}s`;
  return hr < 24 ? `${hr}h\u00a0${two(m % 60)}m` : `${Math.floor(hr / 24)}d\u00a0${two(hr % 24)}h`;
});

const cents = new Intl.NumberFormat('en', { minimumFractionDigits: 2, maximumFractionDigits: 2 });

/** @param {Measure} value @param {Name} currency */
export function money(value, currency) {
  if (!known(value)) return DASH;
  const figure = value > 0 && value < 0.005 ? '<0.01' : cents.format(value);
  return currency ? `${figure}\u00a0${currency}` : figure;
}

/** @param {Measure} count @param {string} noun */
export const counted = (count, noun) => `${amount(count)} ${noun}${count === 1 ? '' : 's'}`;

/**
 * Joins the parts that are there.
 * @param {(string | false | null | undefined)[]} parts
 */
export const phrase = (...parts) => parts.filter(Boolean).join(' · ');

/** Orders node2 before node10. */
export const naturalOrder = new Intl.Collator('en', { numeric: true }).compare;
