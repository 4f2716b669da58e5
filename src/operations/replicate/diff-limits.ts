/** When a run compares only the paths in HDFS's snapshot diff. Any other run lists both trees. */
export const DIFF_LIMITS = {
  /** A listing of up to this many files is about as fast, and also checks the destination. */
  minFiles: 2000,
  /** Only a listing finds changes that were made in the destination. */
  maxListingAgeMs: 24 * 3_600_000,
  /** The changed paths are held in memory, and each costs a few requests. */
  maxPaths: 100_000,
  maxChangedShare: 0.2,
};
