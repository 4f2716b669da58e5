import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import getPort from 'get-port';
import { SnapferryError } from '../../common/errors.ts';
import { findDynamicLoader } from './dynamic-loader.ts';
import { getProcessIdentity, isRunning, type ProcessIdentity, ProcessRegistry } from './process-registry.ts';
import {
  checkFreeSpace,
  MIN_FREE_BYTES_TO_RUN,
  MIN_FREE_BYTES_TO_START,
  removeIncompleteDatabase,
} from './server-database.ts';
import type { StateDirectory } from './state-directory.ts';
import { findTemporalBinary } from './temporal-binary.ts';

const HOST = '127.0.0.1';
const START_TIMEOUT_MS = 60_000;
const MAX_START_ATTEMPTS = 3;

export interface Ports {
  port: number;
  uiPort: number;
}

type Instance = ProcessIdentity & Ports;

interface ServerOptions extends Partial<Ports> {
  onNotice(text: string): void;
}

/** Temporal's own server on loopback. The commands of one state directory share it, and the last one to exit stops it. */
export class EmbeddedServer {
  private readonly stateDirectory: StateDirectory;
  private readonly options: ServerOptions;
  private readonly users: ProcessRegistry;
  private instance?: Instance;
  private unregisterUser?: () => void;

  constructor(stateDirectory: StateDirectory, options: ServerOptions) {
    this.stateDirectory = stateDirectory;
    this.options = options;
    this.users = new ProcessRegistry(stateDirectory.getPath('users'));
  }

  get address(): string {
    return `${HOST}:${this.instance?.port}`;
  }

  get uiUrl(): string {
    return `http://${HOST}:${this.instance?.uiPort}`;
  }

  /** Starts the server or adopts the one that is running. Call it again to restart one that has exited. */
  async acquire(preload?: () => Promise<unknown>): Promise<void> {
    if (this.instance && isRunning(this.instance)) return;
    this.checkDisk();
    const binary = this.findRunningInstance() ? undefined : await findTemporalBinary(this.options.onNotice);
    for (let tries = 1; ; tries++) {
      const instance = await this.withLock(async () => {
        this.unregisterUser ??= this.users.register();
        return this.findRunningInstance() ?? this.start(binary ?? (await findTemporalBinary(this.options.onNotice)));
      });
      await preload?.();
      if (await waitUntilListening(instance)) {
        this.instance = instance;
        return;
      }
      // Another program can take a free port before the server binds it.
      if (tries === MAX_START_ATTEMPTS) {
        const log = readFileSync(this.stateDirectory.getPath('server.log'), 'utf8')
          .trim()
          .split('\n')
          .slice(-3)
          .join('\n');
        throw new SnapferryError(
          'denied',
          `The embedded Temporal server did not start:\n${log}`,
          `Its state is in ${this.stateDirectory.getPath()}.`,
        );
      }
    }
  }

  /** Fails if the server can no longer write its database. */
  checkDisk(): void {
    checkFreeSpace(this.stateDirectory.getPath(), MIN_FREE_BYTES_TO_RUN);
  }

  async release(): Promise<void> {
    if (!this.unregisterUser) return;
    await this.withLock(async () => {
      this.unregisterUser?.();
      const instance = this.findRunningInstance();
      if (!instance || this.users.hasLiveProcess()) return;
      // SQLite has committed all that was acknowledged, and a graceful shutdown takes over a second.
      process.kill(instance.pid, 'SIGKILL');
      while (isRunning(instance)) await sleep(2);
    });
  }

  private findRunningInstance(): Instance | undefined {
    const path = this.stateDirectory.getPath('server.json');
    try {
      const instance: Instance | null = JSON.parse(readFileSync(path, 'utf8'));
      return instance?.pid && isRunning(instance) ? instance : undefined;
    } catch (error) {
      // The file is replaced atomically, so only a power failure truncates it, and that ends the server too.
      if (error instanceof SyntaxError || (error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
      throw error;
    }
  }

  private async start(binary: string): Promise<Instance> {
    checkFreeSpace(this.stateDirectory.getPath(), MIN_FREE_BYTES_TO_START);
    removeIncompleteDatabase(this.stateDirectory.getPath('temporal.db'));
    // After a crash the workers are still connecting to the old port.
    const port = this.instance?.port ?? this.options.port ?? (await getPort({ host: HOST }));
    const uiPort = this.instance?.uiPort ?? this.options.uiPort ?? (await getPort({ host: HOST }));
    const flags = [
      ['--db-filename', this.stateDirectory.getPath('temporal.db')],
      ['--ip', HOST],
      ['--port', String(port)],
      ['--ui-port', String(uiPort)],
      ['--sqlite-pragma', 'journal_mode=WAL'],
      ['--sqlite-pragma', 'synchronous=NORMAL'],
      // The retention that we set must take effect before a short run closes.
      ['--dynamic-config-value', 'system.namespaceCacheRefreshInterval="200ms"'],
    ];
    const log = openSync(this.stateDirectory.getPath('server.log'), 'w');
    // Temporal computes the MD5 of /proc/self/exe as it starts, only to label its internal workers. That takes 0.9 s for
    // conda-forge's 590 MB build, and no time for the loader.
    const loader = findDynamicLoader(binary);
    const args = [...(loader ? [binary] : []), 'server', 'start-dev', ...flags.flat()];
    // Detached, so that it outlives a Ctrl-C or a kill of this command while others use it.
    const child = spawn(loader ?? binary, args, {
      cwd: this.stateDirectory.getPath(),
      detached: true,
      stdio: ['ignore', log, log],
      env: { ...process.env, TEMPORAL_VERSION_CHECK_DISABLED: '1' },
    });
    closeSync(log);
    child.unref();
    const instance = { pid: 0, started: '', ...(child.pid && getProcessIdentity(child.pid)), port, uiPort };
    try {
      this.stateDirectory.writeJson(this.stateDirectory.getPath('server.json'), instance);
    } catch (error) {
      // No later command could find it.
      child.kill('SIGKILL');
      throw error;
    }
    await once(child, 'spawn');
    return instance;
  }

  private async withLock<T>(work: () => Promise<T>): Promise<T> {
    using _lock = await this.stateDirectory.lock('server');
    return await work();
  }
}

async function waitUntilListening(instance: Instance): Promise<boolean> {
  for (const deadline = Date.now() + START_TIMEOUT_MS; Date.now() < deadline && isRunning(instance); await sleep(10)) {
    const socket = connect(instance.port, HOST);
    const connected = await once(socket, 'connect').then(
      () => true,
      () => false,
    );
    socket.destroy();
    if (connected) return true;
  }
  return false;
}
