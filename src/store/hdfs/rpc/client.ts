import { lookup } from 'node:dns/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { ignoreErrorKinds, SnapferryError } from '../../../common/errors.ts';
import type { hadoop } from '../../../generated/hadoop.js';
import { parseEndpoint } from '../../../hadoop/channel.ts';
import type { SiteSettings } from '../../../hadoop/site-files.ts';
import type { Token } from '../../../hadoop/token-formats.ts';
import { type Body, getChunks, type Range, type SnapshotChanges, type TreeUsage } from '../../store.ts';
import { getOrigin, type HdfsAddress } from '../address.ts';
import {
  type CreateOptions,
  describeOwnerChange,
  type FileStatus,
  HdfsClient,
  type StatusPage,
  toStatusPage,
} from '../client.ts';
import { hasReason } from '../errors.ts';
import { readFile } from './file-reader.ts';
import { createClientName, FileWriter } from './file-writer.ts';
import { locateFile } from './located-file.ts';
import { NAMENODE, toNumber } from './methods.ts';
import { type Cluster, getSharedCluster, Session } from './session.ts';
import type { WebFallback } from './web-fallback.ts';

const FILE_TYPES = ['SYMLINK', 'DIRECTORY', 'FILE'] as const;
const STATUS_FLAGS = { encrypted: 2, erasureCoded: 4, snapshottable: 8 };
const CREATE_FLAG = 1;
/** Older servers set flags above the sticky bit. */
const MODE_MASK = 0o1777;
const DIRECTORY_MODE = 0o755;
const UNCHANGED_TIME = -1;
const END_OF_DIFF = -1;
/** Recovery starts with a DataNode's next heartbeat, and waits for each node that is down. */
const LEASE_RECOVERY = { timeoutMs: 60_000, pollMs: 100, pollsPerRequest: 100 };

/** A file that is open for writing, and its status when it was opened. */
export interface WritableFile {
  writer: FileWriter;
  status: FileStatus;
}

/** HDFS operations over NameNode RPC and the data transfer protocol. */
export class NativeClient extends HdfsClient {
  readonly web: WebFallback;
  private readonly cluster: Cluster;

  constructor(address: HdfsAddress, settings: SiteSettings, web: WebFallback, signal?: AbortSignal) {
    super(settings, getOrigin(address), signal);
    this.cluster = getSharedCluster(address, settings);
    this.web = web;
  }

  async getStatus(path: string): Promise<FileStatus> {
    const status = await this.requestStatus(path);
    if (status) return status;
    throw new SnapferryError('not-found', `Cannot read ${this.getUrl(path)}: it does not exist.`);
  }

  override findStatus(path: string): Promise<FileStatus | undefined> {
    return this.requestStatus(path).catch((error) => {
      if (!hasReason(error, 'NotDirectory', 'FileNotFoundException')) throw error;
      return undefined;
    });
  }

  async list(path: string, startAfter = ''): Promise<StatusPage> {
    const request = this.startSession('list', path).call(NAMENODE.getListing, {
      path,
      startAfter,
      needLocation: false,
    });
    const listing = (await ignoreErrorKinds(request, 'not-found'))?.listing;
    return toStatusPage(listing?.entries.map(toFileStatus) ?? [], listing?.remainingCount ?? 0);
  }

  read(path: string, range?: Range): AsyncIterable<Uint8Array> {
    return readFile(this.startSession('read', path), path, range ?? { offset: 0 }, () => this.readOverWeb(path, range));
  }

  /** Returns undefined, and creates nothing, where the file would be erasure-coded or encrypted. Errors name `target`. */
  async create(
    path: string,
    { blockSize, mode, makeParents }: CreateOptions,
    target = path,
  ): Promise<WritableFile | undefined> {
    const session = this.startSession('write', target);
    const replication = this.getReplication() ?? (await session.getServerDefaults()).replication;
    const clientName = createClientName();
    const request = { path, permission: { mode }, clientName, flags: CREATE_FLAG, createParent: makeParents };
    this.cluster.dataNodes.connectInAdvance();
    const reply = await session.call(NAMENODE.create, { ...request, replication, blockSize }).catch((error) => {
      if (!hasReason(error, 'EncryptionZone')) throw error;
    });
    if (!reply) return undefined;
    const file = toWritableFile(session, path, clientName, reply.status);
    if (!file) await this.remove(path);
    return file;
  }

