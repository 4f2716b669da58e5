import { CellType } from '../../hbase/hfile/cell-block.ts';
import { iterateCells } from '../../hbase/rpc/key-values.ts';
import type { LiveTable } from '../../hbase/rpc/live-table.ts';
import { takeSafetySnapshot } from '../../hbase/rpc/safety-snapshot.ts';
import type { RepairCounts } from '../../rows/compare/repair.ts';

const BATCH_BYTES = 2 * 2 ** 20;

/** Writes one partition's repairs in batches. A retry compares again, so it writes only what still differs. */
export class RepairWriter {
  readonly counts = { puts: 0, deletes: 0, refused: 0 };
  private readonly table: LiveTable;
  /** Undefined once the snapshot exists. */
  private pendingSnapshot: string | undefined;
  private pending: Uint8Array[] = [];
  private bytes = 0;

  constructor(table: LiveTable, safetySnapshot: string | undefined) {
    this.table = table;
    this.pendingSnapshot = safetySnapshot;
  }

  async add(cells: Uint8Array, { destructiveCount, refusedCount }: RepairCounts): Promise<void> {
    if (destructiveCount > 0 && this.pendingSnapshot !== undefined) {
      await takeSafetySnapshot(this.table, this.pendingSnapshot);
      this.pendingSnapshot = undefined;
    }
    this.counts.refused += refusedCount;
    this.pending.push(cells);
    this.bytes += cells.length;
    if (this.bytes >= BATCH_BYTES) await this.flush();
  }

  async flush(): Promise<void> {
    const cells = Buffer.concat(this.pending.splice(0));
    this.bytes = 0;
    await this.table.mutate(cells);
    for (const { type } of iterateCells(cells)) this.counts[type === CellType.Put ? 'puts' : 'deletes']++;
  }
}
