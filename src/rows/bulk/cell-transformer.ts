import { DecodeError } from '../../common/errors.ts';
import { CellType, compareBytes, TYPE_NAMES, toDataView } from '../../hbase/hfile/cell-block.ts';
import type { CellBuffer, CellSlices } from '../../hbase/hfile/cell-buffer.ts';
import { ACCESS_TAGS, containsTag } from '../../hbase/hfile/tags.ts';
import {
  copyToBuffer,
  type Int64Parts,
  isFamilyMarker,
  toCell,
  toInt64Parts,
  toSlices,
} from '../formats/cell-objects.ts';
import type { Cell } from '../scan/iterate.ts';
import { formatKey, parseKey, type RowRange } from '../scan/keys.ts';
import { parseTimestamp } from '../scan/selection.ts';
import type { Timestamp } from '../scan/source.ts';

/** Selects the cells to import and maps their families. Family names are those in the input files. */
export interface ImportRules extends RowRange {
  startTime?: Timestamp;
  endTime?: Timestamp;
  /** Each `family` or `family:qualifier`, with `\xNN` escapes. */
  columns?: string[];
  renames?: Record<string, string>;
  /** Keep cells that have a visibility label or a cell ACL. Otherwise they are counted as refused. */
  carryLabels?: boolean;
}

/** Returns true to keep the cell, false to drop it, or a replacement cell. */
export type CellFilter = (cell: Cell) => boolean | Cell;

export interface Destination {
  table: string;
  /** The output buffer for each of the table's families. */
  families: Map<string, CellBuffer>;
}

interface ColumnSelection {
  family: DataView;
  /** Undefined selects all qualifiers. */
  qualifiers?: DataView[];
}

interface Route {
  family: DataView;
  renamed: DataView;
  cells: CellBuffer;
}

const MAX_ROW_BYTES = 2 ** 15 - 1;
const MAX_TAGS_BYTES = 2 ** 16 - 1;

/** Validates, filters and renames cells. Errors are message fragments that the reader completes with the location. */
export class CellTransformer {
  private readonly rules: ImportRules;
  private readonly destination: Destination;
  private readonly filter?: CellFilter;
  readCount = 0;
  keptCount = 0;
  refusedCount = 0;
  private readonly startRow: DataView;
  private readonly stopRow: DataView;
  private readonly startTime: Int64Parts;
  private readonly endTime: Int64Parts | undefined;
  private readonly selections: ColumnSelection[] | undefined;
  private readonly routes: Route[] = [];

  constructor(rules: ImportRules, destination: Destination, filter?: CellFilter) {
    this.rules = rules;
    this.destination = destination;
    this.filter = filter;
    this.startRow = toDataView(Buffer.from(rules.startRow, 'hex'));
    this.stopRow = toDataView(Buffer.from(rules.stopRow, 'hex'));
    this.startTime = toInt64Parts(parseTimestamp(rules.startTime ?? 0));
    this.endTime = rules.endTime === undefined ? undefined : toInt64Parts(parseTimestamp(rules.endTime));
    this.selections = rules.columns?.length ? parseSelections(rules.columns) : undefined;
  }

  readonly addCell = (slices: CellSlices): void => {
    const { startRow, stopRow, endTime, selections } = this;
    const { keys, row, rowLength } = slices;
    this.readCount++;
    validateCell(slices);
    if (compareBytes(keys, row, rowLength, startRow, 0, startRow.byteLength) < 0) return;
    if (stopRow.byteLength > 0 && compareBytes(keys, row, rowLength, stopRow, 0, stopRow.byteLength) >= 0) return;
    if (isBefore(slices, this.startTime) || (endTime && !isBefore(slices, endTime))) return;
    if (selections) this.selectColumns(slices, selections);
    else this.emitCell(slices);
  };

  private selectColumns(slices: CellSlices, selections: ColumnSelection[]): void {
    const selection = findByFamily(selections, slices);
    if (!selection) return;
    const { keys, qualifier, qualifierLength, type } = slices;
    if (!selection.qualifiers) this.emitCell(slices);
    else if (!isFamilyMarker(type)) {
      for (const selected of selection.qualifiers)
        if (compareBytes(keys, qualifier, qualifierLength, selected, 0, selected.byteLength) === 0)
          this.emitCell(slices);
    } else {
      // Narrow a family marker: dropping it would expose deleted cells, and keeping it would delete unselected columns.
      const narrowed = { ...toCell(slices), type: type === CellType.DeleteFamily ? 'DeleteColumn' : 'Delete' } as const;
      for (const selected of selection.qualifiers)
        this.emitCell(toSlices({ ...narrowed, qualifier: copyToBuffer(selected, 0, selected.byteLength) }, slices));
    }
  }

