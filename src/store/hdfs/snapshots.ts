import { dirname, join, relative } from 'node:path/posix';
import { hasKind, ignoreErrorKinds, SnapferryError } from '../../common/errors.ts';
import type { Root } from '../root.ts';
import type { DirectorySnapshot, DirectorySnapshots, SnapshotChanges, TreeUsage } from '../store.ts';
import type { HdfsClient } from './client.ts';
import { hasRemoteText } from './errors.ts';

const OZONE_NAME_HINT = 'Ozone takes 3 to 63 lower-case letters, digits, dots and hyphens.';

/** The snapshots of the HDFS directory or Ozone bucket that contains a root. */
export class HdfsSnapshots implements DirectorySnapshots {
  private readonly hdfs: HdfsClient;
  private readonly root: Root;
  /** The root's absolute path in the file system. */
  private readonly path: string;
  private cachedDirectory?: string;

  constructor(hdfs: HdfsClient, root: Root, path: string) {
    this.hdfs = hdfs;
    this.root = root;
    this.path = path;
  }

  async getScope(): Promise<{ url: string; within: string }> {
    const directory = await this.getDirectory();
    return { url: this.hdfs.getUrl(directory), within: relative(directory, this.path) };
  }

  async list(): Promise<DirectorySnapshot[]> {
    const directory = join(await this.getDirectory(), '.snapshot');
    return (await this.hdfs.listAll(directory))
      .map(({ pathSuffix: name, modificationTime: creationTime }) => ({
        name,
        creationTime,
        url: this.hdfs.getUrl(join(directory, name)),
      }))
      .sort((a, b) => a.creationTime - b.creationTime);
  }

  async create(name: string): Promise<void> {
    await this.hdfs.createSnapshot(await this.getDirectory(), name).catch((error) => {
      const isBadName = hasKind(error, 'usage') && hasRemoteText(error, 'OMException');
      throw isBadName ? new SnapferryError('usage', error.message, OZONE_NAME_HINT) : error;
    });
  }

  async remove(name: string): Promise<void> {
    await this.hdfs.deleteSnapshot(await this.getDirectory(), name);
  }

  async getSnapshotRoot(name: string): Promise<Root> {
    const snapshotPath = await this.getSnapshotPath(name);
    // The root's own path may start with a gateway's prefix.
    return { ...this.root, path: join(this.root.path, relative(this.path, snapshotPath)) };
  }

  async listChanges(from: string, to: string, maxCount: number): Promise<SnapshotChanges | undefined> {
    // The diff needs Hadoop 3.1, and read permission on the entire snapshottable directory.
    return ignoreErrorKinds(this.collectChanges(from, to, maxCount), 'usage', 'denied', 'not-found');
  }

  async getUsage(name?: string): Promise<TreeUsage | undefined> {
    const usage = this.hdfs.getUsage?.(name === undefined ? this.path : await this.getSnapshotPath(name));
    return usage && ignoreErrorKinds(usage, 'denied', 'not-found');
  }

  /** The diff of a subdirectory would miss that it was replaced, so this filters that of the whole directory. */
  private async collectChanges(from: string, to: string, maxCount: number): Promise<SnapshotChanges | undefined> {
    const directory = await this.getDirectory();
    const pages = this.hdfs.listChanges?.(directory, from, to);
    if (!pages) return undefined;
    const changes: SnapshotChanges = { replaced: [], modified: [] };
    for await (const page of pages) {
      for (const kind of ['replaced', 'modified'] as const) {
        for (const changed of page[kind]) {
          const path = relative(this.path, join(directory, changed));
          const isAncestor = /^\.\.(\/\.\.)*$/.test(path);
          if (isAncestor && kind === 'replaced') changes.replaced.push('');
          else if (!isAncestor && !path.startsWith('../')) changes[kind].push(path);
        }
      }
      if (changes.replaced.length + changes.modified.length > maxCount) return undefined;
    }
    return changes;
  }

  private async getSnapshotPath(name: string): Promise<string> {
    const directory = await this.getDirectory();
    return join(directory, '.snapshot', name, relative(directory, this.path));
  }

  private async getDirectory(): Promise<string> {
    this.cachedDirectory ??= await this.findDirectory();
    return this.cachedDirectory;
  }

  private async findDirectory(): Promise<string> {
    const url = this.hdfs.getUrl(this.path);
    const segments = this.path.split('/');
    if (segments.includes('.snapshot'))
      throw new SnapferryError('usage', `${url} is within a snapshot.`, 'Name the directory itself.');
    const status = await this.hdfs.findStatus(this.path);
    if (!status) throw new SnapferryError('not-found', `${url} does not exist.`, 'Check the path.');
    if (status.type !== 'DIRECTORY') throw new SnapferryError('usage', `${url} is a file, not a directory.`);
    if (await this.hdfs.isOzone(status)) {
      if (segments.length > 2) return segments.slice(0, 3).join('/');
      throw new SnapferryError('refused', `${url} is not a bucket, so it has no snapshots.`, 'Name /VOLUME/BUCKET.');
    }
    for (let ancestor = this.path; ancestor !== '/'; ancestor = dirname(ancestor))
      if ((ancestor === this.path ? status : await this.hdfs.getStatus(ancestor)).snapshotEnabled) return ancestor;
    // The status of `/` always has `snapshotEnabled`.
    if ((await this.hdfs.listSnapshottableNames()).includes('')) return '/';
    throw new SnapferryError(
      'refused',
      `${url} does not allow snapshots.`,
      `Allow them as the HDFS superuser: hdfs dfsadmin -allowSnapshot ${quoteShellWord(this.path)}`,
    );
  }
}

function quoteShellWord(text: string): string {
  return /^[\w./=@-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
