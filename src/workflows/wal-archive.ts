import {
  CancellationScope,
  condition,
  isCancellation,
  makeContinueAsNewFunc,
  setHandler,
  sleep,
  workflowInfo,
} from '@temporalio/workflow';
import { DEFAULT_COPY_OPTIONS } from '../operations/backup/types.ts';
import type { ArchiverJob } from '../operations/wal-archive/types.ts';
import { archiverEventSignal } from '../temporal/controls.ts';
import type { FailureDetails } from '../temporal/protocol.ts';
import { backUpTables } from './backup.ts';
import { getActivities } from './runtime/activities.ts';
import { runChild } from './runtime/children.ts';
import { registerCleanup } from './runtime/cleanups.ts';
import { collectFailure, mapConcurrently, mergeFailures, toItemFailure } from './runtime/partial-failures.ts';
import { getRun, runState } from './runtime/run-state.ts';
import { reportProgress } from './runtime/steps.ts';

const MAX_HISTORY_EVENTS = 2000;
const MAX_ALERT_LENGTH = 2000;
/** In case a signal was lost, or a base backup was pruned or damaged. */
const BASE_CHECK_INTERVAL_MS = 3_600_000;
/** Gaps that keep coming must not turn into a snapshot after each. */
const MIN_BASE_INTERVAL_MS = 2000;
const MAX_BASE_INTERVAL_MS = 3_600_000;
const RETRY_DELAY_MS = 30_000;

/** Runs until `wal stop`. Its activity holds no state that the root lacks, and it takes a base backup after each gap. */
export async function archiveLog({ job }: { job: ArchiverJob }): Promise<{ kind: 'wal-archive' }> {
  const cleanups = [
    registerCleanup('Mark the log as stopped', 'markLogStopped', { job }),
    registerCleanup('Remove the peers', 'removeArchiverPeers', { job }),
  ];
  const state = { alerts: [] as string[], hasEvent: true, isFinished: false, isIdle: false };
  setHandler(archiverEventSignal, (event) => {
    if (event?.alert) state.alerts.push(event.alert);
    state.hasEvent = true;
  });
  const isHistoryFull = (): boolean => workflowInfo().historyLength > (runState.historyEvents ?? MAX_HISTORY_EVENTS);

  async function tail(): Promise<void> {
    while (!state.isFinished && !(isHistoryFull() && state.isIdle)) {
      const isPaused = runState.controls.paused === true;
      const mustRestart = (): boolean =>
        isPaused !== (runState.controls.paused === true) || (isHistoryFull() && state.isIdle);
      state.isFinished = await archiveUntil(job, isPaused, mustRestart, state.alerts);
    }
  }

  async function takeBases(): Promise<never> {
    for (let intervalMs = MIN_BASE_INTERVAL_MS; ;) {
      state.isIdle = true;
      if (!(await condition(() => state.hasEvent, BASE_CHECK_INTERVAL_MS))) intervalMs = MIN_BASE_INTERVAL_MS;
      Object.assign(state, { isIdle: false, hasEvent: false });
      const failures: FailureDetails[] = [];
      if ((await collectFailure(failures, 'Base backup', takeMissingBases(job, failures))) === 0) continue;
      if (failures.length > 0) state.alerts.push(mergeFailures(failures).message);
      await sleep(intervalMs);
      intervalMs = Math.min(2 * intervalMs, MAX_BASE_INTERVAL_MS);
      state.hasEvent = true;
    }
  }

  async function sendAlerts(): Promise<never> {
    for (;;) {
      await condition(() => state.alerts.length > 0);
      const alerts = [...state.alerts];
      await sendAlert(job, alerts.join('\n').slice(0, MAX_ALERT_LENGTH));
      state.alerts.splice(0, alerts.length);
    }
  }

  reportProgress({ step: 'Archive' });
  const background = new CancellationScope();
  const tasks = [takeBases, sendAlerts].map((task) => background.run(task).catch(() => {}));
  try {
    await tail();
    await condition(() => state.alerts.length === 0 && state.isIdle);
  } catch (error) {
    if (isCancellation(error))
      for (const cleanUp of cleanups.toReversed()) await CancellationScope.nonCancellable(cleanUp);
    throw error;
  } finally {
    background.cancel();
    await CancellationScope.nonCancellable(() => Promise.all(tasks));
  }
  if (state.isFinished) return { kind: 'wal-archive' };
  const { run, controls, historyEvents } = runState;
  return makeContinueAsNewFunc()({ job, run, controls, historyEvents });
}

/** Returns whether no table is left. */
async function archiveUntil(
  job: ArchiverJob,
  isPaused: boolean,
  mustRestart: () => boolean,
  alerts: string[],
): Promise<boolean> {
  const scope = new CancellationScope();
  scope
    .run(() => condition(mustRestart))
    .then(
      () => scope.cancel(),
      () => {},
    );
  try {
    await scope.run(() =>
      getActivities({ summary: isPaused ? 'Guard the retention limit' : 'Archive' }).archiveLog({ job, isPaused }),
    );
    return true;
  } catch (error) {
    if (isCancellation(error) && !runState.isCancelled) return false;
    // An archiver that ended would leave its peer to fill the cluster.
    alerts.push(`The archiver failed, and starts again. ${toItemFailure(error).message}`);
    await sleep(RETRY_DELAY_MS);
    return false;
  } finally {
    scope.cancel();
  }
}

/** Returns the number of tables that needed one. `wal start` and policies take a table's first base backup. */
async function takeMissingBases(job: ArchiverJob, failures: FailureDetails[]): Promise<number> {
  const found = await getActivities({ summary: 'Find the tables that need a base backup' }).findTablesWithoutBase({
    job,
  });
  const subscriptions = found.filter(({ isAfterGap }) => isAfterGap);
  await mapConcurrently(subscriptions, ({ table, copying }) => {
    const { cluster, destination } = job;
    const backupJob = { cluster, tables: [table], destination, copying: { ...DEFAULT_COPY_OPTIONS, ...copying } };
    const title = `Take a base backup of ${table}`;
    return collectFailure(failures, table, runChild(backUpTables, `${Date.now()}-${table}`, title, backupJob));
  });
  return subscriptions.length;
}

/** The worker has logged it too, so a webhook that fails loses nothing. */
async function sendAlert({ scheduled }: ArchiverJob, message: string): Promise<void> {
  if (!scheduled?.webhook) return;
  const { kind, name, webhook } = scheduled;
  const { workflowId, id: runId } = getRun();
  const alert = { kind, name, workflowId, runId, at: new Date().toISOString(), message };
  await getActivities({ summary: 'Send an alert' }).sendAlert({ webhook, alert }).catch(toItemFailure);
}
