import { SnapferryError } from '../../common/errors.ts';
import { formatBytes, formatSeconds, getDurationSeconds } from '../../common/units.ts';
import {
  getRestoreFailure,
  type MetadataResult,
  type RestoreAllResult,
  type RestoreResult,
  type TableRestore,
} from '../../operations/restore/types.ts';
import { formatCopyDetails } from './copy-details.ts';
import { formatColumns, print, printJson, printWarnings } from './print.ts';

/** Prints the result, then throws if a table or a metadata entry has failed. */
export function printRestoreResult(result: RestoreResult | RestoreAllResult, json: boolean | undefined): void {
  const restores = result.kind === 'restore-all' ? result.restores : [];
  printWarnings([result, ...restores].flatMap(({ warnings }) => warnings ?? []));
  if (json) printJson(result);
  else print((result.kind === 'restore' ? formatRestore(result) : formatRestoreAll(result)).join('\n'));
  const failure = getRestoreFailure(result);
  if (failure) throw new SnapferryError(failure.kind, failure.message, failure.hint);
}

function formatRestore(result: RestoreResult): string[] {
  const { snapshot, source, metadata } = result;
  return [
    `Restored backup ${snapshot} from ${source} in ${formatSeconds(getDurationSeconds(result))}.`,
    ...(result.recoveredTo
      ? [`Replayed ${result.cellsReplayed} cells of the log. The table is as it was at ${result.recoveredTo}.`]
      : []),
    ...formatCopyDetails(result),
    ...(metadata ? formatMetadata(metadata, false) : ['No metadata (ACLs, quotas, namespace settings) was restored.']),
  ];
}

function formatRestoreAll({ restores, source, cluster, dryRun, metadata, policies }: RestoreAllResult): string[] {
  const selected = restores.filter(({ state }) => state === (dryRun ? 'planned' : 'restored'));
  const size = formatBytes(selected.reduce((sum, { bytes = 0 }) => sum + bytes, 0));
  const rows = restores.map((item) => [
    item.table,
    item.snapshot ?? '',
    item.backupTime?.replace(/\.\d+/, '') ?? '',
    item.bytes === undefined ? '' : formatBytes(item.bytes),
    describeState(item),
  ]);
  return [
    formatColumns([['TABLE', 'BACKUP', 'TAKEN', 'SIZE', 'STATE'], ...rows]),
    '',
    ...restores.flatMap(({ table, error }) => (error ? `${table}: ${error.message} ${error.hint ?? ''}`.trim() : [])),
    `${dryRun ? 'Would restore' : 'Restored'} ${selected.length} of ${restores.length} tables (${size}) from ${source} on ${cluster}.`,
    ...(metadata ? formatMetadata(metadata, dryRun) : []),
    ...policies.map(
      ({ name }, index) =>
        `Policy ${name} is not applied. Its snapferry.yaml is policies[${index}].config in the output of --dry-run --json.`,
    ),
  ];
}

function describeState({ state, comparison, damaged }: TableRestore): string {
  if (state === 'skipped') return 'skipped: created after --before';
  if (state !== 'restored' || !comparison) return state.replace('-', ' ');
  if (damaged?.count) return `restored with ${damaged.count} damaged files`;
  if (!comparison.compared) return `restored, not compared: ${comparison.reason}`;
  return `restored, ${comparison.whole ? 'all' : 'a sample of'} ${comparison.rows} rows equal`;
}

function formatMetadata(metadata: MetadataResult, isDryRun: boolean): string[] {
  const { appliedCount, withheldCount, failedCount, notApplied } = metadata;
  const groups = Map.groupBy(
    notApplied,
    ({ outcome, reason }) => `${outcome === 'failed' ? 'Failed' : 'Withheld'}: ${reason}`,
  );
  const unlistedCount = withheldCount + failedCount - notApplied.length;
  return [
    `ACLs, quotas and namespace settings${isDryRun ? ' would be' : ''}: ${appliedCount} applied, ${withheldCount} withheld, ${failedCount} failed.`,
    ...[...groups].flatMap(([heading, entries]) => [
      `  ${heading}`,
      ...entries.map(({ scope, item }) => `    ${scope}: ${item}`),
    ]),
    ...(unlistedCount > 0 ? [`  And ${unlistedCount} more.`] : []),
  ];
}
