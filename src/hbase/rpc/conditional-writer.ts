import { hbase } from '../../generated/hbase.js';
import { encodeCell, type KeyValue } from './key-values.ts';
import type { LiveTable } from './live-table.ts';
import { REGION } from './methods.ts';
import { findRegion } from './mutations.ts';
import { retryThrottled } from './quota.ts';
import { type LiveRegion, listRegions } from './regions.ts';
import { toRegionSpecifier } from './scanner.ts';

/** A BinaryComparator without a value, which is how HBase's client expresses `ifNotExists`. */
const NO_VALUE = { name: 'org.apache.hadoop.hbase.filter.BinaryComparator', value: Uint8Array.of(0x0a, 0) };

/** Writes with checkAndMutate. It sends one request per column, since Multi ignores such conditions before HBase 2.4. */
export class ConditionalWriter {
  readonly #table: LiveTable;
  #regions: Promise<LiveRegion[]> | undefined;

  constructor(table: LiveTable) {
    this.#table = table;
  }

  /** Puts the versions of one column unless it shows a value, atomically. A repeated request changes nothing. */
  putIfAbsent(versions: KeyValue[]): Promise<void> {
    const { cluster, name } = this.#table;
    const { row, family, qualifier } = versions[0] as KeyValue;
    const cells = Buffer.concat(versions.map(encodeCell));
    const mutation = { row, type: hbase.MultiRequest.Mutation.Type.PUT, associatedCellCount: versions.length };
    const { EQUAL } = hbase.MutateRequest.Condition.Operator;
    const condition = { row, family, qualifier, operator: EQUAL, comparator: NO_VALUE };
    return this.#table.runWithRetries(async () => {
      this.#regions ??= listRegions(cluster, name);
      const regions = this.#regions;
      try {
        const region = findRegion(await regions, row.toString('hex'));
        const request = { region: toRegionSpecifier(region), mutation, condition };
        await retryThrottled(cluster, () => cluster.call(region.server, REGION.mutate, request, cells));
      } catch (error) {
        if (this.#regions === regions) this.#regions = undefined;
        throw error;
      }
    });
  }
}
