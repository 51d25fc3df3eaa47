// What the browser keeps between visits.

/**
 * A browser that blocks storage throws; then nothing is kept.
 * @param {(storage: Storage) => any} use
 */
export function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}
