import { SnapferryError } from '../../common/errors.ts';
import { formatCount } from '../../common/units.ts';
import type { UndeletedColumn, UndeleteResult } from '../../operations/undelete/types.ts';
import { getNegativeVerdict } from '../../workflows/runtime/verdict.ts';
import { print, printJson, printWarnings } from './print.ts';

const MAX_COLUMNS_SHOWN = 20;

/** Prints the result, then throws if a column could not be put back. */
export function printUndeleteResult(result: UndeleteResult, json: boolean | undefined): void {
  printWarnings(result.warnings);
  if (json) printJson(result);
  else print(formatResult(result).join('\n'));
  const verdict = getNegativeVerdict(result);
  if (verdict) throw new SnapferryError(verdict.kind, verdict.message, verdict.hint);
}

function formatResult(result: UndeleteResult): string[] {
  const { applied, rows, cells, columns, table } = result;
  const totals = `${formatCount(cells, 'cell')} in ${formatCount(rows, 'row')} of ${table}`;
  const outcome = applied ? `Put back and read back ${totals}.` : `Would put back ${totals}.`;
  const details: [count: number, text: string][] = [
    [result.cellsWithNewTimestamp, 'Cells with a new timestamp, because a delete marker hides their own'],
    [result.olderVersionsOmitted, 'Older versions omitted, because a delete marker hides them'],
    [result.cellsExpired, 'Cells omitted, because their TTL has expired'],
    [result.columnsChangedConcurrently, 'Columns that a client wrote or deleted meanwhile, whose write stands'],
  ];
  return [
    `Backup ${result.backup}, taken at ${result.backupCreatedAt}${result.recoveredTo ? `, with its log up to ${result.recoveredTo}` : ''}.`,
    ...columns.slice(0, MAX_COLUMNS_SHOWN).map(formatColumn),
    ...(columns.length > MAX_COLUMNS_SHOWN ? ['  ...'] : []),
    cells === 0 ? `No cell ${applied ? 'was' : 'would be'} put back in ${table}.` : outcome,
    ...details.filter(([count]) => count > 0).map(([count, text]) => `  ${text}: ${count}`),
    ...(!applied && cells > 0 ? ['Nothing was written. Add --apply to write.'] : []),
  ];
}

function formatColumn({ row, family, qualifier, timestamp, newTimestamp }: UndeletedColumn): string {
  return `  ${row}  column=${family}:${qualifier}, timestamp=${timestamp}${newTimestamp ? ` -> ${newTimestamp}` : ''}`;
}
