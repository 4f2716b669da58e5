import type { ErrorKind } from '../../common/errors.ts';
import type { MetadataScope } from '../../hbase/rpc/metadata-scope.ts';
import type { PolicyDefinition } from '../../repository/backup-metadata.ts';
import type { ExportResult } from '../../repository/record.ts';
import type { BackupSelector } from '../../repository/select-backup.ts';
import type { RecoveryTime } from '../../repository/wal/recovery-point.ts';
import type { Root } from '../../store/root.ts';
import type { CopyOptions, TableSelection } from '../backup/types.ts';
import type { CloneJob } from '../export/types.ts';

export interface RestoreJob {
  source: Root;
  backup: BackupSelector;
  /** Restore to this time: `backup` then selects among the bases that a log continues to it. */
  at?: RecoveryTime;
  /** The name of the imported snapshot on the cluster. */
  target?: string;
  clone: CloneJob;
  copying: CopyOptions;
  skipMetadata?: true;
}

export interface RestoreResult extends ExportResult {
  kind: 'restore';
  /** For a point-in-time restore: the time in ISO 8601, and the cells that the log has added to the base backup. */
  recoveredTo?: string;
  cellsReplayed?: number;
  /** Absent if the backup has no metadata, or the restore was told to skip it. */
  metadata?: MetadataResult;
}

/** Without `tables` and `pattern`, it selects all tables. */
export interface RestoreAllJob extends TableSelection, Pick<RestoreJob, 'source' | 'copying' | 'skipMetadata'> {
  before?: number;
  sourceCluster?: string;
  dryRun?: true;
}

/** One table of `restore --all`. A table that this run restored also has the fields of a restore's result. */
export interface TableRestore extends Partial<ExportResult> {
  table: string;
  /** `skipped`: the table was created after the time that was asked for. */
  state: 'planned' | 'restored' | 'already-restored' | 'skipped' | 'failed';
  /** When the backup was taken, and its size. */
  backupTime?: string;
  bytes?: number;
  error?: { kind: ErrorKind; message: string; hint?: string };
}

export interface RestoreAllResult {
  kind: 'restore-all';
  workflowId: string;
  source: string;
  cluster: string;
  dryRun: boolean;
  /** No table has failed, and no metadata. */
  ok: boolean;
  /** In the order of the tables' names. */
  restores: TableRestore[];
  /** Of all tables, namespaces and the cluster. Absent if the restore was told to skip it. */
  metadata?: MetadataResult;
  /** The policies that made the backups. A restore does not apply them. */
  policies: PolicyDefinition[];
  warnings: string[];
}

/** How far an earlier restore of a table has come after its clone. */
export interface RestoreProgress {
  hasComparedRows?: boolean;
  hasAppliedAcl?: boolean;
  hasAppliedMetadata?: boolean;
}

export interface PlannedRestore extends TableRestore {
  progress?: RestoreProgress;
}

export interface RestoreAllPlan extends Pick<RestoreAllResult, 'source' | 'cluster' | 'policies' | 'warnings'> {
  restores: PlannedRestore[];
  /** The namespaces and the cluster. */
  targets: MetadataTarget[];
  /** For a dry run. */
  preview?: MetadataResult;
}

/** A table, a namespace or the cluster that gets metadata from the backup `snapshot`, and its state before the restore. */
export interface MetadataTarget extends MetadataScope {
  snapshot: string;
  /** It existed as a table, or holds tables that are not from this restore. */
  isInUse?: boolean;
  hasAcl?: boolean;
}

export interface TableMetadataOptions extends Pick<RestoreJob, 'skipMetadata'>, Pick<PlannedRestore, 'progress'> {
  /** The parent workflow restores the namespace. */
  isNamespacePrepared?: boolean;
  isReplaced?: boolean;
}

export interface TableMetadataPlan {
  targets: MetadataTarget[];
  warnings: string[];
}

/** A namespace setting, a grant or a quota of the backup that the target does not have after the restore. */
export interface UnappliedMetadata {
  scope: string;
  item: string;
  /** `withheld`: the target's own definition takes precedence. `failed` fails the run. */
  outcome: 'withheld' | 'failed';
  reason: string;
  kind?: ErrorKind;
}

export interface MetadataResult {
  /** The entries that the target has now, including those that it had before. */
  appliedCount: number;
  withheldCount: number;
  failedCount: number;
  /** At most 1,000 of each outcome. */
  notApplied: UnappliedMetadata[];
}

const MAX_UNAPPLIED_LISTED = 1000;
const MAX_REASON_LENGTH = 250;

export function createMetadataResult(): MetadataResult {
  return { appliedCount: 0, withheldCount: 0, failedCount: 0, notApplied: [] };
}

export function addUnapplied(result: MetadataResult, entry: UnappliedMetadata): void {
  if (++result[`${entry.outcome}Count`] <= MAX_UNAPPLIED_LISTED)
    result.notApplied.push({ ...entry, reason: entry.reason.slice(0, MAX_REASON_LENGTH) });
}

export function mergeMetadataResults(results: MetadataResult[]): MetadataResult {
  const merged = createMetadataResult();
  for (const entry of results.flatMap(({ notApplied }) => notApplied)) addUnapplied(merged, entry);
  for (const key of ['appliedCount', 'withheldCount', 'failedCount'] as const)
    merged[key] = results.reduce((sum, result) => sum + result[key], 0);
  return merged;
}

export interface CloneTargetState {
  /** The table exists and will be replaced. */
  exists: boolean;
  /** The snapshot is the cluster's own, so there is nothing to import. */
  isInPlace: boolean;
  /** The table to replace was disabled before the run. */
  isDisabled?: boolean;
  hasMobFamily?: boolean;
}

export type ReplaceStep = 'disable' | 'save' | 'roll back' | 'undo' | 'enable';

/** Why a restore that has attempted everything has failed. Undefined if it has not. */
export function getRestoreFailure(result: RestoreResult | RestoreAllResult): TableRestore['error'] {
  const { restores = [], dryRun = false } = result.kind === 'restore-all' ? result : {};
  const { failedCount = 0, notApplied = [] } = result.metadata ?? {};
  const errors = restores.flatMap(({ error }) => error ?? []);
  if (errors.length + failedCount === 0) return undefined;
  const verb = dryRun ? 'cannot' : 'could not';
  const sentences = [
    errors.length > 0 && `${errors.length} of ${restores.length} tables ${verb} be restored.`,
    errors.length === 0 && !dryRun && 'All rows are restored.',
    failedCount > 0 && `${failedCount} metadata ${failedCount === 1 ? 'entry' : 'entries'} ${verb} be applied.`,
  ];
  const kinds = [...errors, ...notApplied].flatMap(({ kind }) => kind ?? []);
  const metadataHint = 'To restore rows only, use --no-metadata.';
  const resumeHint = 'Fix the cause, then run "restore --all" again: it repeats only what is missing.';
  return {
    kind: kinds.includes('damaged') ? 'damaged' : (kinds.find((kind) => kind !== 'usage') ?? 'refused'),
    message: sentences.filter(Boolean).join(' '),
    hint:
      [result.kind === 'restore-all' && !dryRun && resumeHint, failedCount > 0 && metadataHint]
        .filter(Boolean)
        .join(' ') || undefined,
  };
}
