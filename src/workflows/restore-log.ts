// The steps that continue a restored base backup to a point in time.

import { quoteSensitive } from '../common/redaction.ts';
import type { TableRef } from '../hbase/rpc/address.ts';
import { ALL_ROWS, ALL_VERSIONS, type CompareJob, describeDifference } from '../operations/row-scan/types.ts';
import type { Comparison } from '../repository/record.ts';
import type { RecoveryPoint } from '../repository/wal/recovery-point.ts';
import type { Root } from '../store/root.ts';
import { importRows } from './row-import.ts';
import { compareRows } from './row-scan.ts';
import { runChild } from './runtime/children.ts';
import { failRun } from './runtime/failures.ts';
import { getRun } from './runtime/run-state.ts';
import { runStep } from './runtime/steps.ts';

/** Writes the log's edits as HFiles in the cluster's root and loads them. Returns the number of their cells. */
export async function loadLog(
  source: Root,
  point: RecoveryPoint,
  table: TableRef,
  clusterRoot: Root,
): Promise<{ cells: number; warnings: string[] }> {
  if (point.log.fileCount === 0) return { cells: 0, warnings: [] };
  const output = { ...clusterRoot, path: `${clusterRoot.path.replace(/\/$/, '')}/.snapferry-replay-${getRun().id}` };
  const job = {
    kind: 'rows-import',
    table,
    input: source,
    replay: point,
    rules: ALL_ROWS,
    output,
    load: true,
  } as const;
  return runStep('Replay the log', () => runChild(importRows, 'replay', `Replay the log into ${table.table}`, job));
}

/** Compares what HBase serves with the base backup and the log, which it reads again. */
export async function compareWithLog(source: Root, { name, log }: RecoveryPoint, table: TableRef): Promise<Comparison> {
  const job: CompareJob = {
    kind: 'compare',
    source: { root: source, name, log },
    snapshot: table,
    ranges: [ALL_ROWS],
    options: { versions: ALL_VERSIONS, asOf: Date.now() },
  };
  const title = 'Compare with the backup and its log';
  const {
    equal,
    rows = 0,
    cells = 0,
    counters,
    differences,
  } = await runStep(title, () => runChild(compareRows, 'compare', title, job));
  if (equal) return { mode: 'full', compared: true, whole: true, rows, cells };
  const examples = differences.slice(0, 5).map((difference) => quoteSensitive(describeDifference(difference).trim()));
  return failRun({
    kind: 'damaged',
    message: `Table ${table.table} differs from the backup and its log in ${counters.ROWSWITHDIFFS} rows:\n${examples.join('\n')}`,
    hint: 'If clients have written to it during the restore, that is the cause.',
  });
}
