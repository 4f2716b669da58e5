import { withWaitReporter } from '../store/wait-reporter.ts';
import { reportError } from './exit.ts';
import { normalizeDashes } from './flags/normalize-dashes.ts';
import { printNotice } from './output/print.ts';
import { createProgram } from './program.ts';

// A closed pipe, as with `| head`, is not an error and must not stop a run.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE' && error.code !== 'EIO') process.exitCode = 1;
  });
}

const program = createProgram();
const args = normalizeDashes(program, process.argv.slice(2));
try {
  await withWaitReporter(printNotice, () => program.parseAsync(args, { from: 'user' }));
} catch (error) {
  process.exitCode = reportError(error, args.includes('--json'));
}
// Flush, then exit: idle connections and library timers would keep the process alive for seconds.
await Promise.all(
  [process.stdout, process.stderr].map((stream) => new Promise((resolve) => stream.write('', resolve))),
);
process.exit();
