import { dirname } from 'node:path/posix';
import { hasKind, ignoreErrorKinds, SnapferryError } from '../../common/errors.ts';
import type { Attributes } from '../store.ts';
import type { FileStatus, HdfsClient } from './client.ts';

/** Creates directories and moves files into them, and sets their attributes and storage policy. Paths are absolute. */
export class DirectoryTree {
  private readonly hdfs: HdfsClient;
  private readonly root: string;
  private readonly attributes: Attributes;
  private readonly directories = new Map<string, Promise<void>>();
  private readonly policies = new Map<string, Promise<void>>();
  /** The inode id of each directory when its attributes were last verified or set. */
  private readonly inodes = new Map<string, number | undefined>();
  readonly hasAttributes: boolean;

  constructor(hdfs: HdfsClient, root: string, attributes: Attributes = {}) {
    this.hdfs = hdfs;
    this.root = root;
    this.attributes = attributes;
    this.hasAttributes = Boolean(attributes.user || attributes.group || attributes.mode);
  }

  async makeDirectory(path: string, policy?: string): Promise<void> {
    await runOnce(this.directories, path, () => this.createDirectory(path));
    if (policy) await runOnce(this.policies, `${policy}:${path}`, () => this.hdfs.setPolicy(path, policy));
  }

  /** Call when a directory is found missing. HBase's cleaner removes empty ones. */
  clearCache(): void {
    this.directories.clear();
    this.policies.clear();
  }

  /** `policy` is set on the parent of `to`. */
  async move(from: string, to: string, replace?: boolean, policy?: string): Promise<void> {
    const tryMove = async () => {
      await this.makeDirectory(dirname(to), policy);
      await this.hdfs.rename(from, to, replace);
    };
    try {
      await tryMove();
    } catch (error) {
      if (!hasKind(error, 'not-found') || !(await this.hdfs.findStatus(from))) throw error;
      this.clearCache();
      await tryMove();
    }
  }

  /** Sets only the attributes that differ from `status`. The mode is first, while the worker still owns the file. */
  async setAttributes(path: string, status: FileStatus, mode: number | undefined): Promise<void> {
    // Ozone has no modes.
    if (mode !== undefined && mode !== Number.parseInt(status.permission, 8) && !(await this.hdfs.isOzone(status))) {
      await this.hdfs.setMode(path, mode);
    }
    const { user = status.owner, group = status.group } = this.attributes;
    if (user === status.owner && group === status.group) return;
    await this.hdfs.setOwner(path, this.attributes.user, this.attributes.group).catch((error) => {
      if (!hasKind(error, 'denied')) throw error;
      const hint = `Run the worker as the HDFS superuser, or as ${user} if that user is in the group ${group}.`;
      throw new SnapferryError('denied', error.message, hint);
    });
  }

  private async createDirectory(path: string): Promise<void> {
    if (!this.hasAttributes) return this.hdfs.makeDirectory(path);

    const found = await this.hdfs.findStatus(path);
    if (!found || this.isInside(path)) await this.makeDirectory(dirname(path));
    // Attributes are set before any child is made, so an attempt that died before setting them left it empty.
    if (found && (found.childrenNum !== 0 || !this.isInside(path))) return void this.inodes.set(path, found.fileId);
    if (!found) {
      await this.hdfs.makeDirectory(path);
      await this.applyAttributesToParents(path);
    }
    await this.applyAttributes(path, found ?? (await this.hdfs.getStatus(path)));
  }

  /** HBase's cleaner can remove empty parents at any time, and MKDIRS then recreates them with the worker as owner. */
  private async applyAttributesToParents(path: string): Promise<void> {
    for (let parent = dirname(path); this.isInside(parent); parent = dirname(parent)) {
      const status = await this.hdfs.findStatus(parent);
      if (!status) continue;
      if (status.fileId === this.inodes.get(parent)) return;
      await ignoreErrorKinds(this.applyAttributes(parent, status), 'not-found');
    }
  }

  private async applyAttributes(directory: string, status: FileStatus): Promise<void> {
    const { mode } = this.attributes;
    await this.setAttributes(directory, status, mode && mode | ((mode & 0o444) >> 2) | 0o700);
    this.inodes.set(directory, status.fileId);
  }

  private isInside(path: string): boolean {
    return path.startsWith(`${this.root}/`);
  }
}

/** Runs `operation` once per key. A failure is not cached. */
function runOnce(started: Map<string, Promise<void>>, key: string, operation: () => Promise<void>): Promise<void> {
  let result = started.get(key);
  if (!result) {
    result = operation();
    result.catch(() => started.delete(key));
    started.set(key, result);
  }
  return result;
}
