import { CommanderError } from 'commander';
import { SnapferryError } from '../common/errors.ts';
import { printJson, printNotice } from './output/print.ts';

export const EXIT_CODES = [
  { code: 0, name: 'success', detail: 'Everything that was requested is done and verified.' },
  { code: 1, name: 'failure', detail: 'The command failed, or its run was cancelled.' },
  { code: 2, name: 'usage error', detail: 'An argument, a flag or a setting is invalid.' },
  { code: 3, name: 'damaged or different', detail: 'A check found corruption, a difference or an overdue backup.' },
  { code: 130, name: 'interrupted', detail: 'The command received SIGINT (Ctrl-C) or SIGTERM.' },
];

export class InterruptedError extends Error {}

/** Prints `error` and returns its exit code. No other code maps errors to exit codes. */
export function reportError(error: unknown, json: boolean): number {
  if (error instanceof CommanderError) {
    // Commander has already printed the message.
    if (error.exitCode === 0) return 0;
    if (json) printJson({ error: { kind: 'usage', message: error.message } });
    return 2;
  }
  if (error instanceof InterruptedError) {
    printNotice(error.message);
    if (json) printJson({ error: { kind: 'interrupted', message: error.message } });
    return 130;
  }
  const { kind, message, hint } = error instanceof SnapferryError ? error : wrapUnexpectedError(error);
  printNotice(`Error: ${message}${hint ? `\n${hint}` : ''}`);
  if (json) printJson({ error: { kind, message, hint } });
  if (kind === 'usage') return 2;
  return kind === 'damaged' ? 3 : 1;
}

function wrapUnexpectedError(error: unknown): SnapferryError {
  if (process.env.SNAPFERRY_DEBUG) console.error(error);
  const causes: string[] = [];
  for (let cause = error; cause instanceof Error; cause = cause.cause) causes.push(cause.message);
  return new SnapferryError(
    'internal',
    causes.join(': ') || String(error),
    'Set SNAPFERRY_DEBUG=1 for the stack trace.',
  );
}

/** Rejects with `message` on SIGINT or SIGTERM. A second signal exits the process immediately. */
export async function runInterruptible<T>(work: Promise<T>, message: string): Promise<T> {
  return Promise.race([work, waitForSignal().then(() => Promise.reject(new InterruptedError(message)))]);
}

let signalPromise: Promise<void> | undefined;

/** Resolves on the first SIGINT or SIGTERM. Calling it disables the default handlers of both. */
export function waitForSignal(): Promise<void> {
  signalPromise ??= new Promise((resolve) => {
    let firstSignalAt: number | undefined;
    const onSignal = (): void => {
      firstSignalAt ??= performance.now();
      // npm forwards a SIGINT that the terminal has already delivered, so ignore an immediate duplicate.
      if (performance.now() - firstSignalAt > 200) process.exit(130);
      resolve();
    };
    for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, onSignal);
  });
  return signalPromise;
}
