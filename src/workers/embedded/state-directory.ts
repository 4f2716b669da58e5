import { randomBytes } from 'node:crypto';
import { chmodSync, existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import envPaths from 'env-paths';
import { SnapferryError } from '../../common/errors.ts';
import { translateError } from '../../common/file-errors.ts';
import { acquireFileLock } from '../../common/file-lock.ts';
import { ProcessRegistry } from './process-registry.ts';

const LOCK_TIMEOUT_MS = 60_000;
const userDirectories = envPaths('snapferry', { suffix: '' });

export const USER_CACHE = userDirectories.cache;

/** The state of the embedded server and its runs, which only its owner may read. */
export class StateDirectory {
  readonly directory: string;

  // env-paths calls the XDG state directory `log`, and on macOS that is unsuitable for a database.
  constructor(
    directory = process.env.SNAPFERRY_HOME ||
      (process.platform === 'linux' ? userDirectories.log : userDirectories.data),
  ) {
    this.directory = resolve(directory);
    try {
      mkdirSync(this.getPath(), { recursive: true });
      chmodSync(this.getPath(), 0o700);
    } catch (error) {
      throw translateError(error, 'keep state in', this.directory);
    }
  }

  /** SNAPFERRY_HOME may hold other files, so these go in a subdirectory. */
  getPath(...segments: string[]): string {
    return join(this.directory, 'embedded', ...segments);
  }

  /** Excludes the other processes of this state directory until it is disposed. */
  async lock(name: string): Promise<Disposable> {
    const path = this.getPath(`${name}-lock.db`);
    const lock = await acquireFileLock(path, LOCK_TIMEOUT_MS);
    if (lock) return lock;
    throw new SnapferryError(
      'unavailable',
      `Another snapferry process has held the lock ${path} for ${LOCK_TIMEOUT_MS / 1000} s.`,
      'Resume or end that process, then retry.',
    );
  }

  /** Replaces the file atomically. */
  writeJson(path: string, value: unknown, { flush = false } = {}): void {
    const temporary = `${path}.${process.pid}.tmp`;
    try {
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(temporary, JSON.stringify(value), { flush });
      renameSync(temporary, path);
    } catch (error) {
      throw translateError(error, 'write', path);
    }
  }

  /** The processes that run schedules. */
  get scheduleServers(): ProcessRegistry {
    return new ProcessRegistry(this.getPath('schedule-servers'));
  }

  /** Encrypts the sensitive fields of all runs. Unlike a run's signing key, it is kept for as long as the histories. */
  async getPayloadKey(): Promise<Buffer> {
    const path = this.getPath('payload-key.json');
    if (!existsSync(path)) {
      using _lock = await this.lock('payload-key');
      if (!existsSync(path)) this.writeJson(path, randomBytes(32).toString('base64'), { flush: true });
    }
    return Buffer.from(JSON.parse(readFileSync(path, 'utf8')), 'base64');
  }

  /** Creates the key that signs one run's payloads. A schedule's key outlasts its runs. */
  createSigningKey(runId: string, { isScheduleKey = false } = {}): void {
    mkdirSync(this.getRunPath(runId), { recursive: true });
    writeFileSync(this.getRunPath(runId, 'key'), randomBytes(32), { mode: 0o600, flush: true });
    if (isScheduleKey) writeFileSync(this.getRunPath(runId, 'standing'), '', { flush: true });
  }

  unmarkScheduleKey(runId: string): void {
    rmSync(this.getRunPath(runId, 'standing'), { force: true });
  }

  /** Undefined for a run that another state directory started, or that has closed. */
  getSigningKey(runId: string): Buffer | undefined {
    return existsSync(this.getRunPath(runId, 'key')) ? readFileSync(this.getRunPath(runId, 'key')) : undefined;
  }

  /** Without its key, nothing that was signed for the run can be replayed. */
  deleteSigningKey(runId: string): void {
    if (!existsSync(this.getRunPath(runId, 'standing')))
      rmSync(this.getRunPath(runId), { recursive: true, force: true });
  }

  getWorkerRegistry(runId: string): ProcessRegistry {
    return new ProcessRegistry(this.getRunPath(runId, 'workers'));
  }

  private getRunPath(runId: string, ...segments: string[]): string {
    // The id can come from the server, where any local user may have put it.
    return this.getPath('runs', runId.replace(/[^\w-]/g, '_') || '_', ...segments);
  }
}
