import { formatBytes, formatSeconds } from '../../common/units.ts';
import type { WalStartResult, WalStatus, WalStopResult, WalTableStatus } from '../../operations/wal-archive/types.ts';
import { formatColumns, print, printJson, printWarnings } from './print.ts';

export type WalResult = WalStartResult | WalStopResult | { kind: 'wal-archive' };

export function printWalResult(result: WalResult, json: boolean | undefined): void {
  if (result.kind === 'wal-start') printWarnings(result.backups.flatMap(({ warnings }) => warnings));
  if (json) printJson(result);
  else print(formatResult(result).join('\n'));
}

export function printWalStatus(status: WalStatus, json: boolean | undefined): void {
  if (json) printJson(status);
  else print([...formatTables(status.tables), '', ...status.clusters.flatMap(formatCluster)].join('\n').trimEnd());
}

function formatResult(result: WalResult): string[] {
  if (result.kind === 'wal-archive') return ['No table is left to archive.'];
  if (result.kind === 'wal-start')
    return [
      ...result.backups.map(({ table, snapshot }) => `Took base backup ${snapshot} of ${table}.`),
      ...formatTables(result.tables),
      `Run ${result.archiverWorkflowId} archives to ${result.destination} until "snapferry wal stop".`,
    ];
  const { tables, remainingTables } = result;
  return [
    ...formatTables(tables),
    remainingTables.length > 0
      ? `Still archiving: ${remainingTables.join(', ')}.`
      : 'The cluster retains no more WALs for this root.',
  ];
}

function formatTables(tables: WalTableStatus[]): string[] {
  if (tables.length === 0) return [];
  const rows = tables.flatMap(({ table, state, windows, lagSeconds, logBytes }) => {
    const summary = [table, state, lagSeconds === undefined ? '' : formatSeconds(lagSeconds), formatBytes(logBytes)];
    if (windows.length === 0) return [[...summary, 'no base backup yet', '']];
    return windows.map(({ from, to }, index) => [...(index === 0 ? summary : summary.map(() => '')), from, to]);
  });
  return [
    formatColumns([['TABLE', 'STATE', 'LAG', 'LOG', 'RESTORABLE FROM', 'TO'], ...rows]),
    ...tables.flatMap(({ table, gaps }) =>
      gaps.map(({ from, to, reason }) => `Gap in ${table} from ${from} to ${to}. ${reason}`),
    ),
  ];
}

function formatCluster({ url, workflowId, peers, error }: WalStatus['clusters'][number]): string[] {
  if (error) return [`The peers of ${url} cannot be listed. ${error}`];
  return peers.flatMap(({ id, retainedBytes, isOrphaned, removal }) => [
    `Peer ${id} retains ${formatBytes(retainedBytes)} on ${url}${isOrphaned ? '' : ` for run ${workflowId}`}.`,
    ...(isOrphaned
      ? [
          '  It is orphaned: nothing has archived for over a minute. To resume, repeat "snapferry wal start". To remove it:',
          `  ${removal}`,
        ]
      : []),
  ]);
}
