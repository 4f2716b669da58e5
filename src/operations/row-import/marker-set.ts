import { CellType } from '../../hbase/hfile/cell-block.ts';
import type { KeyValue } from '../../hbase/rpc/key-values.ts';

/** The delete markers of one row. It keeps no reference to their buffers. */
export class MarkerSet {
  /** By family or column key: the timestamp up to which all versions are deleted. */
  readonly #deletedUpTo = new Map<string, bigint>();
  /** A timestamp, and a family or column key. */
  readonly #deletedVersions = new Set<string>();

  add(marker: KeyValue): void {
    const { type, timestamp } = marker;
    const isForFamily = type === CellType.DeleteFamily || type === CellType.DeleteFamilyVersion;
    const key = isForFamily ? getFamilyKey(marker) : getColumnKey(marker);
    if (type === CellType.Delete || type === CellType.DeleteFamilyVersion)
      this.#deletedVersions.add(`${timestamp} ${key}`);
    else if (timestamp > (this.#deletedUpTo.get(key) ?? -1n)) this.#deletedUpTo.set(key, timestamp);
  }

  hides(put: KeyValue): boolean {
    if (this.#deletedUpTo.size === 0 && this.#deletedVersions.size === 0) return false;
    return [getFamilyKey(put), getColumnKey(put)].some(
      (key) =>
        put.timestamp <= (this.#deletedUpTo.get(key) ?? -1n) || this.#deletedVersions.has(`${put.timestamp} ${key}`),
    );
  }
}

function getFamilyKey({ family }: KeyValue): string {
  return family.toString('latin1');
}

/** A family name never contains a colon. */
export function getColumnKey(cell: KeyValue): string {
  return `${getFamilyKey(cell)}:${cell.qualifier.toString('latin1')}`;
}
