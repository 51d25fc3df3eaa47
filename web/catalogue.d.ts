// The hub writes catalogue.js from its catalogue of metrics.

export const CATALOGUE: {
  /** Numbers of a record. */
  figures: { key: RecordValue; title: string; unit: string }[];
  /** Series of a job. */
  charts: { name: string; title: string; unit: string; ofGpus: boolean }[];
  /** The keys of the two CSV files' columns. */
  jobColumns: string[];
  usageColumns: string[];
};
