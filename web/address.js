// All state stands after the #, so that the pages work below any prefix of a reverse proxy.

/**
 * With its "?", unless it is empty.
 * @param {Query} query
 */
export function queryText(query) {
  const pairs = Object.entries(query)
    .filter(([, value]) => value !== null && value !== undefined && value !== '')
    .map(([name, value]) => `${encodeURIComponent(name)}=${encodeURIComponent(String(value))}`);
  return pairs.length ? `?${pairs.join('&')}` : '';
}

/** @param {string} page @param {Query} query */
export const addressOf = (page, query = {}, subject = '') =>
  `#/${page}${subject && `/${encodeURIComponent(subject)}`}${queryText(query)}`;

export function currentAddress() {
  const [, page, subject, query] = /^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  return {
    page,
    // Unlike decodeURIComponent(), this takes a stray % as it was typed.
    subject:
      new URLSearchParams(`s=${subject.replace(/[+&]/g, encodeURIComponent)}`).get('s') ?? '',
    query: Object.fromEntries(new URLSearchParams(query)),
  };
}

/** @param {JobKey} job */
export const jobAddress = ({ id, cluster, manager, run }) =>
  addressOf('job', { cluster, manager, run: run || null }, id);

/** @param {string} name */
export const nodeAddress = (name) => addressOf('node', {}, name);
