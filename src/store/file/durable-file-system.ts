import { execFile } from 'node:child_process';
import { chmod, chown, link, lstat, mkdir, open, rename, rm, unlink } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { SnapferryError } from '../../common/errors.ts';
import { getErrno, ignoreErrnos } from '../../common/file-errors.ts';
import type { Attributes, StoreOptions } from '../store.ts';

const NO_HARD_LINK_ERRNOS = ['EPERM', 'ENOTSUP', 'ENOSYS'];

/** Directory operations that are durable across a power failure. Paths are absolute. */
export class DurableFileSystem {
  private readonly options: StoreOptions;
  private readonly syncs = new Map<string, { hasBegun: boolean; done: Promise<void> }>();
  private ids?: Promise<[uid: number, gid: number]>;
  private readonly attributes: Attributes;

  constructor(options: StoreOptions) {
    this.options = options;
    this.attributes = options.attributes ?? {};
  }

  async makeDirectory(path: string): Promise<void> {
    const first = await mkdir(path, { recursive: true });
    if (first === undefined) return;
    const { mode } = this.attributes;
    for (let created = path; created.length >= first.length; created = dirname(created)) {
      await this.setAttributes(created, mode && mode | ((mode & 0o444) >> 2) | 0o700);
      await syncDirectory(dirname(created));
    }
  }

  async setAttributes(path: string, mode: number | undefined): Promise<void> {
    const { user, group } = this.attributes;
    if (user || group) {
      this.ids ??= Promise.all([resolveNumericId('passwd', user), resolveNumericId('group', group)]);
      await chown(path, ...(await this.ids));
    }
    if (mode) await chmod(path, mode);
  }

  /** Runs `operation`. If `directory` is missing, which is rare, creates it and retries. */
  async withDirectory<T>(directory: string, operation: () => Promise<T>): Promise<T> {
    try {
      return await operation();
    } catch (error) {
      if (getErrno(error) !== 'ENOENT') throw error;
      await this.makeDirectory(directory);
      return operation();
    }
  }

  async move(from: string, to: string, replace: boolean): Promise<void> {
    if (!(await lstat(from)).isDirectory()) return this.moveFile(from, to, replace);
    await this.withDirectory(dirname(to), () => rename(from, to));
    await this.sync(dirname(to));
  }

  async moveFile(from: string, to: string, replace: boolean): Promise<void> {
    const moveReplacing = this.options.verbatim ? rename : replaceFile;
    await this.withDirectory(dirname(to), () => (replace ? moveReplacing : moveIfAbsent)(from, to));
    await this.sync(dirname(to));
  }

  /** Callers that arrive during a sync of `directory` share the next one. */
  private sync(directory: string): Promise<void> {
    const latest = this.syncs.get(directory);
    if (latest && !latest.hasBegun) return latest.done;
    const run = async (): Promise<void> => {
      await latest?.done.catch(() => {});
      next.hasBegun = true;
      await syncDirectory(directory).finally(() => this.syncs.get(directory) === next && this.syncs.delete(directory));
    };
    const next = { hasBegun: false, done: run() };
    this.syncs.set(directory, next);
    return next.done;
  }
}

async function replaceFile(from: string, to: string): Promise<void> {
  // Hadoop would verify the new bytes against the old file's checksum file.
  await rm(join(dirname(to), `.${basename(to)}.crc`), { force: true });
  await rename(from, to);
}

async function moveIfAbsent(from: string, to: string): Promise<void> {
  try {
    await link(from, to);
    await unlink(from).catch(ignoreErrnos('ENOENT'));
  } catch (error) {
    if (!NO_HARD_LINK_ERRNOS.includes(getErrno(error) ?? '')) throw error;
    if (await lstat(to).catch(ignoreErrnos('ENOENT'))) throw new SnapferryError('exists', `${to} already exists.`);
    await rename(from, to);
  }
}

async function syncDirectory(path: string): Promise<void> {
  const handle = await open(path, 'r');
  // Network file systems that cannot sync a directory return EINVAL.
  await handle
    .sync()
    .catch(ignoreErrnos('EINVAL'))
    .finally(() => handle.close());
}

async function resolveNumericId(database: 'passwd' | 'group', name: string | undefined): Promise<number> {
  if (name === undefined) return -1;
  if (/^\d+$/.test(name)) return Number(name);
  try {
    const { stdout } = await promisify(execFile)('getent', [database, '--', name]);
    return Number(stdout.split(':')[2]);
  } catch {
    const kind = database === 'passwd' ? 'user' : 'group';
    throw new SnapferryError('denied', `This host has no ${kind} ${name}.`, 'Check the name, or give the numeric id.');
  }
}