  private emitCell(original: CellSlices): void {
    const slices = this.filter ? applyFilter(original, this.filter) : original;
    if (!slices) return;
    if (
      slices.tagsLength > 0 &&
      !this.rules.carryLabels &&
      containsTag(slices.keys, slices.tags, slices.tagsLength, ACCESS_TAGS)
    ) {
      this.refusedCount++;
      return;
    }
    const route = findByFamily(this.routes, slices) ?? this.addRoute(slices);
    route.cells.add(slices, route.renamed);
    this.keptCount++;
  }

  private addRoute(slices: CellSlices): Route {
    const { table, families } = this.destination;
    const family = copyToBuffer(slices.keys, slices.family, slices.familyLength);
    const renames = new Map(Object.entries(this.rules.renames ?? {}));
    const renamed = renames.get(family.toString()) ?? family.toString();
    const cells = families.get(renamed);
    if (!cells) {
      throw new DecodeError(
        'usage',
        `has a cell of the family "${formatKey(family)}", which table ${table} lacks`,
        `It has ${[...families.keys()].join(', ')}. Map it with --rename, or select others with --families.`,
      );
    }
    const route = { family: toDataView(family), renamed: toDataView(Buffer.from(renamed)), cells };
    this.routes.push(route);
    return route;
  }
}

function validateCell({ rowLength, qualifierLength, tagsLength, timeHigh, timeLow, type }: CellSlices): void {
  let problem: string | undefined;
  if (rowLength === 0) problem = 'an empty row key';
  else if (rowLength > MAX_ROW_BYTES) problem = `a row key of ${rowLength} bytes (HBase's limit is ${MAX_ROW_BYTES})`;
  else if (tagsLength > MAX_TAGS_BYTES) problem = `${tagsLength} bytes of tags`;
  else if (timeHigh < 0) problem = 'a negative timestamp';
  // A server replaces LATEST_TIMESTAMP with its current time, so each retry would add a version.
  else if (timeHigh === 2 ** 31 - 1 && timeLow === -1) problem = 'the reserved timestamp LATEST_TIMESTAMP';
  else if (type === CellType.Put) return;
  else if (!TYPE_NAMES.has(type)) problem = `the unknown type ${type}`;
  else if (isFamilyMarker(type) && qualifierLength > 0) problem = `the type ${TYPE_NAMES.get(type)} and a qualifier`;
  if (problem) throw new DecodeError('damaged', `has a cell with ${problem}`);
}

function findByFamily<Entry extends { family: DataView }>(
  entries: Entry[],
  { keys, family, familyLength }: CellSlices,
): Entry | undefined {
  for (const entry of entries)
    if (compareBytes(keys, family, familyLength, entry.family, 0, entry.family.byteLength) === 0) return entry;
  return undefined;
}

function parseSelections(columns: string[]): ColumnSelection[] {
  const qualifiers = new Map<string, Set<string>>();
  for (const column of columns) {
    const [family = '', ...rest] = column.split(':');
    const name = parseKey(family).toString('hex');
    qualifiers.set(name, (qualifiers.get(name) ?? new Set<string>()).add(parseKey(rest.join(':')).toString('hex')));
  }
  const hexToView = (hex: string): DataView => toDataView(Buffer.from(hex, 'hex'));
  return [...qualifiers].map(([family, names]) => ({
    family: hexToView(family),
    qualifiers: names.has('') ? undefined : [...names].map(hexToView),
  }));
}

function isBefore(a: CellSlices, b: Int64Parts): boolean {
  return (a.timeHigh - b.timeHigh || (a.timeLow >>> 0) - (b.timeLow >>> 0)) < 0;
}

function applyFilter(slices: CellSlices, filter: CellFilter): CellSlices | undefined {
  try {
    const result = filter(toCell(slices));
    if (typeof result === 'boolean') return result ? slices : undefined;
    if (typeof result?.timestamp !== 'bigint' || !Object.hasOwn(CellType, result.type) || result.timestamp >= 2n ** 63n)
      throw new TypeError('it must synchronously return true, false or a complete cell');
    const replacement = toSlices(result, slices);
    validateCell(replacement);
    return replacement;
  } catch (error) {
    throw new DecodeError('usage', `makes the filter fail (${(error as Error).message})`);
  }
}
