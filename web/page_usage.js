// What was held and used over a period, summed by user, account, queue or model of GPU.
import { addressOf } from './address.js';
import { CATALOGUE } from './catalogue.js';
import { csvLines, saveCsv } from './csv.js';
import { h } from './dom.js';
import { choiceField, filterForm, periodFields, picked, textField } from './filters.js';
import {
  amount,
  kilowattHours,
  known,
  mass,
  money,
  mostOf,
  percent,
  phrase,
  positive,
  quantity,
  ratio,
} from './format.js';
import { hubsNotice, orComplaint, scopeText } from './notices.js';
import { minuteText, zoneName } from './time.js';
import {
  aside,
  bar,
  button,
  link,
  notice,
  pageHead,
  stacked,
  switcher,
  table,
  tile,
  toneOfUse,
} from './widgets.js';

const ROWS_AT_FIRST = 200;
const USAGE_FILTERS = ['period', 'since', 'until', 'user', 'account', 'queue', 'cluster'];
/** @type {[string, string][]} */
const GROUPS = [
  ['user', 'User'],
  ['account', 'Account'],
  ['queue', 'Queue'],
  ['gpu-model', 'GPU model'],
];
const PERIODS = [
  'today',
  'yesterday',
  'this week',
  'last week',
  'last month',
  'this year',
  'last year',
];

/**
 * The hub takes a period or two dates: whichever the reader has just changed wins.
 * @param {Query} query
 */
function usageForm(query) {
  const dated = query.since || query.until;
  /** @type {[string, string][]} */
  const periods = [['', dated ? 'as typed' : 'this month']];
  for (const name of dated ? ['this month', ...PERIODS] : PERIODS) periods.push([name, name]);
  return filterForm(
    'usage',
    picked(query, ['by', 'sort']),
    [
      choiceField(query, 'period', 'Period', periods),
      periodFields(query),
      textField(query, 'user', 'User'),
      textField(query, 'account', 'Account'),
      textField(query, 'queue', 'Queue'),
      !!query.cluster && textField(query, 'cluster', 'Cluster'),
    ],
    (typed) =>
      typed.period && typed.period !== query.period
        ? { ...typed, since: null, until: null }
        : { ...typed, period: typed.since || typed.until ? null : typed.period },
  );
}

/** Hours count as all measured from this fraction on, as they do for "jobgauge usage". */
const NEARLY_ALL = 0.99;

/**
 * An efficiency is of the hours that were measured, so name them where they are not all.
 * @param {UsageRow} row
 * @param {'cpu' | 'gpu'} kind
 */
function ofMeasured(row, kind) {
  const measured = row[`${kind}_hours_measured`];
  return (
    known(row[`${kind}_efficiency`]) &&
    Number(measured) < NEARLY_ALL * Number(row[`${kind}_hours_held`]) &&
    `of ${quantity(measured)} measured`
  );
}

/** @param {Usage} usage */
export function usageTiles({ total, currency }) {
  /** @param {'cpu' | 'gpu'} kind */
  const held = (kind) => {
    const use = total[`${kind}_efficiency`],
      used = [quantity(total[`${kind}_hours_used`]), 'used', ofMeasured(total, kind)];
    return tile(
      `${kind.toUpperCase()}-hours held`,
      quantity(total[`${kind}_hours_held`]),
      bar(use, 1, toneOfUse(use)),
      aside(
        known(use)
          ? phrase(used.filter(Boolean).join(' '), percent(use))
          : 'their use was not measured',
      ),
      kind === 'cpu' &&
        positive(total.cpu_hours_used_unheld) &&
        aside(`${quantity(total.cpu_hours_used_unheld)} more used by jobs with unknown CPUs`),
    );
  };
  return h(
    'div',
    'tiles',
    tile('Jobs', amount(total.jobs)),
    positive(total.gpu_hours_held) && held('gpu'),
    held('cpu'),
    known(total.energy_kwh) &&
      tile(
        'Energy',
        kilowattHours(total.energy_kwh),
        known(total.co2_grams) && aside(`${mass(total.co2_grams)} of CO₂`),
      ),
    known(total.cost) && tile('Energy cost', money(total.cost, currency)),
  );
}

/**
 * @param {UsageValue} key
 * @param {string} title
 * @param {Unit['text']} text
 * @returns {Column<UsageRow>}
 */
const figureColumn = (key, title, text = quantity) => ({
  title,
  sort: key,
  kind: 'number',
  cell: (row) => text(row[key]),
});

/**
 * All rows' bars have one scale. They leave out unmeasured hours, which would look idle.
 * @param {'cpu' | 'gpu'} kind
 * @param {UsageRow[]} rows
 * @returns {Column<UsageRow>[]}
 */
