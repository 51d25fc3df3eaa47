// Which charts a job gets.
import { CATALOGUE } from './catalogue.js';
import { known, naturalOrder } from './format.js';
import {
  UNITS,
  fabricChart,
  gpuSeries,
  meanAndPeak,
  powerChart,
  separateLines,
  wholeLine,
} from './timeline.js';

const LINES_IN_A_CHART = 8;

/**
 * One node's series as if they were all of the job's.
 * @param {SeriesReply} reply
 */
function narrowedTo(reply, node = '') {
  const own = reply.series.filter((series) => series.node === node);
  const sums = own.filter((series) => !series.device).map((series) => ({ ...series, node: null }));
  return { ...reply, series: [...sums, ...own] };
}

/**
 * A line for each device; a chart for each node once there are too many lines for one.
 * @param {SeriesReply} reply
 * @param {string} name
 * @param {string} title
 * @param {Unit} unit
 * @returns {ChartSpec[]}
 */
function gpuCharts(reply, name, title, unit) {
  const all = gpuSeries(reply),
    devices = all.filter((series) => series.name === name);
  const nodes = [...new Set(devices.map((series) => series.node ?? ''))].sort(naturalOrder);
  const label = (/** @type {Series} */ series) => `GPU ${series.device}`;
  if (!devices.length) return [{ title, unit, lines: meanAndPeak(reply, name, 'All GPUs') }];
  if (nodes.length === 1) return [{ title, unit, lines: separateLines(devices, label, all) }];
  if (devices.length <= LINES_IN_A_CHART)
    return [
      { title, unit, lines: separateLines(devices, (one) => `${one.node} ${label(one)}`, all) },
    ];
  return nodes.map((node) => ({
    title: `${title} on ${node}`,
    unit,
    lines: separateLines(
      devices.filter((series) => series.node === node),
      label,
      all,
    ),
  }));
}

/** @param {SeriesReply} reply @returns {ChartSpec} */
function railChart(reply) {
  const words = { transmit_bytes_per_second: 'sent', receive_bytes_per_second: 'received' };
  const rails = reply.series.filter((series) => series.name in words);
  return {
    title: 'Fabric',
    unit: UNITS.rate,
    lines: separateLines(
      rails,
      (series) => `${series.device} ${words[/** @type {keyof words} */ (series.name)]}`,
    ),
  };
}

/**
 * @param {Job | JobOnNode | undefined} held Whose limits are drawn.
 * @param {SeriesReply} all
 * @param {string} node Empty for the whole job.
 * @returns {ChartSpec[]}
 */
export function jobCharts(held, all, node) {
  const reply = node ? narrowedTo(all, node) : all;
  /** @param {string} label @param {Measure} [value] @returns {Line[]} */
  const limit = (label, value) =>
    known(value) ? [{ label, kind: 'limit', values: Array(reply.points).fill(value) }] : [];
  const cpusByNode = reply.series.filter((series) => series.name === 'cpus_busy' && series.node);
  return [
    {
      title: 'CPUs',
      unit: UNITS.count,
      lines: [...meanAndPeak(reply, 'cpus_busy', 'Busy'), ...limit('Held', held?.cpus)],
    },
    {
      title: 'Memory',
      unit: UNITS.bytes,
      lines: [
        ...meanAndPeak(reply, 'memory_used_bytes', 'Used'),
        ...limit('Limit', held?.memory_limit_bytes),
      ],
    },
    ...CATALOGUE.charts.flatMap(({ name, title, unit, ofGpus }) =>
      ofGpus
        ? gpuCharts(reply, name, title, UNITS[unit])
        : { title, unit: UNITS[unit], lines: meanAndPeak(reply, name, title) },
    ),
    {
      title: 'CPUs busy by node',
      unit: UNITS.count,
      lines: cpusByNode.length > 1 ? separateLines(cpusByNode, (one) => one.node ?? '') : [],
    },
    {
      title: 'IO',
      unit: UNITS.rate,
      lines: [
        ...wholeLine(reply, 'read_bytes_per_second', 'Read', 'area', 0),
        ...wholeLine(reply, 'write_bytes_per_second', 'Written', 'plain', 1),
      ],
    },
    node ? railChart(reply) : fabricChart(reply),
    powerChart(reply),
  ];
}
