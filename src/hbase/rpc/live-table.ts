import pMap from 'p-map';
import { hasKind, ignoreErrorKinds, SnapferryError } from '../../common/errors.ts';
import type { hbase } from '../../generated/hbase.js';
import { encodeTableName } from '../snapshot/layout.ts';
import { Admin, createTableNotFoundError } from './admin.ts';
import type { Cluster } from './cluster.ts';
import { compareKeys, findLastCellOffset, getNextCellOffset, type KeyValue, readCell } from './key-values.ts';
import { REGION } from './methods.ts';
import { BatchSizer, sendMutations, splitIntoMutations } from './mutations.ts';
import { type LiveRegion, listRegions, locateRegion } from './regions.ts';
import { scanRegion } from './scanner.ts';

const MiB = 2 ** 20;
/** Consecutive scanners that may return only already delivered cells of the current row. */
const MAX_STALLED_SCANNERS = 10;

/** Reads and writes a live table, retrying through region splits, merges, moves and server restarts. */
export class LiveTable {
  readonly cluster: Cluster;
  readonly name: string;
  /** Region cache for writes. */
  private cachedRegions?: LiveRegion[];
  private readonly batchSizer = new BatchSizer();

  constructor(cluster: Cluster, name: string) {
    this.cluster = cluster;
    this.name = name;
  }

  /** Returns the regions in key order, once all are open. */
  listRegions(): Promise<LiveRegion[]> {
    return this.runWithRetries(() => listRegions(this.cluster, this.name));
  }

  /** Approximate bytes per region. Undefined if the region has just moved or the user lacks permission. */
  async getRegionSizes(regions: LiveRegion[]): Promise<(number | undefined)[]> {
    const sizes = new Map<string, number>();
    const loadSizes = async (server: string): Promise<void> => {
      const request = this.cluster.call(server, REGION.loads, { tableName: encodeTableName(this.name) });
      for (const load of (await ignoreErrorKinds(request, 'denied', 'unavailable'))?.loads ?? []) {
        const size = ((load.storeFileSizeMb ?? 0) + (load.memStoreSizeMb ?? 0)) * MiB;
        sizes.set(Buffer.from(load.region.value).toString('hex'), size);
      }
    };
    await pMap(new Set(regions.map(({ server }) => server)), loadSizes, { concurrency: 16 });
    return regions.map(({ name }) => sizes.get(name.toString('hex')));
  }

  /**
   * Yields each cell from `startRow` up to `stopRow` (hex) once, in non-empty chunks that own their buffers. Does not
   * populate the servers' block caches.
   */
  async *scan(startRow: string, stopRow: string, options: hbase.Scan.$Properties): AsyncGenerator<Buffer> {
    let from = startRow;
    let last: KeyValue | undefined;
    let scanner: { region: LiveRegion; replies: AsyncGenerator<Buffer> } | undefined;
    const stalledScanners = new Set<unknown>();

    const next = async (): Promise<Buffer | LiveRegion> => {
      if (!scanner) {
        const region = await locateRegion(this.cluster, this.name, from);
        const rows = { startRow: Buffer.from(from, 'hex'), stopRow: Buffer.from(stopRow, 'hex') };
        scanner = { region, replies: scanRegion(this.cluster, region, { ...options, ...rows, cacheBlocks: false }) };
      }
      const current = scanner;
      scanner = undefined;
      const reply = await current.replies.next();
      if (reply.done) return current.region;
      scanner = current;
      return reply.value;
    };

    try {
      while (stopRow === '' || from < stopRow) {
        const reply = await this.runWithRetries(next);
        if (Buffer.isBuffer(reply)) {
          // A reopened scanner restarts at the current row, so skip the cells already delivered.
          const cells = last ? skipThrough(last, reply) : reply;
          if (cells.length === 0) {
            if (reply.length > 0 && stalledScanners.add(scanner).size > MAX_STALLED_SCANNERS)
              throw this.createStallError();
            continue;
          }
          stalledScanners.clear();
          last = copyLastKey(cells);
          from = last.row.toString('hex');
          yield cells;
        } else if (reply.stopRow === '') return;
        else from = reply.stopRow;
      }
    } finally {
      await scanner?.replies.return(undefined);
    }
  }

  /** Writes puts and delete markers at least once, which is idempotent if every cell has a timestamp. */
  async mutate(cells: Buffer): Promise<void> {
    let pending = splitIntoMutations(cells);
    while (pending.length > 0) {
      await this.runWithRetries(async () => {
        const regions = this.cachedRegions ?? (await listRegions(this.cluster, this.name));
        const { remaining, error } = await sendMutations(this.cluster, regions, pending, this.batchSizer);
        this.cachedRegions = error ? undefined : regions;
        const madeProgress = remaining.length < pending.length;
        pending = remaining;
        if (error && !madeProgress) throw error;
      });
    }
  }

  /** Also checks the table's state: a disabled or dropped table causes the same errors as a moving region. */
  runWithRetries<T>(operation: () => Promise<T>): Promise<T> {
    return this.cluster.runWithRetries(async () => {
      try {
        return await operation();
      } catch (error) {
        if (hasKind(error, 'unavailable')) await this.checkEnabled();
        throw error;
      }
    });
  }

  private createStallError(): SnapferryError {
    return new SnapferryError(
      'refused',
      `${MAX_STALLED_SCANNERS} consecutive scanners on table ${this.name} of ${this.cluster.url} expired inside the same row.`,
      'A read quota or a rate limit delays one request beyond hbase.client.scanner.timeout.period. Raise it, or read a snapshot.',
    );
  }

  private async checkEnabled(): Promise<void> {
    const state = await new Admin(this.cluster).getTableState(this.name);
    if (!state) throw createTableNotFoundError(this.cluster, this.name);
    if (state !== 'DISABLED') return;
    const hint = 'Enable it, or read a snapshot of it.';
    throw new SnapferryError('refused', `Table ${this.name} of ${this.cluster.url} is disabled.`, hint);
  }
}

function skipThrough(last: KeyValue, cells: Buffer): Buffer {
  let offset = 0;
  while (offset < cells.length && compareKeys(readCell(cells, offset), last) <= 0)
    offset = getNextCellOffset(cells, offset);
  return cells.subarray(offset);
}

/** Returns the last cell with a copy of its key, because the caller may transfer the buffer. */
function copyLastKey(cells: Buffer): KeyValue {
  const { row, family, qualifier, ...rest } = readCell(cells, findLastCellOffset(cells));
  return { ...rest, row: Buffer.from(row), family: Buffer.from(family), qualifier: Buffer.from(qualifier) };
}
