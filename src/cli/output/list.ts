import type { ListedSnapshot } from '../../client/index.ts';
import { formatBytes, formatSeconds } from '../../common/units.ts';
import { formatColumns, formatZonedTime } from './print.ts';

/** Omits the columns that no snapshot has a value for. */
export function formatSnapshotTable(snapshots: ListedSnapshot[]): string {
  if (snapshots.length === 0) return 'There are no snapshots.';
  const sizes = snapshots.map(({ bytes }) => (bytes === undefined ? undefined : formatBytes(bytes)));
  const sizeWidth = sizes.reduce((width, size = '') => Math.max(width, size.length), 0);
  const columns = Object.entries({
    SNAPSHOT: snapshots.map(({ name }) => name),
    TABLE: snapshots.map(({ table }) => table),
    CREATED: snapshots.map(({ creationTime }) => formatZonedTime(creationTime)),
    STATE: snapshots.map(({ state }) => state),
    ['SIZE'.padStart(sizeWidth)]: sizes.map((size) => size?.padStart(sizeWidth)),
    TTL: snapshots.map(({ ttlSeconds }) => (ttlSeconds > 0 ? formatSeconds(ttlSeconds) : undefined)),
  }).filter(([, cells]) => cells.some((cell) => cell !== undefined));
  const rows = snapshots.map((_, index) => columns.map(([, cells]) => cells[index] ?? '-'));
  const faults = snapshots.flatMap(({ name, fault }) => (fault ? `${name}: ${fault}` : []));
  const table = formatColumns([columns.map(([heading]) => heading), ...rows]);
  return faults.length > 0 ? `${table}\n\n${faults.join('\n')}` : table;
}
