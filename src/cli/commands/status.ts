import type { Command } from 'commander';
import type { RunStatus } from '../../client/index.ts';
import { SnapferryError } from '../../common/errors.ts';
import { formatRateLimit } from '../../config/rate-limit.ts';
import { JSON_FLAG } from '../flags/root.ts';
import { parseCount } from '../flags/values.ts';
import { formatColumns, print, printJson } from '../output/print.ts';
import { formatProgress } from '../output/progress.ts';
import { withSnapferry } from '../session.ts';

export function addStatus(program: Command): void {
  program
    .command('status')
    .argument('[run]', 'the run id')
    .description('list the latest runs, or show one')
    .option('--limit <count>', 'maximum number of runs to list', parseCount, 20)
    .option(...JSON_FLAG)
    .addHelpText('after', '\nExample:\n  snapferry status')
    .action((id: string | undefined, { json, limit }: { json?: boolean; limit: number }) =>
      withSnapferry(async (ferry) => {
        if (id === undefined) {
          const runs = await ferry.runs(limit);
          const rows = runs.map((run) => [
            run.workflowId,
            run.state,
            run.startedAt,
            run.closedAt ? (run.verdict?.split('\n')[0] ?? '') : formatStep(run),
            run.title,
          ]);
          if (json) printJson({ runs });
          else
            print(
              runs.length > 0
                ? formatColumns([['RUN', 'STATE', 'STARTED', 'STEP OR VERDICT', 'TITLE'], ...rows])
                : 'There are no runs.',
            );
          return;
        }
        const run = await ferry.run(id);
        const status = await run.status();
        const outcome = status.closedAt ? await run.result().catch((error: Error) => error) : undefined;
        const error =
          outcome instanceof SnapferryError
            ? { kind: outcome.kind, message: outcome.message, hint: outcome.hint }
            : undefined;
        if (json) return printJson({ ...status, ...(error ? { error } : { result: outcome }) });
        const rows = {
          'Run:': status.workflowId,
          'Title:': status.title,
          'State:': status.state,
          ...(status.verdict && { 'Verdict:': status.verdict }),
          'Step:': formatStep(status),
          'Rate limit:': formatRateLimit(status.cap),
          'Started:': status.startedAt,
          'Ended:': status.closedAt ?? '-',
        };
        print(
          [
            formatColumns(Object.entries(rows)),
            ...status.notes,
            error?.message,
            error?.hint,
            status.closedAt ? undefined : status.tableState,
          ]
            .filter(Boolean)
            .join('\n'),
        );
      }),
    );
}

function formatStep({ step, done, total }: RunStatus): string {
  return done && total ? `${step}: ${formatProgress(done, total)}` : step;
}
