import type { RowExportResult, RowImportResult } from '../../client/index.ts';
import { SnapferryError } from '../../common/errors.ts';
import {
  type CompareResult,
  type CompareScope,
  type CountResult,
  describeDifference,
  type HashResult,
  HIDDEN_CELLS_HINT,
  LABELLED_CELLS_HINT,
  type SyncResult,
} from '../../operations/row-scan/types.ts';
import { getNegativeVerdict } from '../../workflows/runtime/verdict.ts';
import { print, printJson, printWarnings } from './print.ts';
import { formatRowFilesResult, formatSafetySnapshot } from './row-files.ts';

export type RowResult = CountResult | HashResult | CompareResult | SyncResult | RowExportResult | RowImportResult;

/** Prints the result, then throws if the rows differ or the count is not the expected one. */
export function printRowResult(result: RowResult, json: boolean | undefined): void {
  printWarnings(result.warnings);
  if (json) printJson(result);
  else print([...formatRepair(result), ...formatResult(result)].join('\n'));

  if (result.kind !== 'count' && result.kind !== 'compare') return;
  const verdict = getNegativeVerdict(result);
  if (!verdict) return;
  const hints = [
    ...('sync' in result ? getSyncHints(result) : []),
    ...('differencesFile' in result ? [`All differences are in ${result.differencesFile}`] : []),
  ];
  throw new SnapferryError(verdict.kind, verdict.message, hints.join('\n') || undefined);
}

function getSyncHints({ sync, counters }: SyncResult): string[] {
  if (!sync.applied) return ['Nothing was written. Add --apply to repair the table.'];
  const hints: string[] = [];
  const { refused = 0 } = sync;
  if (refused > 0)
    hints.push(`${refused} cells with a visibility label or a cell ACL were refused. ${LABELLED_CELLS_HINT}`);
  if (counters.SOURCEMISSINGCELLS > 0)
    hints.push(
      sync.doDeletes
        ? 'Cells that exist only in the table remain. If clients are writing to it, run the command again.'
        : 'Cells that exist only in the table were kept. --doDeletes=true deletes them.',
    );
  if (sync.puts > 0 && counters.TARGETMISSINGCELLS + counters.DIFFERENTCELLVALUES > refused)
    hints.push(`Cells that were written are hidden by delete markers or by newer versions. ${HIDDEN_CELLS_HINT}`);
  return hints;
}

function formatRepair(result: RowResult): string[] {
  if (!('sync' in result) || !result.sync.applied) return [];
  const { before, puts, deletes, safetySnapshot } = result.sync;
  return [
    `${before.ROWSWITHDIFFS} rows differed. Wrote ${puts} cells and deleted ${deletes}.`,
    ...formatSafetySnapshot(safetySnapshot),
  ];
}

function formatScope(scope: CompareScope): string {
  const { versions, versionLimits = {} } = scope;
  const newest = versions === 1 ? 'the newest version' : `the ${versions} newest versions`;
  return [
    `Compared ${versions === 'all' ? 'all versions' : newest} of ${scope.allColumns ? 'all' : 'the selected'} columns in ${scope.allRows ? 'all' : 'the selected'} rows`,
    ...Object.entries(versionLimits).map(
      ([family, limit]) => `at most ${limit} in family ${family} (the table's VERSIONS)`,
    ),
    ...(scope.allTimes ? [] : ['within the time range']),
    ...(scope.raw ? ['with delete markers'] : []),
    ...(scope.timestamps ? [] : ['ignoring timestamps']),
  ].join(', ');
}

function formatResult(result: RowResult): string[] {
  if (result.kind === 'rows-export' || result.kind === 'rows-import') return formatRowFilesResult(result);
  if (result.kind === 'hash') return [`Wrote ${result.batches} hashes to ${result.output}.`];
  const counters = Object.entries(result.counters).map(([name, value]) => `  ${name}=${value}`);
  if (result.kind === 'count') return [`${result.rows} rows, ${result.cells} cells.`, ...counters];
  if (result.equal)
    return [`The two are equal.${result.compared ? ` ${formatScope(result.compared)}.` : ''}`, ...counters];
  const omittedCount = result.differenceCount - result.differences.length;
  return [
    'Differences:',
    ...result.differences.map(describeDifference),
    ...(omittedCount > 0 ? [`  and ${omittedCount} more`] : []),
    'Counters:',
    ...counters,
  ];
}
