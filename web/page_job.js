// One job, or a whole array, which follows along while it runs.
import { addressOf } from './address.js';
import { amount } from './format.js';
import { jobTable } from './job_list.js';
import { isWholeArray, jobTitle } from './job_summary.js';
import { jobView } from './job_view.js';
import { card, link } from './widgets.js';

const REFRESH_SECONDS = 5;
const ELEMENTS_READ = 1000;
const ELEMENTS_LISTED = 20;
/** For this long after a job's end, the scheduler's word on it may still come. */
const VERDICT_SECONDS = 300;

/** @param {Job} job */
const mayChange = (job) =>
  job.state === 'running' ||
  (job.state === 'ended' &&
    !job.self_reported &&
    Date.now() / 1000 - (job.end ?? 0) < VERDICT_SECONDS);

/** @param {Job[]} elements @param {Query} filter @param {number} count */
const elementsCard = (elements, filter, count) =>
  card(
    'Newest elements',
    link(addressOf('jobs', filter), `List all ${amount(count)}`),
    jobTable('Elements', 'job state start wall cpu memory gpu', elements.slice(0, ELEMENTS_LISTED)),
  );

/** @param {Visit} visit @returns {Promise<Page>} */
export async function jobPage(visit) {
  const { cluster, manager, run } = visit.query;
  const path = `jobs/${encodeURIComponent(visit.subject.trim())}`;
  /** @type {Job} */
  const first = await visit.ask(path, { cluster, manager, run });
  // Stays with this run, even if the job is requeued meanwhile.
  const key = { cluster: first.cluster, manager: first.manager, run: first.run || null };
  const own = `jobs/${encodeURIComponent(first.id)}`;
  const view = jobView(first, {
    series: (span, node) =>
      visit.ask(`${own}/series`, { ...key, node, since: span?.[0], until: span?.[1] }),
    nodes: first.by_node?.map((part) => part.node) ?? [],
    visit,
  });

  /** @param {Job} job */
  async function show(job) {
    if (!isWholeArray(job)) return view.show(job);
    const filter = { ...key, array: job.array_id ?? job.id, user: job.user };
    /** @type {JobPage} */
    const { jobs } = await visit.ask('jobs', { ...filter, limit: ELEMENTS_READ });
    // As in the array's summary, an element counts by its latest run.
    const latest = jobs.filter(
      (element, i) => jobs.findIndex((other) => other.array_index === element.array_index) === i,
    );
    return view.show(job, latest, elementsCard(latest, filter, job.array?.elements ?? jobs.length));
  }

  await show(first);
  if (mayChange(first)) {
    visit.every(REFRESH_SECONDS, async () => {
      const job = await visit.ask(own, key);
      await show(job);
      return mayChange(job);
    });
  }
  return { title: jobTitle(first), content: view.content };
}
