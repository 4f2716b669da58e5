import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { openSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import getPort, { portNumbers } from 'get-port';

/** Polls until `check` returns a truthy value, and returns it. Errors are ignored until the timeout. */
export async function waitUntil(description, check, timeoutMs = 60_000) {
  const deadline = Date.now() + timeoutMs;
  let cause: unknown;
  while (Date.now() < deadline) {
    try {
      const result = await check();
      if (result) return result;
    } catch (error) {
      cause = error;
    }
    await sleep(50);
  }
  throw new Error(`Timed out waiting for ${description}`, { cause });
}

/** Below the range of outgoing connections, which could take the port before the server does. */
export function findFreePort() {
  const first = 10_000 + Math.floor(Math.random() * 9000);
  return getPort({ host: '127.0.0.1', port: portNumbers(first, first + 500) });
}

/** Starts a server that logs to a file, and waits until it is `ready`. Its working directory is that of the log. */
export async function startServer(command, args, { log, env = {}, ready, timeoutMs = 120_000 }) {
  const output = openSync(log, 'a');
  const stdio = ['ignore', output, output];
  const child = spawn(command, args, { cwd: dirname(log), env: { ...process.env, ...env }, stdio });
  // An interrupted test run never gets to its teardown.
  const killChild = () => child.kill('SIGKILL');
  process.setMaxListeners(0).once('exit', killChild);
  const exited = once(child, 'exit').finally(() => process.off('exit', killChild));
  const isDead = () => child.exitCode !== null || child.signalCode !== null;
  const stop = async () => {
    child.kill('SIGKILL');
    await exited;
  };
  try {
    await waitUntil(`${command} to start`, () => isDead() || ready(), timeoutMs);
    if (isDead()) throw new Error(`${command} exited`);
  } catch (cause) {
    await stop();
    throw new Error(`${command} did not start:\n${readFileSync(log, 'utf8').slice(-3000)}`, { cause });
  }
  return { pid: child.pid, stop };
}

/** For a time that a real server enforces by its own clock, such as the expiry of a lock or a ticket. */
export function waitUntilTime(epochMs) {
  return waitUntil(new Date(epochMs).toISOString(), () => Date.now() > epochMs, epochMs - Date.now() + 60_000);
}

/** Polls until `operation` fails, and returns its error. */
export function waitForRejection(description, operation) {
  return waitUntil(description, () =>
    operation().then(
      () => undefined,
      (error) => error,
    ),
  );
}
