import { ignoreErrorKinds, SnapferryError } from '../../common/errors.ts';
import {
  addFile,
  addFileError,
  createEmptyTotals,
  createFileErrors,
  describeFileErrors,
  type FileErrors,
  type FileTotals,
} from '../../common/transfer-stats.ts';
import { getExpiryTime, isExpired, parseDescription, rewriteDescription } from '../../hbase/snapshot/description.ts';
import { parseTableDirectory } from '../../hbase/snapshot/layout.ts';
import { checkFileSize } from '../../hbase/snapshot/limits.ts';
import { statDataManifest } from '../../hbase/snapshot/manifest-extension.ts';
import { isMobFamily, type TableSchema } from '../../hbase/snapshot/schema.ts';
import { checkUnchanged, openSnapshot, type Snapshot } from '../../hbase/snapshot/snapshot.ts';
import { hasFailedCheck } from '../../repository/backup-health.ts';
import { type MetadataSummary, readBackupMetadata } from '../../repository/backup-metadata.ts';
import { describeFileMismatch, listFileStates } from '../../repository/file-states.ts';
import { metadataPaths } from '../../repository/metadata-files.ts';
import { type BackupRecord, readRecord, type SourceCluster } from '../../repository/record.ts';
import { computeSnapshotIdentity } from '../../repository/snapshot-directory.ts';
import type { ExportContext } from './context.ts';
import { readSourceCluster } from './source-cluster.ts';
import { addUnlistedMobFiles, type MobFinder } from './unlisted-mob-files.ts';

/** The snapshot that a run exports, as it will be in the destination. */
export interface SourceSnapshotInfo extends FileTotals {
  identity: string;
  table: string;
  sourceCluster: SourceCluster;
  /** The source is a backup that failed a check, so a faithful copy is not good either. */
  hasFailedCheck?: true;
  /** The metadata that the copy gets: the source backup's, or what the run has staged. */
  metadata?: MetadataSummary;
  /** For a mirror: the source's record. */
  originalRecord?: BackupRecord;
  /** Milliseconds since the epoch. */
  creationTime: number;
  expiresAt?: number;
  /** The directories of the tables that hold its files. */
  tables: string[];
  /** For a table with MOB families. */
  mob?: {
    /** The source manifest omits some MOB files, which the copy lists in a manifest extension. */
    forgotten: boolean;
    /** A copy with a shorter `data.manifest` lacks that extension. */
    manifestBytes: number;
    warning?: string;
  };
}

/** Checks expiry, and each file's presence and length. */
export async function verifySource(context: ExportContext, findMob: MobFinder): Promise<SourceSnapshotInfo> {
  const { job, source } = context;
  const snapshot = await openSnapshot(source, job.snapshot);
  const description = parseDescription(buildTargetInfo(context, snapshot));
  const expiresAt = getExpiryTime(description);
  if (isExpired(description) && !job.isMirror && (job.verifySource || job.verifyTarget)) {
    throw new SnapferryError(
      'refused',
      `Snapshot ${job.snapshot} expired at ${new Date(expiresAt ?? 0).toISOString()}, so HBase would not restore the copy.`,
      'Add -reset-ttl for a copy that never expires.',
    );
  }

  const sourceRecord = await readSourceRecord(snapshot, job.snapshot);
  if (job.isMirror && !sourceRecord)
    throw new SnapferryError('refused', `${job.snapshot} in ${source.url} has lost its record since the mirror began.`);
  let contents = await checkFiles(context, snapshot);
  const { snapshot: extended, warning } = contents.hasMob
    ? await addUnlistedMobFiles(context, snapshot, findMob)
    : { snapshot };
  if (extended !== snapshot) contents = await checkFiles(context, extended);

  const identity = await computeSnapshotIdentity({ ...snapshot, description });
  await checkUnchanged(snapshot);
  return {
    ...contents.total,
    identity,
    table: description.table,
    sourceCluster: await readSourceCluster(source, sourceRecord),
    hasFailedCheck: (sourceRecord && hasFailedCheck(sourceRecord)) || undefined,
    metadata: await checkSourceMetadata(context, sourceRecord),
    originalRecord: job.isMirror ? sourceRecord : undefined,
    creationTime: description.creationTime,
    expiresAt,
    tables: contents.tables,
    mob: contents.hasMob
      ? { forgotten: extended !== snapshot, manifestBytes: (await statDataManifest(extended))?.size ?? 0, warning }
      : undefined,
  };
}

