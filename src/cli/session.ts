import type { ConnectOptions, Run, RunStatus, Snapferry } from '../client/index.ts';
import { InterruptedError, runInterruptible, waitForSignal } from './exit.ts';
import { print, printJson, printNotice } from './output/print.ts';
import { ProgressDisplay } from './output/progress.ts';
import { printResult } from './output/results.ts';

/** Connects for the duration of `work`. Every process that it starts is stopped afterwards, except on SIGKILL. */
export async function withSnapferry<T>(
  work: (ferry: Snapferry) => Promise<T>,
  options: ConnectOptions = {},
): Promise<T> {
  void waitForSignal();
  const { Snapferry } = await import('../client/snapferry.ts');
  await using ferry = await Snapferry.connect({ onNotice: printNotice, ...options });
  return await work(ferry);
}

/** Callers build the request first, so that a usage error is reported before a server starts. */
export function startRun(
  flags: { json?: boolean; detach?: boolean },
  start: (ferry: Snapferry) => Promise<Run>,
): Promise<void> {
  return withSnapferry(async (ferry) => followOrDetach(ferry, await start(ferry), flags), { willWork: !flags.detach });
}

/** Shows a run's progress until it ends, then its result. */
export async function followRun(run: Run, json: boolean | undefined, interruptHint: string): Promise<void> {
  const display = new ProgressDisplay();
  let isShowing = true;
  let lastStatus: RunStatus | undefined;
  const watchRun = async (): Promise<unknown> => {
    for await (const status of run.watch()) {
      lastStatus = status;
      if (isShowing)
        display.show({ ...status, step: status.state === 'paused' ? `${status.step} (paused)` : status.step });
    }
    return run.result();
  };
  const result = await runInterruptible(watchRun(), `Interrupted. ${interruptHint}`)
    .finally(() => {
      isShowing = false;
      display.stop();
    })
    .catch((error) => {
      const mayChangeTable = !lastStatus || lastStatus.tableState !== undefined;
      if (error instanceof InterruptedError && mayChangeTable) return stopSafely(run, error, lastStatus);
      throw error;
    });
  printResult(result, json);
}

/** Waits until no table is disabled, then reports the table's state. Returns the result if the run ends meanwhile. */
async function stopSafely(
  run: Run,
  interrupted: InterruptedError,
  lastStatus: RunStatus | undefined,
): Promise<unknown> {
  let status = lastStatus;
  let hasAnnounced = false;
  const describeExit = (): string => [interrupted.message, status?.tableState].filter(Boolean).join('\n');
  // A second signal exits the process at once.
  const printExit = (): void => printNotice(describeExit());
  process.once('exit', printExit);
  try {
    await run.stopWork((latest) => {
      status = latest;
      if (!latest.isTableOffline || hasAnnounced) return;
      hasAnnounced = true;
      printNotice('The table is offline. The current step finishes first, unless you interrupt again.');
    });
  } catch {
    // Temporal is unreachable, so print the last known state.
  } finally {
    process.off('exit', printExit);
  }
  if (status?.closedAt !== undefined) return run.result();
  throw new InterruptedError(describeExit());
}

/** Follows a run until it ends, or with `--detach` ensures that another process works on it. */
export async function followOrDetach(
  ferry: Snapferry,
  run: Run,
  { json, detach }: { json?: boolean; detach?: boolean },
): Promise<void> {
  const { workflowId } = run;
  if (!detach) {
    printNotice(
      `${run.resumed ? 'Resuming' : 'Started'} run ${workflowId}${run.uiUrl ? `\nHistory: ${run.uiUrl}` : ''}`,
    );
    const resumeHint = ferry.embedded
      ? 'Run the same command to resume'
      : `The run continues. Follow it with: snapferry watch ${workflowId}`;
    return followRun(run, json, `${resumeHint}, or cancel it with: snapferry cancel ${workflowId}`);
  }
  if (ferry.embedded && !(await run.hasWorker()))
    await (await import('../client/background-worker.ts')).startBackgroundWorker(run);
  if (json) printJson({ workflowId, detached: true });
  else print(`Run ${workflowId} continues in the background. Follow it with: snapferry watch ${workflowId}`);
}
