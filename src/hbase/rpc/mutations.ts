import pMap from 'p-map';
import { hasKind, SnapferryError } from '../../common/errors.ts';
import { findFirstIndex } from '../../common/find-first-index.ts';
import { hbase } from '../../generated/hbase.js';
import { CellType } from '../hfile/cell-block.ts';
import type { Cluster } from './cluster.ts';
import { createRemoteError } from './errors.ts';
import { getNextCellOffset, readRow, readType } from './key-values.ts';
import { REGION } from './methods.ts';
import { getThrottleDelayMs, QuotaBackoff } from './quota.ts';
import type { LiveRegion } from './regions.ts';
import { toRegionSpecifier } from './scanner.ts';

/** Consecutive cells of one row that are all puts or all delete markers. */
interface Mutation {
  row: Buffer;
  isPut: boolean;
  count: number;
  cells: Buffer;
}

/** A server warns about batches of more than 5,000 rows, and can be configured to reject them. */
const MAX_MUTATIONS = 4000;
const MAX_BATCH_BYTES = 2 * 2 ** 20;

/** A batch that exceeds a quota is rejected however long the client waits, so only the smallest waits in full. */
const MAX_RESIZE_DELAY_MS = 250;

/** The size of a Multi request. It halves when a quota rejects a request, and grows by a quarter after a success. */
export class BatchSizer {
  #maxMutations = MAX_MUTATIONS;

  /** The next batch of `mutations`, from `start`. */
  takeBatch(mutations: Mutation[], start: number): Mutation[] {
    const limit = Math.min(mutations.length, start + this.#maxMutations);
    let end = start;
    for (let bytes = 0; end < limit && bytes < MAX_BATCH_BYTES; end++)
      bytes += (mutations[end] as Mutation).cells.length;
    return mutations.slice(start, end);
  }

  recordThrottled(mutationCount: number): void {
    this.#maxMutations = Math.ceil(mutationCount / 2);
  }

  recordSuccess(): void {
    this.#maxMutations = Math.min(MAX_MUTATIONS, Math.ceil(this.#maxMutations * 1.25));
  }
}

export function splitIntoMutations(cells: Buffer): Mutation[] {
  const mutations: Mutation[] = [];
  for (let start = 0, end = 0; start < cells.length; start = end) {
    const row = readRow(cells, start);
    const isPut = readType(cells, start) === CellType.Put;
    const isSameMutation = (): boolean =>
      end < cells.length &&
      end - start < MAX_BATCH_BYTES &&
      (readType(cells, end) === CellType.Put) === isPut &&
      row.equals(readRow(cells, end));
    let count = 0;
    for (; isSameMutation(); end = getNextCellOffset(cells, end)) count++;
    mutations.push({ row, isPut, count, cells: cells.subarray(start, end) });
  }
  return mutations;
}

/** Sends each region's mutations in order until a transient error, which is returned. Other errors are thrown. */
export async function sendMutations(
  cluster: Cluster,
  regions: LiveRegion[],
  mutations: Mutation[],
  sizer: BatchSizer,
): Promise<{ remaining: Mutation[]; error?: unknown }> {
  let transientError: unknown;
  const sendAll = async ([region, regionMutations]: [LiveRegion, Mutation[]]): Promise<Mutation[]> => {
    let backoff = new QuotaBackoff(cluster);
    for (let sentCount = 0; sentCount < regionMutations.length;) {
      const batch = sizer.takeBatch(regionMutations, sentCount);
      try {
        await sendBatch(cluster, region, batch);
        sentCount += batch.length;
        sizer.recordSuccess();
        backoff = new QuotaBackoff(cluster);
      } catch (error) {
        if (!hasKind(error, 'unavailable')) throw error;
        const delayMs = getThrottleDelayMs(error);
        if (delayMs === undefined) {
          transientError = error;
          return regionMutations.slice(sentCount);
        }
        sizer.recordThrottled(batch.length);
        await backoff.wait(error, batch.length > 1 ? Math.min(delayMs, MAX_RESIZE_DELAY_MS) : delayMs);
      }
    }
    return [];
  };
  const byRegion = Map.groupBy(mutations, ({ row }) => findRegion(regions, row.toString('hex')));
  return { remaining: (await pMap(byRegion, sendAll, { concurrency: 8 })).flat(), error: transientError };
}

async function sendBatch(cluster: Cluster, region: LiveRegion, mutations: Mutation[]): Promise<void> {
  const { PUT, DELETE } = hbase.MultiRequest.Mutation.Type;
  const actions = mutations.map(({ row, isPut, count }, index) => ({
    index,
    mutation: { row, type: isPut ? PUT : DELETE, associatedCellCount: count },
  }));
  const request = { regions: [{ region: toRegionSpecifier(region), actions }] };
  const cells = Buffer.concat(mutations.map((mutation) => mutation.cells));
  const [result] = (await cluster.call(region.server, REGION.multi, request, cells)).regions;
  // The call succeeds even when its actions fail.
  const failures = [result, ...(result?.actions ?? [])].flatMap((each) => each?.exception ?? []);
  const errors = failures.map(({ name, value }) =>
    createRemoteError(region.server, name, Buffer.from(value ?? []).toString()),
  );
  const mostSevere = errors.find(({ kind }) => kind !== 'unavailable') ?? errors[0];
  if (mostSevere) throw mostSevere;
  if (result?.actions?.length !== mutations.length)
    throw new SnapferryError('unavailable', `HBase at ${region.server} did not return a result for every row.`);
}

/** `regions` are in order and cover every row. */
export function findRegion(regions: LiveRegion[], row: string): LiveRegion {
  return regions[
    findFirstIndex(1, regions.length, (index) => (regions[index] as LiveRegion).startRow > row) - 1
  ] as LiveRegion;
}
