// The list of jobs.
import { addressOf } from './address.js';
import { CATALOGUE } from './catalogue.js';
import { csvLines, saveCsv } from './csv.js';
import { h } from './dom.js';
import { choiceField, filterForm, periodFields, picked, textField } from './filters.js';
import { amount, counted, phrase } from './format.js';
import { STATE_TONES, jobTable, stateText } from './job_list.js';
import { jobOrder, orderOfValue, orderOptions, orderValue } from './job_order.js';
import { hubsNotice, noJobsNotice, orComplaint, scopeText } from './notices.js';
import { zoneName } from './time.js';
import { aside, button, link, notice, pageHead } from './widgets.js';

const PAGE_SIZE = 50;
const CSV_PAGE_SIZE = 1000;
const CSV_MOST_JOBS = 100000;
/** These have a field only when a link has set them. */
const RARE_FILTERS = { array: 'Array', cluster: 'Cluster', manager: 'Scheduler' };
const FILTERS = [
  'search',
  'user',
  'account',
  'queue',
  'node',
  'state',
  'since',
  'until',
  ...Object.keys(RARE_FILTERS),
];

/**
 * The API pages only forwards, so the way back is remembered.
 * @type {Map<string, string>}
 */
const addressBefore = new Map();

/** @param {Query} query */
const jobsFields = (query) => [
  textField(query, 'search', 'Search', 'Id, name or user'),
  textField(query, 'user', 'User'),
  textField(query, 'account', 'Account'),
  textField(query, 'queue', 'Queue'),
  textField(query, 'node', 'Node'),
  choiceField(query, 'state', 'State', [
    ['', 'any'],
    ...Object.keys(STATE_TONES).map(
      (state) => /** @type {[string, string]} */ ([state, stateText(state)]),
    ),
  ]),
  periodFields(query),
  Object.entries(RARE_FILTERS).map(
    ([name, label]) => !!query[name] && textField(query, name, label),
  ),
  choiceField({ sort: orderValue(query) }, 'sort', 'Order', orderOptions()),
];

/** @param {Query} query */
const jobsForm = (query) =>
  filterForm('jobs', {}, jobsFields(query), (typed) => ({
    ...typed,
    ...orderOfValue(String(typed.sort)),
  }));

/**
 * Every page of the list, or nothing.
 * @param {Visit} visit
 * @param {Query} query
 * @param {(text: string) => void} tell
 */
async function download(visit, query, tell) {
  const pieces = [];
  let page = null;
  do {
    if (pieces.length * CSV_PAGE_SIZE >= CSV_MOST_JOBS) {
      throw new Error(
        `more than ${amount(CSV_MOST_JOBS)} jobs match. Narrow the filters, or run ` +
          '"jobgauge jobs --csv --limit 0".',
      );
    }
    tell(pieces.length ? `${amount(pieces.length * CSV_PAGE_SIZE)} jobs so far…` : '');
    /** @type {JobPage} */
    const reply = await visit.ask('jobs', { ...query, limit: CSV_PAGE_SIZE, page });
    pieces.push(csvLines(CATALOGUE.jobColumns, reply.jobs));
    page = reply.next;
  } while (page);
  saveCsv('jobs.csv', CATALOGUE.jobColumns, pieces);
  tell('');
}

/** @param {Visit} visit @param {Query} query */
function downloadTools(visit, query) {
  const status = h('span', { class: 'muted', role: 'status' });
  const tell = (/** @type {string} */ text) => {
    status.textContent = text;
  };
  const start = button(
    'Download CSV',
    async () => {
      start.disabled = true;
      await download(visit, query, tell).catch((error) => tell(`Not saved: ${error.message}`));
      start.disabled = false;
    },
    { id: 'csv' },
  );
  return [status, start];
}

/** @param {Query} query @param {string | undefined} page @param {JobPage} reply */
function pager(query, page, { jobs, next }) {
  const here = addressOf('jobs', { ...query, page }),
    before = addressBefore.get(here);
  const after = next && addressOf('jobs', { ...query, page: next });
  if (after) addressBefore.set(after, here);
  /** @param {string} text @param {string | null | undefined} href */
  const step = (text, href) => href && h('a', { class: 'button', href }, text);
  return h(
    'div',
    'pager',
    aside(`${counted(jobs.length, 'job')}${page || next ? ' on this page' : ''}`),
    h(
      'div',
      'tools',
      step('First', page && addressOf('jobs', query)),
      step('Previous', before),
      step('Next', after),
    ),
  );
}

/** @param {Query} query @param {string | undefined} page @param {JobPage} reply */
function emptyList(query, page, reply) {
  /** @param {string} text @param {Query} changes */
  const way = (text, changes) =>
    h('p', '', link(addressOf('jobs', { ...query, ...changes }), text));
  if (page) return notice('There are no more jobs', way('Go to the first page', {}));
  const filtered = FILTERS.some((name) => query[name]),
    named = query.user || query.account || query.queue || query.node;
  const hint =
    !!named && !reply.notice && aside('User, account, queue and node must be spelt in full.');
  if (!String(query.sort).startsWith('idle'))
    return filtered ? notice('No job matches', hint) : noJobsNotice();
  return notice(
    filtered ? 'No running job matches' : 'No job is running',
    aside('An order by what is idle now lists only running jobs.'),
    hint,
    way('List ended jobs too, by what they left unused', { sort: 'waste', reverse: null }),
  );
}

/** @param {Query} query @param {string | undefined} page @param {JobPage} reply */
function results(query, page, reply) {
  if (!reply.jobs.length) return emptyList(query, page, reply);
  const order = jobOrder(query, (changes) => addressOf('jobs', { ...query, ...changes }));
  const unused = order.by.startsWith('idle') ? order.by : 'waste';
  const columns = `job user state start wall cpu memory gpu ${unused} energy findings`;
  return h(
    'section',
    'card list',
    jobTable('Jobs', columns, reply.jobs, order),
    pager(query, page, reply),
  );
}

/** @param {Visit} visit @returns {Promise<Page>} */
export async function jobsPage(visit) {
  const query = picked(visit.query, [...FILTERS, 'sort', 'reverse']),
    { page } = visit.query;
  /** @type {JobPage | HTMLElement} */
  const reply = await orComplaint(visit.ask('jobs', { ...query, page, limit: PAGE_SIZE }));
  const refused = reply instanceof HTMLElement;
  return {
    title: 'Jobs',
    content: [
      pageHead(
        'Jobs',
        phrase(scopeText(visit.me), !refused && `Times in ${zoneName()}`),
        !refused && reply.jobs.length > 0 && downloadTools(visit, query),
      ),
      jobsForm(query),
      refused ? reply : [hubsNotice(reply), results(query, page, reply)],
    ],
  };
}
