// The foot of a job's page: its nodes, its GPUs, its array and the remaining figures.
import { nodeAddress } from './address.js';
import { CATALOGUE } from './catalogue.js';
import { h } from './dom.js';
import {
  amount,
  bytes,
  counted,
  duration,
  energy,
  known,
  mostOf,
  meanOf,
  medianOf,
  naturalOrder,
  percent,
  phrase,
  positive,
  ratio,
  sumOf,
} from './format.js';
import { jobTable } from './job_list.js';
import { UNITS } from './timeline.js';
import { aside, badge, card, facts, link, meter, stacked, table } from './widgets.js';

const HISTOGRAM_BARS = 20;
/** A larger job shows those that were least busy. */
const MOST_ROWS = 256;

/** @type {[title: string, value: RecordValue, text: Unit['text']][]} */
const SPREADS = [
  ['Time', 'wall_seconds', duration],
  ['CPU use', 'cpu_efficiency', percent],
  ['Memory peak', 'memory_peak_bytes', bytes],
  ['GPU use', 'gpu_utilization', percent],
];

/**
 * @template Row
 * @param {string} title
 * @param {(Column<Row> | false)[]} columns
 * @param {Row[]} rows
 * @param {(row: Row) => Measure} use
 */
function partsCard(title, columns, rows, use) {
  const cut = rows.length > MOST_ROWS;
  const shown = cut ? [...rows].sort((a, b) => (use(a) ?? 0) - (use(b) ?? 0)) : rows;
  return card(
    title,
    cut && aside(`The ${MOST_ROWS} least busy of ${amount(rows.length)}`),
    table(title, columns, shown.slice(0, MOST_ROWS)),
  );
}

/** @param {Job} job */
export const componentsCard = ({ het_job_id: whole, components = [] }) =>
  components.length > 0 &&
  card(
    `Heterogeneous job ${whole}`,
    aside(counted(components.length, 'component')),
    jobTable('Components', 'job state start wall cpu memory gpu', components),
  );

/** @param {Job} job */
const partsOf = (job) => [...(job.by_node ?? [])].sort((a, b) => naturalOrder(a.node, b.node));

/** @param {Job} job */
export function nodesCard(job) {
  const parts = partsOf(job),
    hasRails = parts.some((part) => part.rails.length);
  return (
    parts.length > 1 &&
    partsCard(
      'By node',
      [
        { title: 'Node', cell: ({ node }) => link(nodeAddress(node), node) },
        {
          title: 'CPU use',
          cell: (part) =>
            stacked(
              meter(part.cpu_efficiency),
              known(part.cpus) && `of ${counted(part.cpus, 'CPU')}`,
            ),
        },
        {
          title: 'Memory peak',
          cell: ({ memory_peak_bytes: peak, memory_limit_bytes: limit }) =>
            known(limit) ? stacked(meter(ratio(peak, limit)), `of ${bytes(limit)}`) : bytes(peak),
        },
        parts.some((part) => part.gpu_devices.length) && {
          title: 'GPU use',
          cell: (part) => meter(meanOf(part.gpu_devices.map((gpu) => gpu.utilization))),
        },
        hasRails && {
          title: 'Sent',
          kind: 'number',
          cell: ({ rails }) => bytes(sumOf(rails.map((rail) => rail.transmit_bytes))),
        },
        hasRails && {
          title: 'Received',
          kind: 'number',
          cell: ({ rails }) => bytes(sumOf(rails.map((rail) => rail.receive_bytes))),
        },
        { title: 'Energy', kind: 'number', cell: (part) => energy(part.energy_joules) },
      ],
      parts,
      (part) => part.cpu_efficiency,
    )
  );
}

/** @param {JobGpu} gpu */
function holding({ held, share, kind }) {
  if (held === false) return badge('used, not held', 'bad');
  if (!held) return 'not known';
  return positive(share) && share < 1 ? phrase(`${percent(share)} of it`, kind) : 'whole';
}

/** @param {Job} job */
export function gpusCard(job) {
  const gpus = partsOf(job).flatMap(({ node, gpu_devices: own }) =>
    own.map((gpu) => ({ node, ...gpu })),
  );
  return (
    gpus.length > 0 &&
    partsCard(
      'GPUs',
      [
        { title: 'GPU', cell: (gpu) => [link(nodeAddress(gpu.node), gpu.node), ` GPU ${gpu.gpu}`] },
        { title: 'Use', cell: (gpu) => meter(gpu.utilization) },
        {
          title: 'Memory peak',
          kind: 'number',
          cell: (gpu) => `${bytes(gpu.memory_peak_bytes)} of ${bytes(gpu.memory_total_bytes)}`,
        },
        { title: 'Held', cell: holding },
        { title: 'Model', cell: (gpu) => phrase(gpu.model, gpu.profile) || null },
      ],
      gpus,
      (gpu) => gpu.utilization,
    )
  );
}

/**
 * @param {number[]} values
 * @param {number} least
 * @param {number} most
 * @param {Unit['text']} text
 */
function histogram(values, least, most, text) {
  const width = (most - least) / HISTOGRAM_BARS,
    counts = Array(HISTOGRAM_BARS).fill(0);
  for (const value of values)
    counts[Math.max(0, Math.min(Math.floor((value - least) / width), HISTOGRAM_BARS - 1))]++;
  return h(
    'div',
    { class: 'histogram', 'aria-hidden': 'true' },
    counts.map((count, i) =>
      h('i', {
        '--part': ratio(count, mostOf(counts)),
        title: `${counted(count, 'element')} from ${text(least + i * width)}`,
      }),
    ),
  );
}

/** @param {Job} job @param {Job[]} elements Those that are at hand. */
export function arrayCard({ array }, elements) {
  if (!array) return null;
  const counts = phrase(
    counted(array.elements, 'element'),
    ...Object.entries({
      running: array.running,
      'not started': array.unstarted ?? 0,
      'did not complete': array.failed,
      'out of memory': array.out_of_memory,
      'out of time': array.timed_out,
      'not measured': array.unmeasured,
    }).map(([what, count]) => count > 0 && `${amount(count)} ${what}`),
  );
  const spreads = SPREADS.map(([title, key, text]) => {
    const least = array.least[key],
      most = array.most[key];
    const values = elements.map((element) => element[key]).filter(known);
    return (
      known(least) &&
      known(most) &&
      h(
        'div',
        '',
        h('h3', '', title),
        values.length > 1 && most > least && histogram(values, least, most, text),
        h(
          'p',
          '',
          most > least ? `${text(least)} to ${text(most)}` : text(most),
          values.length > 2 && h('span', 'muted', ` · median ${text(medianOf(values))}`),
        ),
      )
    );
  });
  return card(
    'The array’s spread',
    aside(counts),
    h('div', 'spreads', spreads),
    elements.length > 0 &&
      elements.length < array.elements &&
      aside(`Bars and medians are of the ${amount(elements.length)} newest elements.`),
  );
}

/** @param {Job} job */
export function figuresCard(job) {
  const measured = CATALOGUE.figures.filter(({ key }) => known(job[key]));
  return (
    measured.length > 0 &&
    card(
      'More figures',
      null,
      facts(measured.map(({ key, title, unit }) => [title, UNITS[unit].text(job[key])])),
    )
  );
}
