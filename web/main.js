// Shows the page that the address names.
import { addressOf, currentAddress } from './address.js';
import { HubError, askHub, statusOf } from './api.js';
import { byId, h, setChildren } from './dom.js';
import { errorNotice } from './notices.js';
import { jobPage } from './page_job.js';
import { jobsPage } from './page_jobs.js';
import { nodePage } from './page_node.js';
import { overviewPage } from './page_overview.js';
import { usagePage } from './page_usage.js';
import { themeButton } from './theme.js';
import { badge, button } from './widgets.js';

/** An update that is slow comes less often, so that an open page keeps the hub busy for at most
 * this part of the time. */
const BUSY_PART = 0.05;
const LONGEST_PAUSE_SECONDS = 120;

/**
 * Each with the link in the header that stands for it.
 * @type {Map<string, [(visit: Visit) => Promise<Page>, string]>}
 */
const PAGES = new Map([
  ['', [overviewPage, '']],
  ['jobs', [jobsPage, 'jobs']],
  ['job', [jobPage, 'jobs']],
  ['node', [nodePage, '']],
  ['usage', [usagePage, 'usage']],
]);

const main = byId('page'),
  stale = byId('stale');
let leaving = new AbortController();
/** @type {Me | null} */
let me = null;

/** @param {number} seconds */
async function pause(seconds) {
  await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
  while (document.hidden)
    await new Promise((resolve) =>
      document.addEventListener('visibilitychange', resolve, { once: true }),
    );
}

/**
 * A failure leaves the page as it is, below a warning, and the work is tried again.
 * @param {AbortSignal} signal
 * @param {number} seconds
 * @param {() => Promise<boolean | void>} work
 * @param {boolean} atOnce
 */
async function repeat(signal, seconds, work, atOnce) {
  let failed = false;
  if (!atOnce) await pause(seconds);
  while (!signal.aborted) {
    const start = performance.now();
    try {
      const more = await work();
      if (failed) setChildren(stale);
      if (more === false) return;
      failed = false;
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof HubError)) throw error;
      if (error.status === 401) return showPage();
      failed = true;
      setChildren(stale, h('p', 'warning', `Not up to date; trying again. ${error.message}`));
    }
    const took = (performance.now() - start) / 1000;
    await pause(Math.max(seconds, Math.min(took / BUSY_PART, LONGEST_PAUSE_SECONDS)));
  }
}

/** @param {ReturnType<currentAddress>} address @param {AbortSignal} signal @returns {Visit} */
const visitTo = ({ page, subject, query }, signal) => ({
  subject,
  query,
  me,
  signal,
  ask: (path, parameters) => askHub(path, parameters, { signal }),
  keep: (changes) =>
    history.replaceState(
      null,
      '',
      addressOf(page, { ...currentAddress().query, ...changes }, subject),
    ),
  every: (seconds, work, options) => repeat(signal, seconds, work, options?.atOnce ?? false),
});

async function signOut() {
  try {
    await askHub('logout', {}, { method: 'POST' });
    location.reload();
  } catch (error) {
    setChildren(
      stale,
      h('p', 'warning', `You are still signed in. ${/** @type {Error} */ (error).message}`),
    );
  }
}

/** @param {Me | null} who */
function setMe(who) {
  me = who;
  setChildren(
    byId('who'),
    who?.user && [
      h('bdi', 'clip', who.user),
      who.role !== 'user' && badge(who.role),
      who.can_log_out && button('Sign out', signOut, { id: 'sign-out' }),
    ],
  );
}

/**
 * @param {ReturnType<currentAddress>} address
 * @param {AbortSignal} signal
 * @returns {Promise<Page>}
 */
async function buildPage(address, signal) {
  try {
    setMe(await askHub('me', {}, { signal }));
    const build = PAGES.get(address.page)?.[0];
    if (!build) throw new HubError(404, 'there is no page at this address');
    return await build(visitTo(address, signal));
  } catch (error) {
    if (!(error instanceof HubError) && !signal.aborted) reportError(error);
    if (statusOf(error) === 401) setMe(null);
    return {
      title: statusOf(error) === 401 ? 'Sign in' : 'Not shown',
      content: errorNotice(error),
    };
  }
}

async function showPage() {
  const address = currentAddress();
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  main.setAttribute('aria-busy', 'true');
  setChildren(stale);
  for (const tab of document.querySelectorAll('nav a')) {
    const current = tab.getAttribute('href') === `#/${PAGES.get(address.page)?.[1]}`;
    tab.setAttribute('aria-current', current ? 'page' : 'false');
  }
  const page = await buildPage(address, signal);
  if (!signal.aborted) present(page);
}

/** @param {Page} page */
function present({ title, content }) {
  const first = !main.dataset.address;
  // After a change of filter or order, the keyboard stays on the control that made it.
  const focused = main.contains(document.activeElement) ? document.activeElement?.id : '';
  document.title = `${title} · jobgauge`;
  setChildren(main, content);
  main.dataset.address = location.hash || '#/';
  main.removeAttribute('aria-busy');
  const again = focused && document.getElementById(focused);
  if (!first) (again || main).focus({ preventScroll: true });
  if (!again) scrollTo(0, 0);
}

byId('who').after(themeButton());
byId('skip').addEventListener('click', () => main.focus());
addEventListener('hashchange', showPage);
showPage();
