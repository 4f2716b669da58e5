import pMap from 'p-map';
import { DiskSort } from '../common/disk-sort.ts';
import { hasCode, hasKind, type SnapferryError } from '../common/errors.ts';
import { addFile, createEmptyTotals, type FileTotals } from '../common/transfer-stats.ts';
import { FILE_AREAS, parseTableDirectory } from '../hbase/snapshot/layout.ts';
import { readManifest } from '../hbase/snapshot/manifest.ts';
import type { Snapshot } from '../hbase/snapshot/snapshot.ts';
import { walkDirectory } from '../store/reading.ts';
import { type FileInfo, joinPath, type Store } from '../store/store.ts';
import { getGroupKey } from './backup-groups.ts';
import { type BackupHealth, type FileError, getFileError, pickWorseError } from './backup-health.ts';
import { isVerificationDue, pickLatestReceipt, type Receipt, readReceipts } from './receipts.ts';
import type { SourceCluster } from './record.ts';

export interface SnapshotUsage {
  bytes: number;
  /** Set if the manifest cannot be read. */
  manifestHealth?: BackupHealth;
  /** The most severe error among its files. */
  fileError?: FileError;
  /** Files that have not been read in the last 30 days. */
  unverified: FileTotals;
}

export interface Usage {
  /** One for each given backup, in order. */
  snapshots: SnapshotUsage[];
  /** By `getGroupKey`, and in all. A file counts once in each. */
  storedByGroup: Map<string, number>;
  stored: number;
}

interface OpenedBackup {
  opened: Snapshot;
  table: string;
  sourceCluster?: SourceCluster;
}

const MANIFEST_CONCURRENCY = 16;
// Each line is: path, kind, values. A file's listing and receipts sort before the snapshots that reference it.
const FOUND = '0';
const RECEIPT = '1';
const REFERENCED = '2';

/** Joins all manifests with one listing, so the cost does not grow with snapshots times files. */
export async function measureUsage(store: Store, backups: OpenedBackup[]): Promise<Usage> {
  const snapshots = backups.map((): SnapshotUsage => ({ bytes: 0, unverified: createEmptyTotals() }));
  const usage: Usage = { snapshots, storedByGroup: new Map(), stored: 0 };
  await using sortedLines = new DiskSort();
  const tables = new Set<string>();
  const addManifest = async ({ opened }: OpenedBackup, index: number): Promise<void> => {
    try {
      for await (const entry of readManifest(opened)) {
        if (!('files' in entry)) continue;
        for (const { path } of entry.files) tables.add(parseTableDirectory(path));
        await sortedLines.add(entry.files.map(({ path, size }) => [path, REFERENCED, index, size].join('\t')));
      }
    } catch (error) {
      if (!hasKind(error, 'damaged') && !hasCode(error, 'archived')) throw error;
      (snapshots[index] as SnapshotUsage).manifestHealth = getManifestHealth(error);
    }
  };
  await pMap(backups, addManifest, { concurrency: MANIFEST_CONCURRENCY });
  const addListing = async (table: string): Promise<void> => {
    // List the areas in the order in which files move between them, so that a moving file is not missed.
    for (const [rank, area] of FILE_AREAS.entries()) {
      const formatLine = ({ path, size, version, archiveState }: FileInfo): string =>
        [path.slice(path.indexOf(table)), FOUND, rank, JSON.stringify({ size, version, archiveState })].join('\t');
      for await (const page of walkDirectory(store, joinPath(area, table)))
        await sortedLines.add(page.filter(({ path }) => !/[\t\n]/.test(path)).map(formatLine));
    }
    for await (const page of readReceipts(store, table))
      await sortedLines.add(
        page.map(({ path, from: _, ...fields }) => [path, RECEIPT, JSON.stringify(fields)].join('\t')),
      );
  };
  await pMap(tables, addListing, { concurrency: 4 });
  await accumulateUsage(sortedLines.sorted(), backups.map(getGroupKey), usage);
  return usage;
}

/** Recoverable, since the manifest was read only once and may have been corrupted in transit. */
export function getManifestHealth(error: SnapferryError): BackupHealth {
  return { state: hasCode(error, 'archived') ? 'archived' : 'damaged', fault: error.message, isRecoverable: true };
}

async function accumulateUsage(pages: AsyncIterable<string[]>, groupKeys: string[], usage: Usage): Promise<void> {
  let current: { path: string; file?: FileInfo; receipt?: Receipt; lastIndex?: string; groups: string[] } = {
    path: '',
    groups: [],
  };
  for await (const lines of pages) {
    for (const line of lines) {
      const [path = '', kind, value = '', detail = ''] = line.split('\t');
      if (path !== current.path) current = { path, groups: [] };
      if (kind === FOUND) current.file ??= JSON.parse(detail);
      if (kind === RECEIPT) current.receipt = pickLatestReceipt(current.receipt, JSON.parse(value));
      if (kind !== REFERENCED || value === current.lastIndex) continue;
      current.lastIndex = value;

      const snapshot = usage.snapshots[Number(value)] as SnapshotUsage;
      const group = groupKeys[Number(value)] as string;
      const size = current.file?.size ?? 0;
      const fileError = getFileError({ path, size: detail ? Number(detail) : undefined }, current);
      snapshot.fileError = pickWorseError(snapshot.fileError, fileError);
      if (isVerificationDue(current)) addFile(snapshot.unverified, size);
      snapshot.bytes += size;
      if (current.groups.includes(group)) continue;
      if (current.groups.push(group) === 1) usage.stored += size;
      usage.storedByGroup.set(group, (usage.storedByGroup.get(group) ?? 0) + size);
    }
  }
}
