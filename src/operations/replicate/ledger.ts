// Records which destination files the replica owns, and their content. It is append-only: the highest revision wins.
import { randomUUID } from 'node:crypto';
import { pMapIterable } from 'p-map';
import { hasKind, SnapferryError } from '../../common/errors.ts';
import { readDocument, writeDocument } from '../../repository/metadata-files.ts';
import { ReceiptLog } from '../../repository/receipt-log.ts';
import { listAll } from '../../store/reading.ts';
import type { FileInfo, Store } from '../../store/store.ts';
import { replicaPaths } from './context.ts';

export const SEGMENT_CONCURRENCY = 8;

/** What a run did with a file. For an append, `sent` counts only the new bytes. */
export interface FileOutcome {
  sent?: number;
  appended?: true;
  renamed?: true;
  setAside?: true;
}

export interface LedgerEntry extends FileOutcome {
  path: string;
  revision: number;
  /** Absent for a file. `gone` marks a path whose file was deleted or moved. */
  kind?: 'directory' | 'gone';
  size: number;
  /** The version tag in the destination. */
  version?: string;
  /** The version tag and the id of the source's file that it equals, if that is known. */
  origin?: string;
  id?: number;
}

/** `group` prefixes the segment names of one batch, so that a retry can read only those. */
export async function writeEntries(store: Store, entries: LedgerEntry[], group: string): Promise<void> {
  await writeDocument(store, `${replicaPaths.ledger}/${group}.${randomUUID()}.json`, { entries });
}

export function createLedgerLog(store: Store, group: string): ReceiptLog<LedgerEntry> {
  return new ReceiptLog(store, (targetStore, entries) => writeEntries(targetStore, entries, group));
}

export function getSegmentGroup({ directory, index }: { directory: string; index: number }): string {
  return `${directory.slice(replicaPaths.plans.length + 1).replace('/', '-')}-${index}`;
}

export async function listSegments(store: Store, group?: string): Promise<FileInfo[]> {
  const { files } = await listAll(store, replicaPaths.ledger);
  return files.filter(({ path }) => !group || path.startsWith(`${replicaPaths.ledger}/${group}.`));
}

export function readEntries(store: Store, segments: FileInfo[]): AsyncIterable<LedgerEntry[]> {
  return pMapIterable(segments, (segment) => readSegment(store, segment), { concurrency: SEGMENT_CONCURRENCY });
}

export async function readSegment(store: Store, { path }: FileInfo): Promise<LedgerEntry[]> {
  try {
    const segment = await readDocument<{ entries: LedgerEntry[] }>(store, path);
    if (segment) return segment.entries;
  } catch (error) {
    // A file without an entry is compared by content.
    if (hasKind(error, 'damaged')) return [];
    throw error;
  }
  throw new SnapferryError('unavailable', `The ledger in ${store.url} was compacted while it was read.`);
}
