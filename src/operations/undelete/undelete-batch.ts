import { setMaxListeners } from 'node:events';
import pLimit from 'p-limit';
import { forEachSettled } from '../../common/for-each.ts';
import { ConditionalWriter } from '../../hbase/rpc/conditional-writer.ts';
import { type Catalog, createCatalogSource } from '../../rows/scan/catalog.ts';
import { CachingFileOpener } from '../../rows/scan/file-opener.ts';
import { createKeyValueSource } from '../../rows/scan/key-value-source.ts';
import { formatKey, intersectRanges, type RowRange } from '../../rows/scan/keys.ts';
import type { LiveCatalog } from '../../rows/scan/live-catalog.ts';
import { ALL_VERSIONS } from '../../rows/scan/source.ts';
import type { Family } from '../../rows/scan/table.ts';
import { openStore } from '../../store/open.ts';
import { createThrottledStore, throttleChunks } from '../../transfer/throttle.ts';
import type { PartitionContext } from '../row-scan/partition.ts';
import { type CompareJob, type Partition, type SnapshotRef, truncateKey } from '../row-scan/types.ts';
import { ColumnRestorer, type RestorerContext, type UndeleteTarget } from './column-restorer.ts';
import { unpackKeys } from './key-list.ts';
import { findMissingColumns, type MissingColumn } from './missing-columns.ts';
import {
  createEmptyUndeleteStats,
  type KeyChunk,
  MAX_LISTED_COLUMNS,
  MAX_LISTED_KEYS,
  type UndeleteStats,
} from './types.ts';

/** With `keys`, only those rows are read. Otherwise all rows of the partition are. */
export interface UndeleteBatch {
  partition: Partition;
  keys?: KeyChunk;
}

/** Concurrent writes share a WAL sync. A region server has 30 handlers by default. */
const WRITE_CONCURRENCY = 16;
const KEY_CONCURRENCY = 16;
const MAX_GROUP_BYTES = 8 * 2 ** 20;
const CELL_OVERHEAD_BYTES = 500;
/** Scanning over this many intact rows costs about as much as opening another scanner. */
const MAX_ROW_GAP = 100;

/** A repeated call writes only the columns that are still missing. `context.job` compares the backup with the table. */
export function undeleteBatch(context: PartitionContext, { partition, keys }: UndeleteBatch): Promise<UndeleteStats> {
  return context.inputs.limitConcurrency(async () => {
    const stats = { ...createEmptyUndeleteStats(), batchCount: 1, bytes: partition.bytes };
    const undeleteRange = await createRangeUndeleter(context, stats.counts);
    const ranges = keys
      ? unpackKeys(keys).map((key) => ({ startRow: key, stopRow: `${key}00` }))
      : context.inputs.ranges.flatMap((range) => intersectRanges(range, partition) ?? []);
    const outcomes: RangeOutcome[] = [];
    await forEachSettled(ranges.entries(), KEY_CONCURRENCY, async ([index, range]) => {
      outcomes[index] = await undeleteRange(range);
    });
    const columns = outcomes.flatMap(({ firstColumns }) => firstColumns).slice(0, MAX_LISTED_COLUMNS);
    const absent = keys ? ranges.filter((_, index) => outcomes[index]?.backupRowCount === 0) : [];
    stats.counts.keysNotInBackup = absent.length;
    stats.firstColumns = columns.map((column) => [partition.index, column]);
    stats.firstKeysNotInBackup = absent
      .slice(0, MAX_LISTED_KEYS)
      .map(({ startRow }) => truncateKey(formatKey(Buffer.from(startRow, 'hex'))));
    return stats;
  });
}

interface RangeOutcome extends Pick<ColumnRestorer, 'firstColumns'> {
  backupRowCount: number;
}

async function createRangeUndeleter(
  context: PartitionContext,
  counts: UndeleteStats['counts'],
): Promise<(range: RowRange) => Promise<RangeOutcome>> {
  const { inputs, throttle, signal } = context;
  setMaxListeners(0, signal);
  const job = context.job as CompareJob;
  const [backup, live] = [inputs.source as Catalog, inputs.catalog as LiveCatalog];
  const store = backup.wrapStore(
    createThrottledStore(await openStore((job.source as SnapshotRef).root, { signal }), throttle, signal),
  );
  const backupSource = createCatalogSource(store, backup.loadSection, new CachingFileOpener(store));
  const target = createTarget(live, context);
  const findFamily = ({ families }: { families: Family[] }, name: string): Family | undefined =>
    families.find((family) => family.name === name);
  const restorerContext: RestorerContext = {
    apply: job.repair?.puts ?? false,
    carryLabels: job.repair?.carryLabels,
    target,
    // A user without CREATE or ADMIN cannot read the table's schema.
    getFamilies(name) {
      const backupFamily = findFamily(backup, name) as Family;
      return { backupFamily, liveFamily: findFamily(live, name) ?? backupFamily };
    },
    limitWrites: pLimit(WRITE_CONCURRENCY),
    counts,
  };
  // As of the backup, so that the cells that have expired since can be counted.
  const options = { asOf: backup.snapshot.description.creationTime, columns: job.options.columns };

  return async (range) => {
    const restorer = new ColumnRestorer(restorerContext);
    const backupRows = { count: 0 };
    const missing = findMissingColumns(
      backupSource.scan(range, { ...options, versions: ALL_VERSIONS }),
      createKeyValueSource(target.scan).scan(range, { ...options, keysOnly: true, mobPointers: true }),
      backupRows,
    );
    for await (const group of groupNearbyColumns(missing)) await restorer.restore(group);
    return { firstColumns: restorer.firstColumns, backupRowCount: backupRows.count };
  };
}

function createTarget(live: LiveCatalog, { throttle, signal, onWaiting }: PartitionContext): UndeleteTarget {
  const writer = new ConditionalWriter(live.openTable(signal, onWaiting));
  return {
    scan: (range, options) => throttleChunks(live.scan(range, options, signal, onWaiting), throttle, signal),
    putIfAbsent: (versions) => writer.putIfAbsent(versions),
  };
}

async function* groupNearbyColumns(columns: AsyncIterable<MissingColumn>): AsyncGenerator<MissingColumn[]> {
  let group: MissingColumn[] = [];
  let bytes = 0;
  for await (const column of columns) {
    if (bytes >= MAX_GROUP_BYTES || column.rowIndex - (group.at(-1) ?? column).rowIndex > MAX_ROW_GAP) {
      yield group;
      [group, bytes] = [[], 0];
    }
    group.push(column);
    for (const { row, qualifier, value } of column.versions)
      bytes += row.length + qualifier.length + value.length + CELL_OVERHEAD_BYTES;
  }
  if (group.length > 0) yield group;
}
