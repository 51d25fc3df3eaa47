// The top of a job's page: who and when, how much of each resource it used, and the findings.
import { jobAddress, nodeAddress } from './address.js';
import { h } from './dom.js';
import {
  amount,
  bytes,
  counted,
  duration,
  energy,
  known,
  mass,
  money,
  percent,
  phrase,
  positive,
  ratio,
} from './format.js';
import { filterLink, stateBadge } from './job_list.js';
import { minuteText, zoneName } from './time.js';
import {
  aside,
  badge,
  bar,
  card,
  copyable,
  facts,
  link,
  tile,
  toneOfUse,
  warning,
} from './widgets.js';

const NODES_NAMED = 4;
const NEARLY_OUT = 0.95;
const WELL_WATCHED = 0.9;

/** @type {Record<string, string>} */
const ENERGY_SOURCES = {
  node: 'its share of all that the nodes draw',
  'cpu+gpu': 'CPUs and GPUs only',
  cpu: 'CPUs only',
  gpu: 'GPUs only',
  mixed: 'meters that differ by node',
};

/** @param {Job} job */
export const isWholeArray = (job) => job.run === 0;

/** @param {Job} job */
export const jobTitle = (job) =>
  `${isWholeArray(job) ? 'Array' : job.self_reported ? 'Run' : 'Job'} ${job.display_id}`;

/** @param {Job} job */
function nodeLinks({ nodes }) {
  const named = nodes.slice(0, nodes.length > NODES_NAMED ? 1 : NODES_NAMED);
  return (
    named.length > 0 && [
      named.map((name, i) => [i > 0 && ', ', link(nodeAddress(name), name)]),
      named.length < nodes.length && ` and ${amount(nodes.length - 1)} more`,
    ]
  );
}

/** @param {Job} job */
function runLinks(job) {
  const runs = job.runs ?? 1;
  return (
    runs > 1 && [
      `${job.run} of ${runs}`,
      job.run > 1 && [' · ', link(jobAddress({ ...job, run: job.run - 1 }), 'earlier')],
      job.run < runs && [' · ', link(jobAddress({ ...job, run: job.run + 1 }), 'later')],
    ]
  );
}

/** @param {Job} job */
export function jobHead(job) {
  const array = !isWholeArray(job) && job.array_id;
  return h(
    'div',
    'job-head',
    h(
      'div',
      'title',
      h('h1', '', jobTitle(job), job.name && [' ', h('bdi', 'name', job.name)]),
      stateBadge(job),
      job.runaway && badge('runaway', 'warn'),
      positive(job.signal)
        ? badge(`signal ${job.signal}`, 'bad')
        : positive(job.exit_code) && badge(`exit code ${job.exit_code}`, 'bad'),
    ),
    facts(
      [
        ['User', filterLink('user', job.user)],
        ['Account', filterLink('account', job.account)],
        ['Queue', filterLink('queue', job.queue)],
        ['Cluster', job.cluster],
        [job.nodes.length > 1 ? 'Nodes' : 'Node', !isWholeArray(job) && nodeLinks(job)],
        ['Array', array && link(jobAddress({ ...job, id: array, run: 0 }), array)],
        ['Run', runLinks(job)],
        [`Started (${zoneName()})`, minuteText(job.start)],
        ['Ended', known(job.end) && minuteText(job.end)],
      ],
      'meta',
    ),
  );
}

/** @param {Job} job */
export const runawayWarning = (job) =>
  job.runaway &&
  warning(
    `The scheduler’s accounting still calls ${isWholeArray(job) ? 'an element' : 'it'} running, ` +
      'but it is gone. It is cut at the last evidence of it, or at its time limit.',
  );

/** @param {Job} job */
export function coverageWarning(job) {
  if (job.nodes_seen === 0)
    return warning('No agent saw this job: these figures are the scheduler’s.');
  if (job.partial) {
    return warning(
      `It was watched on ${amount(job.nodes_seen)} of ${amount(job.node_count)} ` +
        'nodes, so the figures are partial.',
    );
  }
  if (!known(job.coverage) || job.coverage >= WELL_WATCHED)
    return job.end_unseen ? warning('Its end was not seen: it may have run on.') : null;
  const part = job.coverage < 0.01 ? 'Under 1%' : `Only ${percent(job.coverage)}`;
  return warning(`${part} of the run was watched, so a peak may have been missed.`);
}

