// Asks the hub that served the page.
import { queryText } from './address.js';
import { setZone } from './time.js';

const DEADLINE_SECONDS = 60;

export class HubError extends Error {
  /** @param {number} status 0 if there was no answer. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {string} address @param {RequestInit} options */
async function fetchWhole(address, { signal, ...options }) {
  signal?.throwIfAborted();
  const request = new AbortController(),
    abort = () => request.abort();
  const timer = setTimeout(abort, DEADLINE_SECONDS * 1000);
  signal?.addEventListener('abort', abort);
  try {
    const reply = await fetch(address, { cache: 'no-store', ...options, signal: request.signal });
    return { reply, text: await reply.text() };
  } catch (error) {
    if (signal?.aborted) throw error;
    throw new HubError(
      0,
      request.signal.aborted
        ? `The hub gave no answer in ${DEADLINE_SECONDS} seconds.`
        : 'The hub does not answer.',
    );
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener('abort', abort);
  }
}

/** @param {string} text */
function jsonOrNull(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

/** @param {string} path @param {Query} query @param {RequestInit} options */
export async function askHub(path, query = {}, options = {}) {
  const { reply, text } = await fetchWhole(`api/v1/${path}${queryText(query)}`, options);
  const body = jsonOrNull(text);
  if (!reply.ok)
    throw new HubError(reply.status, body?.error ?? `The answer has status ${reply.status}.`);
  if (!body && reply.status !== 204)
    throw new HubError(reply.status, 'Something other than the hub answered. Reload the page.');
  setZone(body?.time_zone);
  return body;
}

/** @param {unknown} error */
export const statusOf = (error) => (error instanceof HubError ? error.status : null);

/** @param {Me | null} me */
export const seesCluster = (me) => me?.role === 'admin' || me?.role === 'public';
