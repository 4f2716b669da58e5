import { spawn } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { SnapferryError } from '../common/errors.ts';
import type { Run } from './run.ts';

/** Relative to the bundle in dist/. */
const BIN = new URL('../bin/snapferry.cjs', import.meta.url);

/** Waits until the background process works on the run, because the embedded server stops with its last client. */
export async function startBackgroundWorker(run: Run, stateDirectory?: string): Promise<void> {
  const env = stateDirectory === undefined ? process.env : { ...process.env, SNAPFERRY_HOME: stateDirectory };
  const child = spawn(process.execPath, [fileURLToPath(BIN), 'resume', run.workflowId], {
    detached: true,
    stdio: 'ignore',
    env,
  });
  child.unref();
  while (child.exitCode === null && child.signalCode === null) {
    if (await run.hasWorker()) return;
    await sleep(20);
  }
  if ((await run.status()).closedAt === undefined)
    throw new SnapferryError(
      'internal',
      'The background process did not start.',
      `Run it in the foreground: snapferry resume ${run.workflowId}`,
    );
}
