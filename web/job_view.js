// A job's page, for the hub and for the report in a file.
import { newSlot, refill } from './dom.js';
import { naturalOrder } from './format.js';
import { jobCharts } from './job_charts.js';
import { arrayCard, componentsCard, figuresCard, gpusCard, nodesCard } from './job_details.js';
import {
  coverageWarning,
  isWholeArray,
  jobFindings,
  jobGauges,
  jobHead,
  runawayWarning,
} from './job_summary.js';
import { Timeline } from './timeline.js';
import { card, dropdown } from './widgets.js';

/**
 * @param {Job} job
 * @param {object} source
 * @param {(span: Span | null, node: string) => Promise<SeriesReply | null>} source.series
 * @param {string[]} source.nodes Those whose own series can be had.
 * @param {Visit} [source.visit]
 */
export function jobView(job, { series, nodes, visit }) {
  const top = newSlot(),
    foot = newSlot();
  let node = nodes.find((name) => name === visit?.query.node) ?? '';
  const timeline = new Timeline({
    load: (span) => series(span, node),
    charts: (reply) => jobCharts(job, reply, node),
    empty: 'There are no samples: the job was too short or not watched, or they have expired.',
    visit,
  });
  const chooser = dropdown(
    {
      'aria-label': 'Node',
      id: 'node',
      onchange: () => {
        node = chooser.value;
        visit?.keep({ node });
        timeline.reload();
      },
    },
    [
      ['', 'All nodes'],
      ...[...nodes]
        .sort(naturalOrder)
        .map((name) => /** @type {[string, string]} */ ([name, name])),
    ],
    node,
  );

  const single = !isWholeArray(job);
  return {
    content: [
      top,
      single && card('Over time', [nodes.length > 1 && chooser, timeline.tools], timeline.grid),
      foot,
    ],

    /** @param {Job} latest @param {Job[]} elements @param {Child} more */
    async show(latest, elements = [], more = null) {
      job = latest;
      refill(
        top,
        jobHead(job),
        runawayWarning(job),
        coverageWarning(job),
        componentsCard(job),
        jobGauges(job),
        jobFindings(job),
      );
      refill(
        foot,
        arrayCard(job, elements),
        more,
        figuresCard(job),
        single && [nodesCard(job), gpusCard(job)],
      );
      if (single) await timeline.refresh();
    },
  };
}