/** Returns the record if the source is a backup, after checking the manifest against the checksum in it. */
async function readSourceRecord(snapshot: Snapshot, name: string): Promise<BackupRecord | undefined> {
  const { store, description } = snapshot;
  const record = await ignoreErrorKinds(readRecord(store, name), 'denied');
  if (record?.creationTime !== description.creationTime) return undefined;
  // The manifest is read twice before it counts as corrupt: the first read may have been corrupted in transit.
  for (const _ of [1, 2]) if (record.identity === (await computeSnapshotIdentity(snapshot))) return record;
  await checkUnchanged(snapshot);
  throw new SnapferryError(
    'damaged',
    `The manifest of ${name} in ${store.url} does not match the checksum in its record.`,
    `Export the snapshot to that root again with -overwrite, or delete ${metadataPaths.record(name)} to use it as it is.`,
  );
}

/** A clone does not copy the metadata, and `allowDamaged` leaves out a corrupt file. */
async function checkSourceMetadata(
  { job, source }: ExportContext,
  record: BackupRecord | undefined,
): Promise<MetadataSummary | undefined> {
  if (job.clone || !record) return undefined;
  const reading = readBackupMetadata(source, record);
  const metadata = await (job.allowDamaged ? ignoreErrorKinds(reading, 'damaged') : reading);
  return metadata && { metadataSha256: record.metadataSha256, unreadMetadata: record.unreadMetadata };
}

async function checkFiles(
  context: ExportContext,
  snapshot: Snapshot,
): Promise<{ total: FileTotals; tables: string[]; hasMob: boolean }> {
  const { job, source } = context;
  const total = createEmptyTotals();
  const tables = new Set<string>();
  const fileErrors = createFileErrors();
  let hasMob = false;
  const onSchema = ({ families }: TableSchema): void => {
    hasMob = families.some(isMobFamily);
  };
  for await (const page of listFileStates(snapshot, [{ store: source, allowAlternatePath: true }], {
    allowGaps: !job.verifySource,
    onSchema,
  })) {
    for (const state of page) {
      const size = state.inRoots[0]?.file?.size ?? 0;
      checkFileSize(state.path, size);
      const reason = describeFileMismatch(state, state.inRoots[0]);
      if (reason) addFileError(fileErrors, { path: state.path, reason });
      addFile(total, size);
      tables.add(parseTableDirectory(state.path));
    }
  }
  if (fileErrors.count > 0) throw createIncompleteSnapshotError(context, fileErrors);
  return { total, tables: [...tables], hasMob };
}

/** Opens the source snapshot with the manifest that the copy will have. */
export async function openSourceSnapshot(
  context: ExportContext,
  sourceInfo: SourceSnapshotInfo,
  findMob: MobFinder,
): Promise<Snapshot> {
  const snapshot = await openSnapshot(context.source, context.job.snapshot);
  return sourceInfo.mob?.forgotten ? (await addUnlistedMobFiles(context, snapshot, findMob)).snapshot : snapshot;
}

/** The `.snapshotinfo` of the copy. */
export function buildTargetInfo({ job }: ExportContext, snapshot: Snapshot): Buffer {
  return rewriteDescription(snapshot.info, { name: job.target, resetTtl: job.resetTtl });
}

export function createIncompleteSnapshotError({ job, source }: ExportContext, fileErrors: FileErrors): SnapferryError {
  return new SnapferryError(
    'damaged',
    `Snapshot ${job.snapshot} in ${source.url} is incomplete:\n${describeFileErrors(fileErrors)}`,
    'Restore those files, or take a new snapshot.',
  );
}
