import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { CHECK_TIMEOUT_MS, findPreflightProblems } from '../../operations/policy/preflight.ts';
import type { PreflightProblem, ScheduleDefinition } from '../../operations/schedule/types.ts';
import type { RunManager } from '../run-manager.ts';
import { listPollers } from '../task-queues.ts';

const WORKER_TIMEOUT_MS = 3 * CHECK_TIMEOUT_MS;

/** Checks on a worker of each task queue, or on the embedded server in this process. */
export async function checkDefinitions(
  runs: RunManager,
  definitions: ScheduleDefinition[],
  options: { isDryRun: boolean; signal?: AbortSignal },
): Promise<PreflightProblem[]> {
  const checks = [...Map.groupBy(definitions, ({ taskQueue }) => taskQueue)].map(([taskQueue, group]) => {
    const jobs = group.map(({ job }) => job);
    return taskQueue === undefined
      ? findPreflightProblems(jobs, options)
      : checkOnWorker(runs, taskQueue, { jobs, isDryRun: options.isDryRun });
  });
  return (await Promise.all(checks)).flat();
}

async function checkOnWorker(
  runs: RunManager,
  taskQueue: string,
  job: { jobs: ScheduleDefinition['job'][]; isDryRun: boolean },
): Promise<PreflightProblem[]> {
  const listUnchecked = (message: string): PreflightProblem[] =>
    job.jobs.map(({ scheduled: { name } }) => ({ name, subject: `task queue ${taskQueue}`, message }));
  if ((await listPollers(runs.service, taskQueue)).length === 0)
    return listUnchecked('No worker serves it, so nothing was checked.');
  const workflowId = `check-schedules-${randomUUID()}`;
  const run = await runs.start<{ problems: PreflightProblem[] }>(
    { workflowType: 'checkSchedules', workflowId, title: 'Check the schedules', job },
    { taskQueue },
  );
  // Temporal still lists a worker for five minutes after it has stopped.
  const result = await Promise.race([run.result(), sleep(WORKER_TIMEOUT_MS, undefined, { ref: false })]);
  if (result) return result.problems;
  await runs.service.createClient().workflow.getHandle(workflowId).terminate('No worker answered.');
  return listUnchecked(`No worker answered within ${WORKER_TIMEOUT_MS / 1000} s, so nothing was checked.`);
}
