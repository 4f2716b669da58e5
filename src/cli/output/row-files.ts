import type { RowExportResult, RowImportResult } from '../../client/index.ts';
import { formatTotals } from '../../common/units.ts';

export function formatRowFilesResult(result: RowExportResult | RowImportResult): string[] {
  if (result.kind === 'rows-export')
    return [`Wrote ${result.rows} rows (${result.cells} cells) to ${result.output}, in ${formatTotals(result)}.`];
  const { table, cells, cellsRead, hfiles, output, loaded, safetySnapshot } = result;
  const cellSummary = `${cells} cells${cells === cellsRead ? '' : ` of the ${cellsRead} that were read`}`;
  if (loaded)
    return [
      `Imported ${cellSummary} into table ${table}${output ? `, by loading ${hfiles} HFiles` : ''}.`,
      ...formatSafetySnapshot(safetySnapshot),
    ];
  return [
    `Wrote ${cellSummary} into ${hfiles} HFiles in ${output}.`,
    `Table ${table} is unchanged. Load the HFiles with HBase's completebulkload.`,
  ];
}

export function formatSafetySnapshot(name: string | undefined): string[] {
  if (name === undefined) return [];
  return [`Existing cells were overwritten, hidden or deleted. Safety snapshot ${name} has them until you delete it.`];
}
