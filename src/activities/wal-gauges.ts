import { Runtime } from '@temporalio/worker';
import type { ArchiverStatus } from '../operations/wal-archive/archiver.ts';
import type { ArchiverJob } from '../operations/wal-archive/types.ts';
import { formatRootUrl } from '../store/root.ts';

const HELP = {
  snapferry_wal_archiving: '1 while this process archives the table, and 0 once it has been stopped',
  snapferry_wal_lag_seconds: "How far the table's log trails the present",
  snapferry_wal_last_gap_timestamp_seconds: "When the last gap in the table's log ended",
  snapferry_wal_retained_bytes: "The archived WALs that the archiver's peer keeps on the cluster",
  snapferry_wal_retained_ratio: 'The retained bytes, as a share of the size at which the archiver discards them',
};

/** An archiver's metrics. docs/continuous-backup.md lists them. */
export class WalGauges {
  readonly #labels: Record<string, string>;
  /** The SDK cannot remove a series, so these set each to NaN, which matches no comparison in PromQL. */
  readonly #resets = new Map<string, () => void>();

  constructor(job: ArchiverJob, destination: string) {
    this.#labels = { source_cluster: formatRootUrl(job.clusterRoot), destination };
  }

  update({ tables = {}, retainedBytes, maxRetainedBytes }: ArchiverStatus): void {
    this.#set('snapferry_wal_retained_bytes', retainedBytes);
    this.#set('snapferry_wal_retained_ratio', retainedBytes / maxRetainedBytes);
    for (const [table, { isArchiving, completeThrough, gaps }] of Object.entries(tables)) {
      const lastGap = gaps.findLast(({ cause }) => cause !== 'not-archived');
      this.#set('snapferry_wal_archiving', Number(isArchiving), table);
      this.#set('snapferry_wal_lag_seconds', isArchiving ? (Date.now() - completeThrough) / 1000 : NaN, table);
      this.#set('snapferry_wal_last_gap_timestamp_seconds', isArchiving && lastGap ? lastGap.to / 1000 : NaN, table);
    }
  }

  [Symbol.dispose](): void {
    for (const reset of this.#resets.values()) reset();
  }

  #set(metric: keyof typeof HELP, value: number, table?: string): void {
    const gauge = Runtime.instance().metricMeter.createGauge(metric, 'float', undefined, HELP[metric]);
    const labels = table === undefined ? this.#labels : { ...this.#labels, table };
    gauge.set(value, labels);
    const isStopped = metric === 'snapferry_wal_archiving' && value === 0;
    this.#resets.set(`${metric} ${table}`, () => isStopped || gauge.set(NaN, labels));
  }
}
