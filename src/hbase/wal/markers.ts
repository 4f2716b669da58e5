import { SnapferryError } from '../../common/errors.ts';
import { hbase } from '../../generated/hbase.js';
import { readCell } from '../rpc/key-values.ts';
import type { WalEntry } from './wal-reader.ts';

/** Store file names by family. */
export type FilesByFamily = Record<string, string[]>;

/** A region's event. `reservedId` is a sequence id that the event has used without an entry of its own. */
export type WalMarker =
  | { type: 'flush-start'; reservedId: number }
  | { type: 'flush' | 'open' | 'bulk-load'; reservedId: number; files: FilesByFamily }
  | { type: 'compaction'; family: string; inputs: string[]; outputs: string[] }
  /** `empty-flush`: a flush that was asked to leave a marker found the memstore empty. */
  | { type: 'empty-flush' | 'close' | 'other' };

const MARKER_FAMILY = Buffer.from('METAFAMILY');
const ROW_LENGTH_OFFSET = 12;

/** Returns undefined for an entry with a client's edits. */
export function parseMarker({ cells, table, sequenceId }: WalEntry): WalMarker | undefined {
  if (cells.length === 0) return { type: 'other' };
  // Most entries are rejected by the family's length, without an allocation.
  if (cells[ROW_LENGTH_OFFSET + 2 + cells.readUInt16BE(ROW_LENGTH_OFFSET)] !== MARKER_FAMILY.length) return undefined;
  const { family, qualifier, value } = readCell(cells, 0);
  if (!family.equals(MARKER_FAMILY)) return undefined;
  try {
    return decodeMarker(qualifier.toString(), value);
  } catch (error) {
    throw new SnapferryError(
      'damaged',
      `WAL marker ${sequenceId} of table ${table} is damaged: ${(error as Error).message}.`,
      undefined,
      { code: 'invalid-content' },
    );
  }
}

function decodeMarker(qualifier: string, value: Buffer): WalMarker {
  if (qualifier === 'HBASE::FLUSH') {
    const { action, sequenceId, stores } = hbase.FlushMarker.decode(value);
    const { COMMIT, CANNOT_FLUSH } = hbase.FlushMarker.Action;
    if (action === CANNOT_FLUSH) return { type: 'empty-flush' };
    const reservedId = Number(sequenceId);
    return action === COMMIT
      ? { type: 'flush', reservedId, files: groupFiles(stores) }
      : { type: 'flush-start', reservedId };
  }
  if (qualifier === 'HBASE::COMPACTION') {
    const { family, inputs, outputs } = hbase.CompactionMarker.decode(value);
    return { type: 'compaction', family: family.toString(), inputs, outputs };
  }
  if (qualifier === 'HBASE::BULK_LOAD') {
    const { sequenceId, stores } = hbase.BulkLoadMarker.decode(value);
    return { type: 'bulk-load', reservedId: Number(sequenceId), files: groupFiles(stores) };
  }
  if (!qualifier.startsWith('HBASE::REGION_EVENT')) return { type: 'other' };
  const { type, sequenceId, stores } = hbase.RegionEventMarker.decode(value);
  if (type === hbase.RegionEventMarker.Type.CLOSE) return { type: 'close' };
  return { type: 'open', reservedId: Number(sequenceId), files: groupFiles(stores) };
}

function groupFiles(stores: hbase.WalStoreFiles.$Properties[]): FilesByFamily {
  return Object.fromEntries(stores.map(({ family, files }) => [family.toString(), files ?? []]));
}