  /** Fails with `refused` if the file is erasure-coded or encrypted. */
  async openForAppend(path: string, target = path): Promise<WritableFile> {
    const [session, name] = [this.startSession('write', target), createClientName()];
    const { status, block } = await session.call(NAMENODE.append, { path, name });
    const file = toWritableFile(session, path, name, status, block);
    if (file) return file;
    await session.call(NAMENODE.recoverLease, { path, name });
    throw new SnapferryError('refused', `Cannot ${session.action}: it is erasure-coded or encrypted.`);
  }

  async append(path: string, body: Body): Promise<void> {
    if (isEncoded(await this.getStatus(path))) return (await this.web.open(this.getUrl(path))).hdfs.append(path, body);
    const { writer } = await this.openForAppend(path);
    try {
      for await (const chunk of getChunks(body)) await writer.write(chunk);
      await writer.close();
    } catch (error) {
      writer.dispose();
      // Otherwise the file stays open for 20 minutes.
      const request = { path, name: createClientName() };
      await this.startSession('close', path)
        .call(NAMENODE.recoverLease, request)
        .catch(() => {});
      throw error;
    }
  }

  /** Revokes the lease of any writer, and waits until the file is closed. Returns false if it stays open. */
  async recoverLease(path: string): Promise<boolean> {
    const [session, name] = [this.startSession('close', path), createClientName()];
    const { timeoutMs, pollMs, pollsPerRequest } = LEASE_RECOVERY;
    for (let pollCount = 0; pollCount < timeoutMs / pollMs; pollCount++) {
      // In Hadoop 2, each request restarts the recovery.
      const request =
        pollCount % pollsPerRequest === 0
          ? session.call(NAMENODE.recoverLease, { path, name })
          : session.call(NAMENODE.isFileClosed, { path });
      if ((await request).result) return true;
      await sleep(pollMs);
    }
    return false;
  }

  async getChecksum(path: string): Promise<string | undefined> {
    return (await import('./file-checksum.ts')).getFileChecksum(this.startSession('check', path), path);
  }

  async concat(target: string, sources: string[]): Promise<void> {
    await this.startSession('join the blocks of', target).call(NAMENODE.concat, { target, sources });
  }

  async rename(source: string, destination: string, overwrite = false): Promise<void> {
    const session = this.startSession(`move to ${destination} from`, source);
    await session.call(NAMENODE.rename, { source, destination, overwrite });
  }

  async remove(path: string, recursive = false): Promise<void> {
    await this.startSession('remove', path).call(NAMENODE.delete, { path, recursive });
  }

  async makeDirectory(path: string): Promise<void> {
    const request = { path, permission: { mode: DIRECTORY_MODE }, createParent: true };
    await this.startSession('make the directory', path).call(NAMENODE.mkdirs, request);
  }

  async setMode(path: string, mode: number): Promise<void> {
    await this.startSession('set the mode of', path).call(NAMENODE.setPermission, { path, permission: { mode } });
  }

  async setOwner(path: string, user?: string, group?: string): Promise<void> {
    await this.startSession(describeOwnerChange(user, group), path).call(NAMENODE.setOwner, { path, user, group });
  }

  async setPolicy(path: string, name: string): Promise<void> {
    await this.startSession(`set the storage policy ${name} on`, path).call(NAMENODE.setStoragePolicy, { path, name });
  }

  async setModificationTime(path: string, modificationTime: number): Promise<void> {
    await this.startSession('touch', path).call(NAMENODE.setTimes, {
      path,
      modificationTime,
      accessTime: UNCHANGED_TIME,
    });
  }

  async getBlocks(path: string): Promise<{ hosts: string[]; length: number }[]> {
    const { blocks } = await locateFile(this.startSession('locate', path), path);
    return blocks.map(({ located, start, end }) => ({
      hosts: located.nodes.map(({ id }) => id.hostName),
      length: end - start,
    }));
  }

  async createSnapshot(path: string, name: string): Promise<void> {
    await this.startSession(`take the snapshot ${name} of`, path).call(NAMENODE.createSnapshot, { path, name });
  }

  async deleteSnapshot(path: string, name: string): Promise<void> {
    await this.startSession(`delete the snapshot ${name} of`, path).call(NAMENODE.deleteSnapshot, { path, name });
  }

  async listSnapshottableNames(): Promise<string[]> {
    const { listing } = await this.startSession('list the snapshots of', '/').call(NAMENODE.listSnapshottable, {});
    return listing?.directories.map(({ status }) => status.name) ?? [];
  }