/** @param {string} title @param {Measure} part @param {string} note */
const gauge = (title, part, note, tone = toneOfUse(part)) =>
  tile(title, percent(part), bar(part, null, tone), aside(note));

/**
 * A gauge of what the job is ended for using up. With no limit, the amount stands alone.
 * @param {string} title
 * @param {Measure} used
 * @param {Measure} limit
 * @param {Unit['text']} text
 */
function limitGauge(title, used, limit, text, usedText = text(used)) {
  const part = ratio(used, limit);
  if (!known(used)) return gauge(title, null, phrase(known(limit) && text(limit), 'not measured'));
  if (!known(part)) return tile(title, usedText, aside('no limit is known'));
  return gauge(
    title,
    part,
    `${usedText} of ${text(limit)}`,
    part > NEARLY_OUT ? 'full' : toneOfUse(part),
  );
}

/**
 * Both bounds of the peak where they differ, as in the terminal's report.
 * @param {Job} job
 */
function memoryText({ memory_peak_least_bytes: least, memory_peak_most_bytes: most, ...job }) {
  return known(least) && known(most) && most - least > Math.max(0.1 * least, 16 * 2 ** 20)
    ? `${bytes(least)} to ${bytes(most)}`
    : bytes(job.memory_peak_bytes);
}

/** @param {Job} job */
function cpuNote({ cpus, cpu_efficiency: use, cpu_seconds: seconds }) {
  if (known(use) && known(cpus)) return `${amount(use * cpus)} of ${counted(cpus, 'CPU')} busy`;
  if (known(seconds)) return `${duration(seconds)} of CPU time`;
  return phrase(known(cpus) && counted(cpus, 'CPU'), 'not measured');
}

/** @param {Job} job */
export function jobGauges(job) {
  const highest = isWholeArray(job);
  return h(
    'div',
    'tiles',
    gauge('CPU use', job.cpu_efficiency, cpuNote(job)),
    limitGauge(
      highest ? 'Highest memory peak' : 'Memory peak',
      job.memory_peak_bytes,
      job.memory_limit_bytes,
      bytes,
      memoryText(job),
    ),
    (positive(job.gpus) || known(job.gpu_utilization)) &&
      gauge(
        'GPU use',
        job.gpu_utilization,
        phrase(
          `${positive(job.gpus) ? `${amount(job.gpus)} × ` : ''}${job.gpu_model ?? 'GPU'}`,
          !known(job.gpu_utilization) && 'not measured',
        ),
      ),
    limitGauge(
      highest ? 'Longest time' : 'Time',
      job.wall_seconds,
      job.time_limit_seconds,
      duration,
    ),
    known(job.energy_joules) &&
      tile(
        'Energy',
        energy(job.energy_joules),
        aside(
          phrase(
            known(job.cost) && money(job.cost, job.currency),
            known(job.co2_grams) && `${mass(job.co2_grams)} of CO₂`,
          ),
        ),
        aside(phrase(job.energy_estimated && 'estimated', ENERGY_SOURCES[job.energy_covers ?? ''])),
      ),
  );
}

/** @param {Job} job */
export function jobFindings({ advice, state }) {
  const lines = new Set(advice.flatMap((finding) => finding.suggestion?.split('\n') ?? []));
  lines.delete('');
  return card(
    'Findings',
    null,
    h(
      'div',
      'findings',
      advice.length
        ? h(
            'ul',
            '',
            advice.map(({ rule, message }) =>
              h('li', '', h('span', '', badge(rule, 'warn')), h('span', '', message)),
            ),
          )
        : aside(state === 'running' ? 'None so far.' : 'None.'),
      lines.size > 0 &&
        h(
          'div',
          '',
          aside('Next time, in place of the lines that ask for the same:'),
          copyable([...lines].join('\n')),
        ),
    ),
  );
}
