import type { Command } from 'commander';
import { JSON_FLAG } from '../flags/root.ts';
import { followRun, withSnapferry } from '../session.ts';

export function addWatch(program: Command): void {
  program
    .command('watch')
    .argument('<run>', 'the run id')
    .description("show a run's progress until it ends, and exit with its exit code")
    .option(...JSON_FLAG)
    .addHelpText('after', '\nExample:\n  snapferry watch export-nightly-3f2a9c01b7de')
    .action((id: string, { json }: { json?: boolean }) =>
      withSnapferry(async (ferry) => followRun(await ferry.run(id), json, 'The run is not affected.')),
    );
}
