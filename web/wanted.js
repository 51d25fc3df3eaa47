// The page that a reader wanted before signing in: a login link leads to the root, in any tab.
import { withStorage } from './storage.js';

const WANTED_KEY = 'jobgauge.wanted';
const WANTED_MINUTES = 30;

export function rememberWanted() {
  const { pathname, hash } = location;
  if (hash.length <= '#/'.length) return;
  const expires = Date.now() + WANTED_MINUTES * 60000;
  withStorage((storage) =>
    storage.setItem(WANTED_KEY, JSON.stringify({ pathname, hash, expires })),
  );
}

export const forgetWanted = () => withStorage((storage) => storage.removeItem(WANTED_KEY));

/** Puts it into an empty address, once. */
export function restoreWanted() {
  const wanted = withStorage((storage) => JSON.parse(storage.getItem(WANTED_KEY) ?? 'null'));
  // Hubs below different prefixes of one proxy share the storage.
  if (location.hash || wanted?.pathname !== location.pathname) return;
  forgetWanted();
  if (Date.now() < wanted.expires) history.replaceState(null, '', wanted.hash);
}
