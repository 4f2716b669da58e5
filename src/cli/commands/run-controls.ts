import type { Command } from 'commander';
import type { RateLimit, Run } from '../../client/index.ts';
import { formatRateLimit, parseRateLimit } from '../../config/rate-limit.ts';
import { runInterruptible } from '../exit.ts';
import { JSON_FLAG } from '../flags/root.ts';
import { RATE_LIMIT_HELP } from '../flags/run.ts';
import { print, printJson } from '../output/print.ts';
import { ProgressDisplay } from '../output/progress.ts';
import { followOrDetach, withSnapferry } from '../session.ts';

interface ControlFlags {
  json?: boolean;
  detach?: boolean;
}

/** `throttle`, `pause`, `resume` and `cancel`. */
export function addRunControls(program: Command): void {
  const addCommand = (name: string, description: string, example = ''): Command =>
    program
      .command(name)
      .argument('<run>', 'the run id')
      .description(description)
      .option(...JSON_FLAG)
      .addHelpText('after', `\nExample:\n  snapferry ${name} export-nightly-3f2a9c01b7de${example}`);

  addCommand('throttle', "change a run's rate limit", ' 200MiB')
    .argument('<rate>', `total bytes per second, ${RATE_LIMIT_HELP}`, (text) => ({ rateLimit: parseRateLimit(text) }))
    .action((id: string, { rateLimit }: { rateLimit?: RateLimit }, flags: ControlFlags) =>
      updateRun(
        id,
        flags,
        (run) => run.throttle(rateLimit ?? null),
        { cap: rateLimit ?? null },
        `now has ${rateLimit ? 'a rate limit of ' : ''}${formatRateLimit(rateLimit)}`,
      ),
    );

  addCommand('pause', 'pause a run, keeping its progress').action((id: string, flags: ControlFlags) =>
    updateRun(id, flags, (run) => run.pause(), { state: 'paused' }, 'is paused'),
  );

  addCommand('resume', 'resume a paused or interrupted run')
    .option('--detach', 'start a background worker if the run has none')
    .action((id: string, flags: ControlFlags) =>
      withSnapferry(async (ferry) => {
        const run = await ferry.run(id);
        await run.resume();
        if (!ferry.embedded || (await run.hasWorker()))
          return printRunState(id, flags, { state: 'running' }, 'is running');
        if (!flags.detach) await run.work();
        await followOrDetach(ferry, run, flags);
      }),
    );

  addCommand('cancel', 'cancel a run and remove its incomplete files').action((id: string, flags: ControlFlags) =>
    withSnapferry(async (ferry) => {
      const run = await ferry.run(id);
      const display = new ProgressDisplay();
      const cancellation = run.cancel(({ notes }) => display.show({ step: 'Cancelling', notes }));
      await runInterruptible(cancellation, `Interrupted. See: snapferry status ${id}`).finally(() => display.stop());
      const { state, tableState } = await run.status();
      // A run can complete before the request reaches it.
      const hasCompleted = state === 'completed' && tableState !== undefined;
      const message = hasCompleted ? 'completed before it could be cancelled' : 'is cancelled and cleaned up';
      printRunState(id, flags, { state: hasCompleted ? state : 'cancelled', tableState }, message);
      if (tableState && !flags.json) print(tableState);
    }),
  );
}

function updateRun(
  id: string,
  flags: ControlFlags,
  update: (run: Run) => Promise<void>,
  jsonFields: object,
  message: string,
): Promise<void> {
  return withSnapferry(async (ferry) => {
    await runInterruptible(update(await ferry.run(id)), `Interrupted. See: snapferry status ${id}`);
    printRunState(id, flags, jsonFields, message);
  });
}

function printRunState(workflowId: string, { json }: ControlFlags, jsonFields: object, message: string): void {
  if (json) printJson({ workflowId, ...jsonFields });
  else print(`Run ${workflowId} ${message}.`);
}
