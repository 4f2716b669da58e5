import * as z from 'zod/mini';
import { type AssessedBackup, assessBackups } from '../../repository/assess-backups.ts';
import { filterByCluster, getClusterKey, getGroupKey } from '../../repository/backup-groups.ts';
import type { BackupHealth } from '../../repository/backup-health.ts';
import { type Backup, listBackups } from '../../repository/backups.ts';
import type { SourceCluster } from '../../repository/record.ts';
import { getThroughput } from '../../repository/record-page.ts';
import { listLogStates } from '../../repository/wal/log-state.ts';
import type { Store } from '../../store/store.ts';
import type { DrillReport } from '../drill/report.ts';
import { readDrillReports } from '../drill/report-files.ts';
import { listTableStatuses } from '../wal-archive/status.ts';
import type { WalTableStatus } from '../wal-archive/types.ts';

export interface BackupSummary {
  snapshot: string;
  /** The snapshot's creation time, which determines the age of its data. */
  takenAt: string;
  state: BackupHealth['state'];
  fault?: string;
  bytes: number;
  bytesCopied?: number;
  bytesPerSecond?: number;
}

export type DrillSummary = Pick<
  DrillReport,
  'snapshot' | 'passed' | 'finishedAt' | 'cluster' | 'restoreSeconds' | 'page'
>;

/** The backups of one table from one cluster. */
export interface TableOverview {
  table: string;
  /** Absent if no record names it. */
  sourceCluster?: SourceCluster;
  /** Both oldest first. */
  backups: BackupSummary[];
  drills: DrillSummary[];
  lastGood?: BackupSummary & { ageSeconds: number };
  lastDrill?: DrillSummary;
  /** The times that a continuous backup can restore. Absent without one. */
  windows?: WalTableStatus['windows'];
  /** Counts each shared file once. */
  bytesStored: number;
  /** The additional bytes that the backups would need without shared files. */
  bytesShared: number;
  /** The throughput of the latest backup that copied data. */
  bytesPerSecond?: number;
  /** True if the table has no good backup within `maxAgeSeconds`. */
  overdue: boolean;
}

export interface Overview {
  root: string;
  at: string;
  maxAgeSeconds?: number;
  /** False if a table is overdue, or if there is a `maxAgeSeconds` and no table. */
  ok: boolean;
  bytesStored: number;
  bytesShared: number;
  tables: TableOverview[];
  warnings: string[];
}

export const overviewShape = {
  /** Defaults to all tables that have snapshots in the root. */
  tables: z.optional(z.array(z.string())),
  /** The id or the root of a cluster. Defaults to all clusters. */
  sourceCluster: z.optional(z.string()),
  /** A table is overdue if its newest good backup is older. */
  maxAgeSeconds: z.optional(z.number().check(z.gte(0))),
};
export type OverviewOptions = z.infer<z.ZodMiniObject<typeof overviewShape>>;

/** Reads records, manifests, receipts and listings, but no store file. */
export async function buildOverview(store: Store, options: OverviewOptions): Promise<Overview> {
  const { tables: requestedTables, sourceCluster, maxAgeSeconds } = options;
  const [{ backups: allBackups, strays }, drills] = await Promise.all([listBackups(store), readDrillReports(store)]);
  const selected = filterByCluster(addImpliedClusters(allBackups), sourceCluster).filter(
    ({ table }) => requestedTables?.includes(table) ?? true,
  );
  const { backups, usage } = await assessBackups(store, selected);
  const groups = Map.groupBy(backups, getGroupKey);
  for (const table of requestedTables ?? [])
    if (!backups.some((backup) => backup.table === table)) groups.set(table, []);
  const recordedByTable = Map.groupBy(
    allBackups.filter(({ record }) => record),
    ({ table }) => table,
  );

  const logs = await listTableStatuses(
    store,
    await listLogStates(store),
    backups.filter(({ state }) => state === 'good'),
  );

  const now = Date.now();
  const tables = [...groups.keys()].sort().map((key): TableOverview => {
    const group = groups.get(key) ?? [];
    const { table = key, sourceCluster } = group.at(-1) ?? {};
    const summaries = group.map(summarizeBackup);
    const isShared = recordedByTable.get(table)?.some((backup) => getGroupKey(backup) !== key) ?? false;
    const good = summaries.findLast(({ state }) => state === 'good');
    const lastGood = good && { ...good, ageSeconds: Math.max(0, now - Date.parse(good.takenAt)) / 1000 };
    const tableDrills = drills
      .filter((drill) => drill.table === table && (!isShared || isDrillOfGroup(drill, group)))
      .map(summarizeDrill);
    const bytesStored = usage.storedByGroup.get(key) ?? 0;
    return {
      table,
      sourceCluster,
      backups: summaries,
      drills: tableDrills,
      lastGood,
      lastDrill: tableDrills.at(-1),
      windows: logs.find((log) => log.table === table && log.clusterId === sourceCluster?.id)?.windows,
      bytesStored,
      bytesShared: sumBytes(summaries) - bytesStored,
      bytesPerSecond: summaries.findLast(({ bytesPerSecond }) => bytesPerSecond)?.bytesPerSecond,
      // Snapshots that belong to none of the table's clusters have no schedule to miss.
      overdue:
        !(isShared && group.length > 0 && !sourceCluster) &&
        (lastGood?.ageSeconds ?? Infinity) > (maxAgeSeconds ?? Infinity),
    };
  });
  return {
    root: store.url,
    at: new Date(now).toISOString(),
    maxAgeSeconds,
    ok: maxAgeSeconds === undefined || (tables.length > 0 && !tables.some(({ overdue }) => overdue)),
    bytesStored: usage.stored,
    bytesShared: sumBytes(usage.snapshots) - usage.stored,
    tables,
    warnings: [
      ...strays,
      ...backups.flatMap(({ snapshot, state, fault }) =>
        state === 'future-dated' ? `${snapshot} does not count as a good backup. ${fault}` : [],
      ),
    ],
  };
}

/** A snapshot without a record is shown with its table's backups, if those are all from one cluster. */
function addImpliedClusters(backups: Backup[]): Backup[] {
  const clustersByTable = new Map<string, Map<string, SourceCluster>>();
  for (const { table, sourceCluster } of backups)
    if (sourceCluster)
      clustersByTable.set(
        table,
        (clustersByTable.get(table) ?? new Map()).set(getClusterKey(sourceCluster), sourceCluster),
      );
  return backups.map((backup) => {
    const [only, other] = clustersByTable.get(backup.table)?.values() ?? [];
    return backup.sourceCluster || other ? backup : { ...backup, sourceCluster: only };
  });
}

function isDrillOfGroup({ snapshot, sourceCluster }: DrillReport, group: Backup[]): boolean {
  const key = sourceCluster && getClusterKey(sourceCluster);
  return group.some(
    (backup) => backup.snapshot === snapshot || (backup.sourceCluster && getClusterKey(backup.sourceCluster) === key),
  );
}

function summarizeBackup({ snapshot, creationTime, record, state, fault, bytes }: AssessedBackup): BackupSummary {
  return {
    snapshot,
    takenAt: new Date(creationTime).toISOString(),
    state,
    fault,
    bytes,
    bytesCopied: record?.bytesCopied,
    bytesPerSecond: record && getThroughput(record),
  };
}

function summarizeDrill({ snapshot, passed, finishedAt, cluster, restoreSeconds, page }: DrillReport): DrillSummary {
  return { snapshot, passed, finishedAt, cluster, restoreSeconds, page };
}

function sumBytes(items: { bytes: number }[]): number {
  return items.reduce((sum, { bytes }) => sum + bytes, 0);
}
