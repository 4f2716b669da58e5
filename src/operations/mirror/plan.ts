import { SnapferryError } from '../../common/errors.ts';
import { isLiveRoot } from '../../hbase/snapshot/live-root.ts';
import { type AssessedBackup, assessBackups, describeSkippedBackup } from '../../repository/assess-backups.ts';
import { getGroupKey } from '../../repository/backup-groups.ts';
import { type Backup, listBackups } from '../../repository/backups.ts';
import { listLogStates } from '../../repository/wal/log-state.ts';
import { openStore } from '../../store/open.ts';
import type { Store } from '../../store/store.ts';
import { globToRegex } from '../backup/wildcards.ts';
import { retain } from '../prune/retention.ts';
import type { MirrorJob, MirrorPlan } from './types.ts';

/** These two keep a run within Temporal's limits on a payload and on a history. */
const MAX_BACKUPS = 4000;
const MAX_BACKUPS_PER_TABLE = 2000;
const MAX_LISTED = 20;

/** Finds the good backups that the destination lacks, or has damaged. Reads manifests and listings, but no store file. */
export async function planMirror(job: MirrorJob, signal: AbortSignal): Promise<MirrorPlan> {
  const [source, destination] = await Promise.all([
    openBackupRoot(job.source, signal),
    openBackupRoot(job.destination, signal),
  ]);
  if (source.url === destination.url)
    throw new SnapferryError('usage', `Source and destination are both ${source.url}.`);
  const [sourceListing, destinationListing] = await Promise.all([listBackups(source), listBackups(destination)]);
  const [originals, copies] = await Promise.all([
    assessBackups(source, selectBackups(job, source, sourceListing.backups)),
    assessBackups(destination, destinationListing.backups),
  ]);
  const { good = [], skipped = [] } = Object.groupBy(originals.backups.toReversed(), ({ state }) =>
    state === 'good' ? 'good' : 'skipped',
  );
  const skipReasons = [...skipped.map(describeSkippedBackup), ...sourceListing.strays];
  if (good.length === 0)
    throw new SnapferryError(
      skipped.some(({ state }) => state === 'damaged') ? 'damaged' : 'not-found',
      `${source.url} has no good backup to mirror.`,
      skipReasons.slice(0, MAX_LISTED).join('\n'),
    );

  const copiesByName = new Map(copies.backups.map((copy) => [copy.snapshot, copy]));
  const {
    present = [],
    missing = [],
    conflicting = [],
  } = Object.groupBy(good, (backup) => classifyCopy(backup, copiesByName.get(backup.snapshot)));
  const logStates = await listLogStates(source);
  const needed = omitExpired(job, missing, copies.backups);
  const backups = [...Map.groupBy(needed.slice(0, MAX_BACKUPS), ({ table }) => table).values()].flatMap((list) =>
    list.slice(0, MAX_BACKUPS_PER_TABLE),
  );
  return {
    source: source.url,
    destination: destination.url,
    backups: backups.map(({ snapshot, table, record }) => ({ snapshot, table, policy: record?.policy })),
    loggedTables: [...new Set(good.map(({ table }) => table))].filter((table) =>
      logStates.some(({ tables }) => table in tables),
    ),
    backupsPresent: present.length,
    backupsSkipped: skipReasons.length,
    backupsRemaining: needed.length - backups.length,
    conflicts: conflicting.slice(0, MAX_LISTED).map(({ snapshot }) => snapshot),
    warnings: skipReasons.slice(0, MAX_LISTED),
  };
}

async function openBackupRoot(root: MirrorJob['source'], signal: AbortSignal): Promise<Store> {
  const store = await openStore(root, { signal });
  if (!(await isLiveRoot(store))) return store;
  throw new SnapferryError(
    'refused',
    `${store.url} is the root of a cluster, and a mirror copies between backup roots.`,
    'Use "snapferry backup" to copy from a cluster, and "snapferry restore" to copy to one.',
  );
}

function selectBackups({ tables = ['*'], policy }: MirrorJob, { url }: Store, backups: Backup[]): Backup[] {
  const candidates = backups.filter(({ record }) => policy === undefined || record?.policy === policy);
  const selected = new Set<Backup>();
  for (const glob of tables) {
    const pattern = new RegExp(`^${globToRegex(glob)}$`);
    const matches = candidates.filter(({ table }) => pattern.test(table));
    if (matches.length === 0)
      throw new SnapferryError(
        'not-found',
        `${url} has no backup${glob === '*' ? '' : ` of ${glob}`}${policy === undefined ? '' : ` by policy ${policy}`}.`,
        '"snapferry list" shows the snapshots of a root.',
      );
    for (const backup of matches) selected.add(backup);
  }
  return candidates.filter((backup) => selected.has(backup));
}

/** An archived copy is present: copying it again would undo the bucket's lifecycle rule on every run. */
function classifyCopy(original: Backup, copy: AssessedBackup | undefined): 'present' | 'missing' | 'conflicting' {
  if (!copy) return 'missing';
  if (copy.creationTime !== original.creationTime || copy.table !== original.table) return 'conflicting';
  if (copy.record && copy.record.identity !== original.record?.identity) return 'conflicting';
  return copy.state === 'damaged' || copy.state === 'unchecked' ? 'missing' : 'present';
}

/** Without this, a destination that keeps less than the source would copy and prune the same backups on every run. */
function omitExpired(
  { keep, policy }: MirrorJob,
  missing: AssessedBackup[],
  copies: AssessedBackup[],
): AssessedBackup[] {
  if (!keep) return missing;
  const items = [...missing, ...copies.filter(({ state }) => state === 'good')].map((backup) => ({
    name: backup.snapshot,
    group: getGroupKey(backup),
    time: backup.creationTime,
    good: true,
    policy: backup.record?.policy,
  }));
  const expired = new Set(retain(items, keep, policy).remove.map(({ name }) => name));
  return missing.filter(({ snapshot }) => !expired.has(snapshot));
}
