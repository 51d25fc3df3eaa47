// The orders of a list of jobs, as an address, a menu and a table's headings have them.

/** Each value of "sort", with the words for it and for its reverse. */
const JOB_ORDERS = {
  start: ['newest', 'oldest'],
  waste: ['most unused', 'least unused'],
  idle: ['idle now', 'least idle now'],
  'idle-gpus': ['most idle GPUs', 'fewest idle GPUs'],
  'idle-cpus': ['most idle CPUs', 'fewest idle CPUs'],
  cpu: ['highest CPU use', 'lowest CPU use'],
  memory: ['fullest memory', 'emptiest memory'],
  gpu: ['highest GPU use', 'lowest GPU use'],
  peak: ['most memory', 'least memory'],
  wall: ['longest', 'shortest'],
  energy: ['most energy', 'least energy'],
};

/** @param {string} sort @param {boolean} reversed */
const orderQuery = (sort, reversed) => ({
  sort: sort === 'start' ? null : sort,
  reverse: reversed ? 'true' : null,
});

/**
 * A menu has one value for both: "-cpu" is the reverse of "cpu".
 * @param {Query} query
 */
export const orderValue = ({ sort, reverse }) =>
  `${reverse === 'true' ? '-' : ''}${sort === 'start' ? '' : (sort ?? '')}`;

/** @param {string} value */
export const orderOfValue = (value) => orderQuery(value.replace(/^-/, ''), value.startsWith('-'));

/** @returns {[value: string, text: string][]} */
export const orderOptions = (sorts = Object.keys(JOB_ORDERS)) =>
  sorts.flatMap((sort) =>
    JOB_ORDERS[/** @type {keyof JOB_ORDERS} */ (sort)].map(
      (text, i) => /** @type {[string, string]} */ ([orderValue(orderQuery(sort, i > 0)), text]),
    ),
  );

/** @param {Query} query @param {(order: Query) => string} address @returns {Order} */
export const jobOrder = (query, address) => ({
  by: String(query.sort ?? 'start'),
  reversed: query.reverse === 'true',
  address: (sort, reversed) => address(orderQuery(sort, reversed)),
});
