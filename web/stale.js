// The banner that says when the page is not what the hub has now.
import { byId, setChildren } from './dom.js';
import { warning } from './widgets.js';

const SLOW_SECONDS = 10;

/**
 * By their causes, so that an update that succeeds does not hide another that fails.
 * @type {Map<unknown, string>}
 */
const staleReasons = new Map();

function drawBanner() {
  const [text = ''] = staleReasons.values(),
    banner = byId('stale');
  if (banner.textContent !== text) setChildren(banner, text && warning(text));
}

/** @param {unknown} cause @param {string | null} text null takes it back. */
export function setStale(cause, text) {
  if (text) staleReasons.set(cause, text);
  else staleReasons.delete(cause);
  drawBanner();
}

export function clearStale() {
  staleReasons.clear();
  drawBanner();
}

/**
 * Says so while a reply is overdue.
 * @template Reply
 * @param {Promise<Reply>} reply
 */
export function watched(reply) {
  const timer = setTimeout(
    () => setStale(reply, 'Not up to date: the hub is slow to answer.'),
    SLOW_SECONDS * 1000,
  );
  return reply.finally(() => {
    clearTimeout(timer);
    setStale(reply, null);
  });
}
