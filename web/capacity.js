// Total, held and used, for the cluster and for one node: now, and over time.
import { h } from './dom.js';
import { amount, bytes, known, percent, positive, ratio } from './format.js';
import { Timeline } from './timeline.js';
import { bar, card, switcher, tile } from './widgets.js';

const POINTS = 360;
/** @type {[string, string][]} */
const RANGES = [
  ['1h', '1 h'],
  ['6h', '6 h'],
  ['24h', '24 h'],
  ['7d', '7 d'],
  ['30d', '30 d'],
];

/**
 * @param {string} title
 * @param {Resources[string]} resource
 * @param {Measure} used
 * @param {Unit['text']} text
 */
function capacityTile(title, resource, used, text) {
  if (!resource || !positive(resource.capacity)) return null;
  const { capacity, allocated } = resource,
    part = ratio(used, capacity);
  /** @param {string} kind @param {Measure} value */
  const entry = (kind, value) =>
    h('li', '', h('span', `key ${kind}`, kind), h('b', '', text(value)));
  return tile(
    title,
    [percent(part), h('small', '', known(part) ? ' used' : ' use not known')],
    bar(part, ratio(allocated, capacity)),
    h('ul', 'amounts', entry('used', used), entry('held', allocated), entry('total', capacity)),
  );
}

/** @param {Use & {resources: Resources}} state @param {Measure} gpusBusy */
export const capacityTiles = (
  { resources, cpus_busy: cpus, memory_used_bytes: memory },
  gpusBusy,
) => [
  capacityTile('GPUs', resources.gpus, gpusBusy, amount),
  capacityTile('CPUs', resources.cpus, cpus, amount),
  capacityTile('Memory', resources.mem, memory, bytes),
];

/**
 * Disk, MIG profiles and what the site declares: these are held, but their use is not measured.
 * @param {Resources} resources
 */
export function otherResources(resources) {
  const others = Object.entries(resources).map(([name, resource]) => {
    if (['gpus', 'cpus', 'mem'].includes(name) || !positive(resource?.capacity)) return null;
    const text = name === 'disk' ? bytes : amount;
    return h(
      'li',
      '',
      h('b', '', name),
      ` ${text(resource?.allocated)} held of ${text(resource?.capacity)}`,
    );
  });
  return (
    others.some(Boolean) && h('ul', { class: 'others', 'aria-label': 'Other resources' }, others)
  );
}

/**
 * Charts of the last hours or days.
 * @param {Visit} visit
 * @param {string} path
 * @param {(reply: SeriesReply) => ChartSpec[]} charts
 */
export function recentCharts(visit, path, charts) {
  let range = RANGES.find(([value]) => value === visit.query.range)?.[0] ?? '24h';
  /**
   * @param {string | number} since
   * @param {number} [until]
   * @returns {Promise<SeriesReply>}
   */
  const ask = (since, until) => visit.ask(`${path}/series`, { since, until, points: POINTS });
  /** The few samples of a new hub would be a sliver of the range, so the charts begin with them. */
  async function loadRange() {
    let reply = await ask(range);
    for (let tries = 0; tries < 2 && reply.series.length; tries++) {
      const first = Math.min(...reply.series.map((series) => series.mean.findIndex(known)));
      if (first <= reply.points / 2) break;
      reply = await ask(Math.floor(reply.start + first * reply.step));
    }
    return reply;
  }
  const timeline = new Timeline({
    load: (span) => (span ? ask(...span) : loadRange()),
    charts,
    visit,
    empty: 'There are no samples from this period yet.',
  });
  const ranges = switcher('Period', RANGES, range, (value) => {
    range = value;
    visit.keep({ range });
    timeline.zoom(null);
  });
  return { timeline, element: card('Over time', [timeline.tools, ranges], timeline.grid) };
}
