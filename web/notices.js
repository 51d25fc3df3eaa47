// What stands in place of data.
import { addressOf } from './address.js';
import { statusOf } from './api.js';
import { h } from './dom.js';
import { aside, button, copyable, link, notice, warning } from './widgets.js';

const hubAddress = () => new URL('.', location.href).href.replace(/\/$/, '');

/**
 * The hub's sentences begin in lower case, to follow a command's name.
 * @param {string} text
 */
const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1).replace(/([^.?])$/, '$1.');

export const signInNotice = () =>
  notice(
    'Sign in to see your jobs',
    aside('Run this on the cluster, and open the link that it prints. No password is needed.'),
    copyable('jobgauge login'),
  );

export const welcomeNotice = () =>
  notice(
    'No node has reported yet',
    aside(
      'The hub is running. Start an agent on each compute node, with a copy of agent.token ' +
        'from the hub’s data folder. This page fills by itself.',
    ),
    copyable(`jobgauge agent --hub ${hubAddress()} --token-file agent.token`),
    aside('To try it on one machine, start hub and agent together:'),
    copyable('jobgauge serve'),
    aside('Past jobs can be loaded from the scheduler’s accounting:'),
    copyable('jobgauge import --since 90d'),
  );

export const noJobsNotice = () =>
  notice(
    'No jobs yet',
    aside(
      'A job appears here seconds after it starts on a node that has an agent. ' +
        'If none does, this says on the node what is missing:',
    ),
    copyable('jobgauge doctor'),
  );

/**
 * What the hub has to say of a filter that it took but doubts, such as an unknown account.
 * @param {{notice?: Name}} reply
 */
export const hubsNotice = (reply) => reply.notice && warning(sentence(reply.notice));

/** @param {any} error */
export function errorNotice(error) {
  const status = statusOf(error),
    said = h('p', { role: 'alert' }, sentence(error.message));
  const toJobs = h('p', '', link(addressOf('jobs'), 'Search the jobs'));
  if (status === 401) return signInNotice();
  if (status === 400) return notice('That was not understood', said);
  if (status === 403) return notice('You may not see this', said, toJobs);
  if (status === 404) return notice('Not found', said, toJobs);
  return notice(
    'This could not be loaded',
    said,
    button('Try again', () => dispatchEvent(new Event('hashchange'))),
  );
}

/**
 * The reply, or the notice for a filter that the hub refuses, which belongs below its form.
 * @template Reply
 * @param {Promise<Reply>} reply
 * @returns {Promise<Reply | HTMLElement>}
 */
export const orComplaint = (reply) =>
  reply.catch((error) => (statusOf(error) === 400 ? errorNotice(error) : Promise.reject(error)));

/**
 * Whose jobs the reader is shown, unless they are everybody's.
 * @param {Me | null} me
 */
export function scopeText(me) {
  if (me?.role === 'lead') return `Your jobs and those of ${me.accounts.join(', ')}`;
  return me?.role === 'user' ? 'Your jobs' : null;
}
