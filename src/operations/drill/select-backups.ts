import { ignoreErrorKinds, SnapferryError } from '../../common/errors.ts';
import { openSnapshot } from '../../hbase/snapshot/snapshot.ts';
import {
  type AssessedBackup,
  assessBackups,
  describeSkippedBackup,
  findNewestGood,
} from '../../repository/assess-backups.ts';
import { createTableLabeler, filterByCluster, getClusterKey, getGroupKey } from '../../repository/backup-groups.ts';
import { type Backup, listBackups, readMatchingRecord } from '../../repository/backups.ts';
import type { BackupRecord } from '../../repository/record.ts';
import { computeSnapshotIdentity } from '../../repository/snapshot-directory.ts';
import { listLogStates } from '../../repository/wal/log-state.ts';
import { selectRecoveryPoint } from '../../repository/wal/recovery-point.ts';
import { hashToFraction } from '../../rows/scan/sample.ts';
import type { Store } from '../../store/store.ts';
import type { BackupEvidence } from './report.ts';
import { selectLogProof } from './select-log.ts';
import type { DrillJob, SelectedBackup } from './types.ts';

interface SelectedBackups {
  selected: SelectedBackup[];
  /** The labels of the tables in `unavailable`. */
  tablesWithoutBackup: string[];
  unavailable: { table: string; cluster: string }[];
  warnings: string[];
}

/** `newest` is the newest good backup, if that may not be the selected one. */
interface Selection {
  good?: Backup;
  skipped: AssessedBackup[];
  newest?: Backup;
}

/** Each table's report is included in the run's result. */
const MAX_TABLES = 200;

/** Random selection is deterministic for a `seed`, so that a retry pins the same backups. */
export async function selectBackups(store: Store, job: DrillJob, seed: string): Promise<SelectedBackups> {
  const root = store.url;
  if (job.snapshot !== undefined) {
    const snapshot = await openSnapshot(store, job.snapshot);
    const { table, creationTime } = snapshot.description;
    const record = await readMatchingRecord(store, job.snapshot, creationTime);
    const evidence = record
      ? getEvidence(record)
      : // The drill itself reports a manifest that cannot be read.
        { manifestHash: await ignoreErrorKinds(computeSnapshotIdentity(snapshot), 'damaged') };
    const backup = { snapshot: job.snapshot, table, creationTime, root, recoveryPointTime: creationTime, ...evidence };
    const point = job.at === undefined ? undefined : await selectRecoveryPoint(store, job.snapshot, job.at);
    return { selected: [{ ...backup, log: point?.log }], tablesWithoutBackup: [], unavailable: [], warnings: [] };
  }

  const recorded = filterByCluster(
    (await listBackups(store)).backups.filter(({ record }) => record),
    job.sourceCluster,
  );
  const tables = [...new Set(job.tables ?? recorded.map(({ table }) => table))].sort();
  const backupsByTable = Map.groupBy(recorded, ({ table }) => table);
  const groups = tables.flatMap((table) => {
    const backups = backupsByTable.get(table);
    return backups
      ? [...Map.groupBy(backups, getGroupKey).values()].map((group) => ({ table, group }))
      : [{ table, group: [] }];
  });
  if (tables.length === 0) {
    throw new SnapferryError(
      'not-found',
      `There is no backup with a record in ${root}.`,
      'Check the root. A snapshot that another tool exported can be drilled by its name: ROOT#NAME.',
    );
  }
  if (groups.length > MAX_TABLES) {
    throw new SnapferryError(
      'refused',
      `${groups.length} tables are selected, but the limit per drill is ${MAX_TABLES}.`,
      'Split them across several drills.',
    );
  }
  const selected: SelectedBackup[] = [];
  const tablesWithoutBackup: string[] = [];
  const unavailable: SelectedBackups['unavailable'] = [];
  const warnings: string[] = [];
  const getLabel = createTableLabeler(recorded);
  const logStates = await listLogStates(store);
  for (const { table, group } of groups) {
    const cluster = group[0]?.sourceCluster;
    const point =
      job.at === undefined
        ? undefined
        : await selectRecoveryPoint(store, { table, sourceCluster: cluster && getClusterKey(cluster) }, job.at);
    const {
      good,
      skipped,
      newest = good,
    }: Selection = await (point
      ? { good: group.find(({ snapshot }) => snapshot === point.name), skipped: [] }
      : job.pick === 'random'
        ? findRandomGood(store, group, seed + table)
        : findNewestGood(store, group));
    warnings.push(...skipped.slice(0, 1).map(describeSkippedBackup));
    if (good)
      selected.push({
        snapshot: good.snapshot,
        table,
        creationTime: good.creationTime,
        root,
        sourceCluster: good.sourceCluster,
        recoveryPointTime: point?.log.until ?? newest?.creationTime,
        log: point?.log,
        logProof: await selectLogProof(store, logStates, group, good),
        ...(good.record && getEvidence(good.record)),
      });
    else {
      tablesWithoutBackup.push(getLabel(group[0] ?? { table }));
      unavailable.push({ table, cluster: group.at(-1)?.sourceCluster?.root ?? '' });
    }
  }
  return { selected, tablesWithoutBackup, unavailable, warnings };
}

function getEvidence({ identity, comparison, finishedAt }: BackupRecord): BackupEvidence {
  return { manifestHash: identity, backupComparison: { ...comparison, at: finishedAt } };
}

async function findRandomGood(store: Store, backups: Backup[], seed: string): Promise<Selection> {
  const good = (await assessBackups(store, backups)).backups.filter(({ state }) => state === 'good');
  return { good: good[Math.floor(hashToFraction(seed) * good.length)], skipped: [], newest: good.at(-1) };
}
