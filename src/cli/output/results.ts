import type { BackupResult, ExportResult, PolicyResult, SnapshotResult } from '../../client/index.ts';
import { formatBytes, formatSeconds, getDurationSeconds } from '../../common/units.ts';
import type { DrillResult } from '../../operations/drill/types.ts';
import type { MirrorResult } from '../../operations/mirror/types.ts';
import type { PruneResult } from '../../operations/prune/types.ts';
import type { ReplicaResult } from '../../operations/replicate/types.ts';
import type { RestoreAllResult, RestoreResult } from '../../operations/restore/types.ts';
import type { UndeleteResult } from '../../operations/undelete/types.ts';
import type { Verification } from '../../operations/verify/types.ts';
import { formatCopyDetails } from './copy-details.ts';
import { printDrillResult } from './drill.ts';
import { printMirrorResult } from './mirror.ts';
import { print, printJson, printWarnings } from './print.ts';
import { printPruneResult } from './prune.ts';
import { printReplicaResult } from './replicate.ts';
import { printRestoreResult } from './restore.ts';
import { printRowResult, type RowResult } from './row-scan.ts';
import { printUndeleteResult } from './undelete.ts';
import { printVerification } from './verify.ts';
import { printWalResult, type WalResult } from './wal.ts';

type RunResult =
  | RowResult
  | Verification
  | PruneResult
  | ReplicaResult
  | DrillResult
  | RestoreResult
  | RestoreAllResult
  | UndeleteResult
  | WalResult
  | MirrorResult
  | CopyResult;
type CopyResult =
  (ExportResult & { kind?: undefined }) | BackupResult | SnapshotResult | PolicyResult | { kind?: undefined };

/** Prints the result of any kind of run. */
export function printResult(value: unknown, json: boolean | undefined): void {
  const result = value as RunResult;
  if (result.kind === 'verify') printVerification(result, json);
  else if (result.kind === 'prune') printPruneResult(result, json);
  else if (result.kind === 'replicate') printReplicaResult(result, json);
  else if (result.kind === 'undelete') printUndeleteResult(result, json);
  else if (result.kind === 'restore' || result.kind === 'restore-all') printRestoreResult(result, json);
  else if (result.kind === 'mirror') printMirrorResult(result, json);
  else if (result.kind === 'wal-start' || result.kind === 'wal-stop' || result.kind === 'wal-archive')
    printWalResult(result, json);
  else if (result.kind === 'drill') printDrillResult(result, json);
  else if (
    result.kind === undefined ||
    result.kind === 'backup' ||
    result.kind === 'snapshot' ||
    result.kind === 'policy'
  )
    printCopyResult(result, json);
  else printRowResult(result, json);
}

function printCopyResult(result: CopyResult, json: boolean | undefined): void {
  printWarnings(
    result.kind === 'policy' ? result.warnings : getExportResults(result).flatMap(({ warnings }) => warnings),
  );
  if (json) printJson(result);
  else print(formatResult(result));
}

function getExportResults(result: CopyResult): ExportResult[] {
  if (result.kind === 'backup') return result.backups;
  return 'filesCopied' in result ? [result] : [];
}

function formatResult(result: CopyResult): string {
  if (result.kind === 'snapshot') return `Took snapshot ${result.name} of table ${result.table} on ${result.cluster}.`;
  if (result.kind === 'policy') return formatPolicyResult(result);
  if (result.kind === 'backup') {
    const lines = result.backups.map((item) => [
      `Backed up ${item.table} as ${item.snapshot} in ${item.destination}.`,
      ...formatCopyDetails(item),
    ]);
    return lines.map((item) => item.join('\n  ')).join('\n');
  }
  return 'filesCopied' in result ? formatExportResult(result) : 'Done.';
}

function formatPolicyResult({ backups, pruned }: PolicyResult): string {
  const formatSuffix = (count: number | undefined, verb: string): string =>
    count === undefined ? '' : `, ${verb} ${formatBytes(count)}`;
  return [
    ...backups.map(
      ({ table, directory, snapshot, place, bytesCopied }) =>
        `Backed up ${table ?? directory} as ${snapshot} in ${place}${formatSuffix(bytesCopied, 'copying')}.`,
    ),
    ...pruned.map(
      (item) =>
        `In ${item.place}, kept ${item.snapshotsKept} and removed ${item.snapshotsRemoved}${formatSuffix(item.bytesRemoved, 'freeing')}.`,
    ),
  ].join('\n');
}

function formatExportResult(result: ExportResult): string {
  const { filesCopied, bytesCopied, filesSkipped, bytesSkipped } = result;
  // ExportSnapshot's counters. A run with a missing or failed file has no result.
  const counters = {
    BYTES_COPIED: bytesCopied,
    BYTES_EXPECTED: bytesCopied,
    BYTES_SKIPPED: bytesSkipped,
    COPY_FAILED: 0,
    FILES_COPIED: filesCopied,
    FILES_SKIPPED: filesSkipped,
    MISSING_FILES: 0,
  };
  return [
    `Exported ${result.snapshot} to ${result.destination} in ${formatSeconds(getDurationSeconds(result))}.`,
    ...formatCopyDetails(result),
    ...Object.entries(counters).map(([name, value]) => `  ${name}=${value}`),
  ].join('\n');
}