  override async *listChanges(path: string, fromSnapshot: string, toSnapshot: string): AsyncGenerator<SnapshotChanges> {
    const session = this.startSession(`compare the snapshots ${fromSnapshot} and ${toSnapshot} of`, path);
    let cursor: hadoop.DiffCursor.$Properties | null = { startPath: new Uint8Array(), index: END_OF_DIFF };
    do {
      const { listing }: hadoop.DiffReply = await session.call(NAMENODE.getSnapshotDiff, {
        path,
        fromSnapshot,
        toSnapshot,
        cursor,
      });
      const [replaced, modified] = [[...listing.created, ...listing.deleted], listing.modified];
      yield { replaced: replaced.map((entry) => entry.path), modified: modified.map((entry) => entry.path) };
      ({ cursor } = listing);
    } while (cursor && (cursor.startPath.length > 0 || cursor.index !== END_OF_DIFF));
  }

  override async getUsage(path: string): Promise<TreeUsage> {
    const { summary } = await this.startSession('measure', path).call(NAMENODE.getContentSummary, { path });
    return {
      files: toNumber(summary.fileCount),
      bytes: toNumber(summary.length),
      storedBytes: toNumber(summary.spaceConsumed),
    };
  }

  async getDelegationToken(): Promise<Token | undefined> {
    const [session, { nameNode }] = [this.startSession('log in to', '/'), this.cluster];
    await session.getServerDefaults();
    if (!nameNode.login.isSecure || nameNode.login.token) return nameNode.login.token;
    const { token } = await session.call(NAMENODE.getDelegationToken, { renewer: '' });
    // Hadoop's clients look a token up by the NameNode's IP address.
    const { host, port } = parseEndpoint(nameNode.activeServer);
    const service = `${(await lookup(host, { order: 'ipv4first' })).address}:${port}`;
    return token
      ? [token.identifier, token.password, token.kind, service].map((field) => Buffer.from(field))
      : undefined;
  }

  async isOzone(): Promise<boolean> {
    return false;
  }

  protected async getDefaultBlockSize(): Promise<number> {
    return toNumber((await this.startSession('read the defaults of', '/').getServerDefaults()).blockSize);
  }

  private async requestStatus(path: string): Promise<FileStatus | undefined> {
    const { status } = await this.startSession('read', path).call(NAMENODE.getFileInfo, { path });
    return status ? toFileStatus(status) : undefined;
  }

  private async *readOverWeb(path: string, range?: Range): AsyncGenerator<Uint8Array> {
    yield* (await this.web.open(this.getUrl(path))).hdfs.read(path, range);
  }

  private getReplication(): number | undefined {
    const text = this.settings.get('dfs.replication');
    if (text === undefined || /^[1-9]\d{0,3}$/.test(text)) return text === undefined ? undefined : Number(text);
    throw new SnapferryError('usage', `dfs.replication is ${text}, which is not a positive whole number.`);
  }

  private startSession(verb: string, path: string): Session {
    const context = { action: `${verb} ${this.getUrl(path)}`, signal: this.signal };
    return new Session(this.cluster, context, this.web.isReachable);
  }
}

export function isEncoded({ encBit, ecBit }: FileStatus): boolean {
  return Boolean(encBit || ecBit);
}

/** DataNodes store what they receive, so no writer is ever created for a file whose bytes must be encoded. */
function toWritableFile(
  session: Session,
  path: string,
  clientName: string,
  message: hadoop.FileStatus | null,
  lastBlock?: hadoop.LocatedBlock | null,
): WritableFile | undefined {
  if (!message) throw new SnapferryError('unavailable', `Cannot ${session.action}: the NameNode returned no status.`);
  const status = toFileStatus(message);
  if (isEncoded(status)) return undefined;
  const file = { path, clientName, fileId: status.fileId ?? 0, blockSize: status.blockSize };
  return { writer: new FileWriter(session, file, lastBlock), status };
}

function toFileStatus(message: hadoop.FileStatus): FileStatus {
  const flags = message.flags ?? 0;
  return {
    type: FILE_TYPES[message.type] ?? 'SYMLINK',
    pathSuffix: message.name,
    length: toNumber(message.length),
    blockSize: toNumber(message.blockSize),
    modificationTime: toNumber(message.modificationTime),
    owner: message.owner,
    group: message.group,
    permission: (message.permission.mode & MODE_MASK).toString(8),
    replication: message.replication ?? undefined,
    fileId: toNumber(message.fileId),
    childrenNum: message.childCount ?? undefined,
    encBit: Boolean(message.encryptionInfo ?? flags & STATUS_FLAGS.encrypted),
    ecBit: Boolean(message.ecPolicy ?? flags & STATUS_FLAGS.erasureCoded),
    snapshotEnabled: Boolean(flags & STATUS_FLAGS.snapshottable),
  };
}
