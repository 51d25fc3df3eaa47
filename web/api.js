// Asks the hub that served the page.
import { queryText } from './address.js';
import { setZone } from './time.js';

export class HubError extends Error {
  /** @param {number} status 0 if there was no answer. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {string} path @param {Query} query @param {RequestInit} options */
export async function askHub(path, query = {}, options = {}) {
  let reply, text;
  try {
    reply = await fetch(`api/v1/${path}${queryText(query)}`, { cache: 'no-store', ...options });
    text = await reply.text();
  } catch (error) {
    throw options.signal?.aborted ? error : new HubError(0, 'The hub does not answer.');
  }
  const body = reply.headers.get('Content-Type')?.includes('json') ? JSON.parse(text) : null;
  if (!reply.ok)
    throw new HubError(reply.status, body?.error ?? `The answer has status ${reply.status}.`);
  if (!body && !options.method)
    throw new HubError(reply.status, 'Something other than the hub answered. Reload the page.');
  setZone(body?.time_zone);
  return body;
}

/** @param {unknown} error */
export const statusOf = (error) => (error instanceof HubError ? error.status : null);

/** @param {Me | null} me */
export const seesCluster = (me) => me?.role === 'admin' || me?.role === 'public';