function resourceColumns(kind, rows) {
  const most = mostOf(rows.map((row) => row[`${kind}_hours_measured`]));
  return [
    figureColumn(`${kind}_hours_held`, `${kind.toUpperCase()}-h held`),
    {
      ...figureColumn(`${kind}_hours_used`, 'Used'),
      cell: (row) => stacked(quantity(row[`${kind}_hours_used`]), ofMeasured(row, kind)),
    },
    {
      title: `${kind.toUpperCase()} use`,
      sort: `${kind}_efficiency`,
      kind: 'grow',
      cell: (row) => {
        const use = row[`${kind}_efficiency`],
          tone = toneOfUse(use);
        return (
          positive(row[`${kind}_hours_held`]) &&
          h(
            'span',
            `meter ${tone}`,
            h('span', '', percent(use)),
            bar(
              ratio(row[`${kind}_hours_used`], most),
              ratio(row[`${kind}_hours_measured`], most),
              `bare ${tone}`,
            ),
          )
        );
      },
    },
  ];
}

/** @param {Usage} usage @param {Query} query */
function usageTable({ by, since, until, rows, total, currency }, query) {
  const sort = /** @type {UsageValue} */ (
    query.sort ?? (positive(total.gpu_hours_held) ? 'gpu_hours_held' : 'cpu_hours_held')
  );
  const sorted = [...rows].sort((a, b) => (b[sort] ?? -1) - (a[sort] ?? -1));
  const filter = {
    ...picked(query, ['user', 'account', 'queue', 'cluster']),
    since: query.since ?? (since ? minuteText(since) : null),
    until: (query.until || query.period) && minuteText(until),
  };
  /** @param {UsageRow} row */
  const nameCell = ({ name }) => {
    if (!name) return h('span', 'muted', by === 'gpu-model' ? 'no GPU' : 'not known');
    return h(
      'div',
      'clip',
      by === 'gpu-model'
        ? name
        : link(addressOf('jobs', { ...filter, [by]: name, sort: 'waste' }), name),
    );
  };
  const shown = query.all ? sorted : sorted.slice(0, ROWS_AT_FIRST);
  return h(
    'section',
    'card list',
    table(
      'Usage',
      [
        { title: new Map(GROUPS).get(by) ?? by, cell: nameCell },
        figureColumn('jobs', 'Jobs', amount),
        ...(positive(total.gpu_hours_held) ? resourceColumns('gpu', rows) : []),
        ...resourceColumns('cpu', rows),
        known(total.energy_kwh) && figureColumn('energy_kwh', 'kWh'),
        known(total.cost) && figureColumn('cost', 'Cost', (cost) => money(cost, currency)),
      ],
      shown,
      { by: sort, address: (key) => addressOf('usage', { ...query, sort: key }) },
    ),
    shown.length < rows.length &&
      h(
        'div',
        'pager',
        link(addressOf('usage', { ...query, all: 1 }), `Show all ${amount(rows.length)} rows`),
      ),
  );
}

/** @param {Usage} usage */
const saveUsage = ({ rows, since, until, currency }) =>
  saveCsv('usage.csv', CATALOGUE.usageColumns, [
    csvLines(
      CATALOGUE.usageColumns,
      rows.map((row) => ({ ...row, since: since || null, until, currency })),
    ),
  ]);

/** @param {Query} query */
const noUsageNotice = ({ user, account, queue, cluster }) =>
  user || account || queue || cluster
    ? notice('No job matches in this period', aside('Choose another, or clear the filters.'))
    : notice('No job ran in this period', aside('Choose another.'));

/** @param {Visit} visit @returns {Promise<Page>} */
export async function usagePage(visit) {
  const query = picked(visit.query, [...USAGE_FILTERS, 'by', 'sort', 'all']);
  /** @type {Usage | HTMLElement} */
  const usage = await orComplaint(visit.ask('usage', picked(query, [...USAGE_FILTERS, 'by'])));
  if (usage instanceof HTMLElement)
    return { title: 'Usage', content: [pageHead('Usage', null), usageForm(query), usage] };
  const start = usage.since ? minuteText(usage.since) : 'From the first record';
  const period = `${start} to ${minuteText(usage.until)} (${zoneName()})`;
  return {
    title: 'Usage',
    content: [
      pageHead(
        'Usage',
        phrase(scopeText(visit.me), period),
        switcher('Sum by', GROUPS, usage.by, (by) => {
          location.hash = addressOf('usage', { ...query, by });
        }),
        usage.rows.length > 0 && button('Download CSV', () => saveUsage(usage), { id: 'csv' }),
      ),
      usageForm(query),
      hubsNotice(usage),
      usage.rows.length ? [usageTiles(usage), usageTable(usage, query)] : noUsageNotice(query),
    ],
  };
}
