import { hash, randomUUID } from 'node:crypto';
import { join } from 'node:path/posix';
import { hasKind, SnapferryError } from '../../common/errors.ts';
import type { Attributes, WriteOptions } from '../store.ts';
import type { FileStatus, HdfsClient } from './client.ts';
import { DirectoryTree } from './directory-tree.ts';

const DEFAULT_MODE = 0o644;

/** The directory in which files are written under temporary names before they are renamed. Paths are absolute. */
export class Staging<Client extends HdfsClient = HdfsClient> {
  readonly hdfs: Client;
  readonly tree: DirectoryTree;
  readonly directory: string;
  private readonly attributes: Attributes;

  constructor(hdfs: Client, root: string, directory: string, attributes: Attributes = {}) {
    this.hdfs = hdfs;
    this.tree = new DirectoryTree(hdfs, root, attributes);
    this.directory = directory;
    this.attributes = attributes;
  }

  getMode(options: WriteOptions): number {
    return this.attributes.mode ?? options.mode ?? DEFAULT_MODE;
  }

  /** Returns an unused name, and whether the call that creates the file must create its directory. */
  async prepareFile({ storageClass: policy }: WriteOptions): Promise<{ staged: string; makeParents: boolean }> {
    // Blocks are placed by the policy that a file inherits when it is created.
    const directory = policy ? join(this.directory, `policy-${encodeURIComponent(policy)}`) : this.directory;
    return { staged: join(directory, randomUUID()), makeParents: !(await this.prepareDirectory(directory, policy)) };
  }

  /** Creates `directory` if it needs attributes or a policy, and returns whether it did. */
  async prepareDirectory(directory: string, policy?: string): Promise<boolean> {
    if (!policy && !this.tree.hasAttributes) return false;
    await this.tree.makeDirectory(directory, policy);
    return true;
  }

  /** The directory of all attempts to upload `path`, which is relative to the root. Each attempt has `ID.RANDOM` in it. */
  getAttemptsDirectory(path: string): string {
    return join(this.directory, hash('sha1', path));
  }

  /** Renames the directory of upload `id`, which fences its attempt, and removes all others. Returns the new name. */
  async takeOverAttempt(attemptsDirectory: string, id?: string): Promise<string | undefined> {
    const names = (await this.hdfs.listAll(attemptsDirectory)).map((entry) => entry.pathSuffix);
    const resumed = id && names.find((name) => name.startsWith(`${id}.`));
    for (const name of names) if (name !== resumed) await this.hdfs.remove(join(attemptsDirectory, name), true);
    if (!resumed) return undefined;
    const directory = getAttemptDirectory(attemptsDirectory, id);
    await this.hdfs.rename(join(attemptsDirectory, resumed), directory);
    return directory;
  }

  /** Gives a staged file its policy, mode and owner, and returns its mode in octal. */
  async applyOptions(staged: string, status: FileStatus, options: WriteOptions): Promise<string> {
    const mode = this.getMode(options);
    if (options.storageClass) await this.hdfs.setPolicy(staged, options.storageClass);
    await this.tree.setAttributes(staged, status, mode);
    return mode.toString(8);
  }

  /** Removes a staged file with the wrong content, and returns the error to throw. */
  async discard(staged: string, path: string): Promise<SnapferryError> {
    await this.hdfs.remove(staged, true);
    return createChecksumMismatchError(this.hdfs.getUrl(path));
  }

  translateErrors<T>(operation: Promise<T>, path: string): Promise<T> {
    return operation.catch((error) => {
      throw this.translateError(error, path);
    });
  }

  /** A staged file goes missing when another attempt takes it over, or when its directory is cleaned up. */
  translateError(error: unknown, path: string): unknown {
    if (!hasKind(error, 'not-found')) return error;
    this.tree.clearCache();
    return new SnapferryError(
      'unavailable',
      `The bytes staged for ${this.hdfs.getUrl(path)} were removed concurrently.`,
    );
  }
}

export function getAttemptDirectory(attemptsDirectory: string, id: string): string {
  return join(attemptsDirectory, `${id}.${randomUUID()}`);
}

export function createChecksumMismatchError(url: string): SnapferryError {
  return new SnapferryError(
    'unavailable',
    `The bytes that HDFS holds for ${url} do not have the checksum of those sent.`,
    'If it happens again, check the proxies and the network between the worker and the DataNodes.',
  );
}
