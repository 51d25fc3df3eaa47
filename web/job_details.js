// Two cards of a job's page: the components of a heterogeneous job, and the remaining figures.
import { CATALOGUE } from './catalogue.js';
import { counted, known } from './format.js';
import { jobTable } from './job_list.js';
import { UNITS } from './timeline.js';
import { aside, card, facts } from './widgets.js';

/** @param {Job} job */
export const componentsCard = ({ het_job_id: whole, components = [] }) =>
  components.length > 0 &&
  card(
    `Heterogeneous job ${whole}`,
    aside(counted(components.length, 'component')),
    jobTable('Components', 'job state start wall cpu memory gpu', components),
  );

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
