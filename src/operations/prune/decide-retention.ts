// Decides which of a root's backups are kept.
import pMap from 'p-map';
import { SnapferryError } from '../../common/errors.ts';
import { SNAPSHOT_INFO } from '../../hbase/snapshot/layout.ts';
import { locateFile } from '../../hbase/snapshot/locate.ts';
import type { Locks } from '../../store/store.ts';
import { type Backup, getBusyNames } from './inventory.ts';
import { FUTURE_DATED_REASON, type Retained, retain } from './retention.ts';
import type { PruneJob } from './types.ts';
import type { WorkingFiles } from './working-files.ts';

const LOCK_CONCURRENCY = 16;

export interface RetentionDecision extends Retained<Backup> {
  /** The newest readable backups of the groups that lose any. They must be verified before anything is removed. */
  successors: Backup[];
}

/** Applies the job's rules. Backups that are foreign, in use or locked are kept. */
export async function decideRetention(
  job: PruneJob,
  backups: Backup[],
  working: WorkingFiles,
  locks: Locks | undefined,
): Promise<RetentionDecision> {
  const { keep, remove: expired } = await applyRules(
    job,
    backups.filter(({ record }) => record),
  );
  const readable = keep
    .map(({ item }) => item)
    .filter(({ good, health, policy }) => policy === job.policy && (good || health.state === 'future-dated'))
    .toReversed();
  const newestReadable = new Map(readable.map((backup) => [backup.group, backup]));
  const newestGood = new Map(readable.filter(({ good }) => good).map((backup) => [backup.group, backup]));
  const findSuccessor = ({ group, time }: Backup): Backup | undefined =>
    [newestGood.get(group), newestReadable.get(group)].find((candidate) => candidate && candidate.time >= time);

  const busy = getBusyNames(working);
  async function findReasonToKeep(backup: Backup): Promise<string | undefined> {
    const { name, record, snapshot } = backup;
    if (busy.has(name)) return 'being exported';
    if (!record) return 'not recorded by snapferry';
    if (working.beingRead.has(name)) return 'being read';
    if (!findSuccessor(backup)) return 'no newer readable one';
    return locks?.describe(`${snapshot.directory}/${SNAPSHOT_INFO}`);
  }
  const candidates = [...expired, ...backups.filter(({ record }) => !record)];
  const reasons = await pMap(candidates, findReasonToKeep, { concurrency: LOCK_CONCURRENCY });
  const remove: Backup[] = [];
  for (const [index, item] of candidates.entries()) {
    const reason = reasons[index];
    if (reason) keep.push({ item, reasons: [reason] });
    else remove.push(item);
  }
  const successors = [...new Set(remove.flatMap((backup) => findSuccessor(backup) ?? []))];
  return { keep: keep.sort((a, b) => b.item.time - a.item.time), remove, successors };
}

/** A recoverable backup displaces no good one, and stays for as long as the rules would keep it if it were good. */
async function applyRules({ keep: rules, policy }: PruneJob, backups: Backup[]): Promise<Retained<Backup>> {
  const isRecoverable = ({ health }: Backup): boolean => health.isRecoverable === true;
  const strict = retain(
    backups.filter((backup) => !isRecoverable(backup)),
    rules,
    policy,
  );
  const assumedGood = backups.map((backup) => ({ ...backup, good: backup.good || isRecoverable(backup), backup }));
  const lenient = retain(assumedGood, rules, policy);

  const shrinkingGroups = new Set(lenient.remove.map(({ group }) => group));
  for (const { item } of lenient.keep)
    if (item.good && item.policy === policy && shrinkingGroups.delete(item.group)) await checkComplete(item);

  const keptRecoverable = lenient.keep
    .filter(({ item }) => isRecoverable(item))
    .map(({ item: { backup, health }, reasons }) => ({
      item: backup,
      reasons: [health.state === 'future-dated' ? FUTURE_DATED_REASON : health.state, ...reasons],
    }));
  return {
    keep: [...strict.keep, ...keptRecoverable].sort((a, b) => b.item.time - a.item.time),
    remove: [...strict.remove, ...lenient.remove.filter(isRecoverable).map(({ backup }) => backup)].sort(
      (a, b) => b.time - a.time,
    ),
  };
}

/** A file that is missing from the newest backup means that something else deletes in the root. */
async function checkComplete({ name, snapshot: { store }, usage: { fileError } }: Backup): Promise<void> {
  if (fileError?.kind !== 'missing') return;
  const { path, expectedSize } = fileError;
  const file = await locateFile(store, path);
  if (file && file.size === (expectedSize ?? file.size))
    throw new SnapferryError('unavailable', `The listing of ${store.url} disagrees with the status of ${path}.`);
  throw new SnapferryError(
    'damaged',
    `${name} in ${store.url} is the newest backup of its table that passed its checks, but ${path} is ${file ? 'of the wrong length' : 'missing'}.`,
    'Export it again to repair it, or run "snapferry verify" on it to record the damage.',
  );
}
