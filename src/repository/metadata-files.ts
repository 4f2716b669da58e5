// The metadata that snapferry stores in a root. docs/formats.md describes each file.

import { SnapferryError } from '../common/errors.ts';
import { parseJson } from '../common/parse-json.ts';
import { checkSnapshotName } from '../hbase/snapshot/layout.ts';
import { readIfPresent } from '../store/reading.ts';
import type { FileInfo, Store, WriteOptions } from '../store/store.ts';

const FORMAT_VERSION = 1;
export const METADATA_DIRECTORY = '.snapferry';
/** In a run's directory: the run has ended, but could not delete its working files. */
export const RELEASED_MARKER = 'released.json';

export const metadataPaths = {
  /** Outlives a run, so that a later export to the same target resumes its partial files. */
  staging: (target: string): string => `${METADATA_DIRECTORY}/staging/${target}`,
  checkpoints: (target: string): string => `${METADATA_DIRECTORY}/staging/${target}/checkpoints`,
  /** Complete files that are staged where a live cluster's cleaner does not delete them. */
  held: (target: string): string => `${METADATA_DIRECTORY}/staging/${target}/held`,
  runs: (target: string): string => `${METADATA_DIRECTORY}/runs/${target}`,
  run: (target: string, runId: string): string => `${METADATA_DIRECTORY}/runs/${target}/${runId}`,
  leases: (target: string): string => `${METADATA_DIRECTORY}/leases/${target}`,
  reports: `${METADATA_DIRECTORY}/reports`,
  collection: `${METADATA_DIRECTORY}/collection`,
  readers: `${METADATA_DIRECTORY}/readers`,
  holds: `${METADATA_DIRECTORY}/holds`,
  hold: (name: string): string => `${METADATA_DIRECTORY}/holds/${checkSnapshotName(name)}`,
  records: `${METADATA_DIRECTORY}/records`,
  /** Records that a prune has started to remove the snapshot. */
  removal: (name: string): string => `${METADATA_DIRECTORY}/records/${name}/removing.json`,
  record: (name: string): string => `${METADATA_DIRECTORY}/records/${name}/record.json`,
  recordPage: (name: string): string => `${METADATA_DIRECTORY}/records/${name}/report.html`,
  /** Separate from the records, because a drill report is kept after its backup is pruned. */
  drills: `${METADATA_DIRECTORY}/drills`,
  audits: `${METADATA_DIRECTORY}/audits`,
  /** `table` is `data/<namespace>/<table>`. */
  receipts: (table: string): string => `${METADATA_DIRECTORY}/receipts/${table.slice('data/'.length)}`,
};

export function writeDocument(store: Store, path: string, content: object, options?: WriteOptions): Promise<FileInfo> {
  const bytes = Buffer.from(`${JSON.stringify({ formatVersion: FORMAT_VERSION, ...content })}\n`);
  return store.write(path, bytes, { replace: true, ...options });
}

export async function readDocument<Content>(store: Store, path: string): Promise<Content | undefined> {
  const bytes = await readIfPresent(store, path);
  if (!bytes) return undefined;
  const { formatVersion, ...content } = parseJson<{ formatVersion?: unknown }>(bytes.toString()) ?? {};
  if (formatVersion === FORMAT_VERSION) return content as Content;
  if (typeof formatVersion !== 'number') {
    throw new SnapferryError(
      'damaged',
      `${path} in ${store.url} is damaged.`,
      'Delete it, then run the command again.',
    );
  }
  throw new SnapferryError(
    'refused',
    `${path} in ${store.url} has format version ${formatVersion}.`,
    'Upgrade snapferry.',
  );
}
