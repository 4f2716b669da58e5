import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { isRunning } from '../../src/workers/embedded/process-registry.ts';
import { createTempDirectory } from './roots.ts';
import { getProgramPath } from './tools.ts';

export const BIN = join(import.meta.dirname, '../../bin/snapferry.cjs');

/** Starts the real command. `wrapper` is a program that runs it, such as `prlimit`. */
export function startCli(args, { env = {}, wrapper = [], cwd, bin = BIN } = {}) {
  const [program, ...rest] = [...wrapper, process.execPath, bin, ...args.map(String)];
  const child = spawn(program, rest, { cwd, env: { ...process.env, ...env }, stdio: ['ignore', 'pipe', 'pipe'] });
  const command = { pid: child.pid, stdout: '', stderr: '', kill: (signal = 'SIGKILL') => child.kill(signal) };
  for (const name of ['stdout', 'stderr']) {
    child[name].on('data', (chunk) => {
      command[name] += chunk;
    });
  }
  command.ended = once(child, 'close').then(([code, signal]) => ({
    code: code ?? signal,
    stdout: command.stdout,
    stderr: command.stderr,
    json: args.includes('--json') && command.stdout !== '' ? JSON.parse(command.stdout) : undefined,
  }));
  onTestFinished(() => command.kill());
  return command;
}

export function runCli(args, options?) {
  return startCli(args, options).ended;
}

/** A state directory with its own embedded server, which is stopped when the test ends. */
export function createHome() {
  const directory = createTempDirectory();
  const env = {
    SNAPFERRY_HOME: directory,
    SNAPFERRY_TEMPORAL_BIN: getProgramPath('temporal'),
    TEMPORAL_ADDRESS: undefined,
  };
  const server = () => {
    const path = join(directory, 'embedded/server.json');
    const instance = existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')) : undefined;
    return instance && isRunning(instance) ? instance : undefined;
  };
  onTestFinished(() => server() && process.kill(server().pid, 'SIGKILL'));
  const start = (args, options = {}) => startCli(args, { ...options, env: { ...env, ...options.env } });
  return { directory, env, server, start, run: (args, options?) => start(args, options).ended };
}

/** The flags that name an export's two roots. */
export function buildExportArgs(snapshot, from, to, ...extraArgs) {
  const buildRootArgs = (name, root) => {
    const { url, s3 } = typeof root === 'string' ? { url: root } : root;
    // Under an fs.defaultFS on HDFS, a local destination needs its scheme.
    const qualified = name === 'to' && process.env.HADOOP_CONF_DIR ? url.replace(/^\//, 'file:///') : url;
    return [`-copy-${name}`, qualified, ...(s3?.endpoint ? [`--${name}-endpoint`, s3.endpoint] : [])];
  };
  return ['export', '-snapshot', snapshot, ...buildRootArgs('from', from), ...buildRootArgs('to', to), ...extraArgs];
}
