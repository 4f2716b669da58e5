// The steps around the clone of one table that restore its metadata.
import { ignoreErrorKinds } from '../../common/errors.ts';
import type { Admin } from '../../hbase/rpc/admin.ts';
import { parseTableName } from '../../hbase/snapshot/layout.ts';
import { readMatchingRecord } from '../../repository/backups.ts';
import type { ExportContext } from '../export/context.ts';
import type { SourceSnapshotInfo } from '../export/source.ts';
import type { CloneJob } from '../export/types.ts';
import { MetadataRestorer } from './metadata-restorer.ts';
import { writeRestoreMarker } from './restore-marker.ts';
import type {
  MetadataResult,
  MetadataTarget,
  RestoreProgress,
  TableMetadataOptions,
  TableMetadataPlan,
} from './types.ts';

/** Notes what the cluster defines before the clone. It changes only the marker. */
export async function planTableMetadata(
  context: ExportContext,
  admin: Admin,
  sourceInfo: SourceSnapshotInfo,
  { skipMetadata, isNamespacePrepared, isReplaced, progress }: TableMetadataOptions,
): Promise<TableMetadataPlan> {
  const { job, source } = context;
  const { snapshot } = job;
  const { table } = job.clone as CloneJob;
  if (!progress && !isReplaced) await writeProgress(context, sourceInfo, {});
  if (skipMetadata) return { targets: [], warnings: [] };
  const record = await ignoreErrorKinds(readMatchingRecord(source, snapshot, sourceInfo.creationTime), 'denied');
  if (!record?.metadataSha256) return { targets: [], warnings: [] };

  const { namespace } = parseTableName(table);
  const hasOwnNamespace = !isNamespacePrepared && namespace === parseTableName(sourceInfo.table).namespace;
  const targets = await new MetadataRestorer(admin, source).inspectTargets([
    ...(hasOwnNamespace ? [{ snapshot, namespace }] : []),
    // The ACL of a resumed table has its creator's grant by now.
    { snapshot, table, isInUse: isReplaced, ...(progress && { hasAcl: progress.hasAppliedAcl === true }) },
  ]);
  const { unreadMetadata } = record;
  const warnings = unreadMetadata ? [`Backup ${snapshot} was taken without ${unreadMetadata.join(', and ')}.`] : [];
  return { targets, warnings };
}

/** Runs after the comparison, which a quota would slow and a client's writes would fail. */
export async function applyTableMetadata(
  context: ExportContext,
  admin: Admin,
  sourceInfo: SourceSnapshotInfo,
  targets: MetadataTarget[],
  { skipMetadata, isReplaced, progress }: TableMetadataOptions,
): Promise<MetadataResult | undefined> {
  const restorer = new MetadataRestorer(admin, context.source);
  const result = targets.length > 0 ? await restorer.applyAll(targets) : undefined;
  if (isReplaced) return result;
  await writeProgress(context, sourceInfo, {
    hasComparedRows: true,
    hasAppliedAcl: progress?.hasAppliedAcl || (!skipMetadata && !restorer.hasFailedGrants),
    hasAppliedMetadata: !skipMetadata && !result?.failedCount,
  });
  return result;
}

async function writeProgress(
  { job, destination }: ExportContext,
  { table, creationTime }: SourceSnapshotInfo,
  progress: RestoreProgress,
): Promise<void> {
  if (job.clone?.table === table) await writeRestoreMarker(destination, job.target, { creationTime, ...progress });
}
