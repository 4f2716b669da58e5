import type { Root } from './root.ts';

/**
 * One HBase root. Paths are relative to it, joined by `/`, and `''` is the root itself.
 *
 * Every store meets this contract, which `test/support/store-contract.ts` tests:
 * - A file becomes visible atomically, and is then durable and verified against the given bytes.
 * - Failures are `SnapferryError`s. Only the kind `unavailable` is transient; backends never retry by themselves.
 * - An error thrown by a body's chunks, or the abort signal's reason, is rethrown unchanged.
 */
export interface Store {
  /** The canonical URL: equal for all spellings of the root, and free of secrets. */
  readonly url: string;

  /** Undefined for a missing file and for a directory. */
  stat(path: string): Promise<FileInfo | undefined>;
  /** One page of a directory's children, in any order. A missing directory is empty. */
  list(directory: string, cursor?: string): Promise<Listing>;
  /** One page of all files below a directory, where that is cheaper than walking it. */
  listDeep?(directory: string, cursor?: string): Promise<Listing>;
  /** Fails with `not-found`. A range is clipped to the file's end. The caller may keep the chunks. */
  read(path: string, range?: Range): AsyncIterable<Uint8Array>;

  /** Writes a file in one call and creates its parents. Fails with `exists` unless `replace` is set. */
  write(path: string, body: Body, options?: WriteOptions): Promise<FileInfo>;
  /** Starts a write of at most `size` bytes in parts of `getPartSize(size)`, or takes one over from an attempt that may still be running. */
  upload(path: string, size: number, options?: WriteOptions, resume?: ResumePoint): Promise<Upload>;
  /** Discards the unfinished uploads of `path`. */
  abortUploads(path: string): Promise<void>;
  /** Lists the unfinished uploads below a directory with their start times, if the service keeps them apart from files. */
  listUploads?(directory: string): Promise<PendingUpload[]>;
  /** Undefined unless the service can copy from `source` on the server. */
  createCopier?(source: Root): Copier | undefined;

  /** Set if `read` checks chunks against checksums that are stored with them. `isVerified` tells which chunks it has checked. */
  readonly verifiesReads?: boolean;
  /** The store's own checksum of a file, if it is currently available. */
  getChecksum?(path: string): Promise<NativeChecksum | undefined>;

  /** Present where servers differ in what they enforce. Writes to the staging directory. */
  probeServer?(): Promise<ServerCapabilities>;

  /** Ignores missing files. */
  remove(paths: string[]): Promise<void>;
  /** Removes a directory recursively. Ignores a missing one. */
  removeDirectory(directory: string): Promise<void>;

  /** Present where directories are real. */
  readonly fileSystem?: FileSystem;
  /** Present where files and directories may have modes. */
  readonly permissions?: Permissions;
  /** Present where the store can take snapshots of its own directories. */
  readonly snapshots?: DirectorySnapshots;
  /** Present where the service may be able to lock files against deletion. */
  readonly locks?: Locks;
}

export const LOCK_MODES = ['GOVERNANCE', 'COMPLIANCE'] as const;

export interface Lock {
  mode: (typeof LOCK_MODES)[number];
  /** ISO 8601. */
  until: string;
}

/** `remove` succeeds on a locked file and hides it, so check the lock first. */
export interface Locks {
  areEnabled(): Promise<boolean>;
  /** A clause that describes the file's current lock. Undefined if it has none. */
  describe(path: string): Promise<string | undefined>;
  /** Makes a file's lock at least as long and as strict as `lock`. */
  extend(path: string, lock: Lock): Promise<void>;
}

/** Both calls fail with `not-found`. A path may lead above the root with `..`. */
export interface Permissions {
  /** Undefined if the server does not enforce modes, as on Ozone. */
  getMode(path: string): Promise<number | undefined>;
  setMode(path: string, mode: number): Promise<void>;
}

export interface FileSystem {
  /**
   * Atomically moves a file or directory and makes the parents of `to`. Fails with `not-found`, or `exists` unless a file may `replace`.
   * The directory of `to` gets `storageClass`, as in a write.
   */
  rename(from: string, to: string, options?: Pick<WriteOptions, 'replace' | 'storageClass'>): Promise<void>;
  /** Also creates the parents. Ignores an existing directory. */
  makeDirectory(path: string): Promise<void>;
  /** Ignores a non-empty directory and a file. */
  removeIfEmpty(directory: string): Promise<void>;
  /** Appends to a file of `size` bytes in place. It is neither atomic nor verified. Fails with `usage` if unsupported. */
  append(path: string, size: number, body: Body): Promise<void>;
  /** Sets a file's modification time to now. */
  touch(path: string): Promise<void>;
  /** The owner of a file or directory, in the format of `Attributes`. Fails with `not-found`. */
  getOwner(path: string): Promise<{ user: string; group: string }>;
  /** The hosts that hold a file's blocks, the one with the most bytes first. */
  getBlockHosts?(path: string): Promise<string[]>;
  /** The token of earlier calls, with which a server can act as this user: identifier, password, kind and service. */
  getDelegationToken?(): Promise<Buffer[] | undefined>;
}

/** The snapshots that contain a root. Each call fails with `refused` and a hint if the root does not allow snapshots. */
export interface DirectorySnapshots {
  /** The snapshottable directory, and the root's path within it: `''` if they are the same. */
  getScope(): Promise<{ url: string; within: string }>;
  /** Oldest first. */
  list(): Promise<DirectorySnapshot[]>;
  /** Fails with `exists`. */
  create(name: string): Promise<void>;
  /** Fails with `not-found`. */
  remove(name: string): Promise<void>;
  /** The location of the root within snapshot `name`. */
  getSnapshotRoot(name: string): Promise<Root>;
  /** The changes below the root from one snapshot to a later one. Undefined if the store has none, or over `maxCount`. */
  listChanges(from: string, to: string, maxCount: number): Promise<SnapshotChanges | undefined>;
  /** The store's own totals for the root within snapshot `name`, or else for all that it and its snapshots hold. */
  getUsage(name?: string): Promise<TreeUsage | undefined>;
}

/** A path below a renamed directory has its old name. `''` is the root. */
export interface SnapshotChanges {
  /** Paths that were created, deleted, or renamed from or to, without their descendants. */
  replaced: string[];
  /** Files whose length or attributes changed, and directories whose children or attributes did. */
  modified: string[];
}

export interface TreeUsage {
  files: number;
  bytes: number;
  /** The bytes of all replicas. An open block counts at its full size. */
  storedBytes: number;
}

export interface DirectorySnapshot {
  name: string;
  /** Milliseconds since the epoch, by the store's clock. */
  creationTime: number;
  /** The URL of the snapshot's content. */
  url: string;
}

/** Equal values mean equal bytes. Unequal ones prove nothing, since a value also depends on how a file is stored. */
export interface NativeChecksum {
  value: string;
  /** Computes the value from bytes. `state` is an earlier result of `save`. */
  createCalculator(state?: string): { update(chunk: Uint8Array): void; save(): string; matches(): boolean };
}

/** `write` and `upload` for bytes that never leave the service. Both fail unless the source still has `file.version`. */
export interface Copier {
  copy(file: FileInfo, path: string, options: WriteOptions): Promise<FileInfo>;
  /** A part is given as its length. */
  upload(file: FileInfo, path: string, options: WriteOptions, resume?: ResumePoint): Promise<Upload<number>>;
}

export interface FileInfo {
  path: string;
  size: number;
  /** Changes with every write, but not through corruption. `stat`, `list` and writes return the same value. */
  version: string;
  /** Milliseconds since the epoch, by the store's clock. */
  modified: number;
  mode?: number;
  /** An inode id, which is stable across renames and appends, if the store has one. */
  id?: number;
  /** The number of copies that the store keeps, if it reports one. */
  replication?: number;
  /** A symbolic link, in a store that was opened `verbatim`. */
  isLink?: true;
  /**
   * `archived`: in an archive storage class, and unreadable. `restored`: in one, with a temporary readable copy.
   * `unknown`: in a class that can archive objects without showing it in a listing; `stat` resolves it.
   */
  archiveState?: 'archived' | 'restored' | 'unknown';
}

export type PendingUpload = Pick<FileInfo, 'path' | 'modified'>;

export interface Listing {
  files: FileInfo[];
  /** Paths, like those of the files. */
  directories: string[];
  /** Set if more pages follow, even if this page is empty. */
  cursor?: string;
}

export interface Range {
  offset: number;
  /** Absent means to the end. */
  length?: number;
  /** The chunk size, if smaller than the default. It saves memory when many files are read concurrently. */
  chunkBytes?: number;
}

/** A range with an end. */
export type Extent = Range & { length: number };

/** A stream can be read only once, so only a write of plain bytes can be retried. */
export type Body = Uint8Array | StreamBody;

export interface StreamBody {
  length: number;
  chunks: AsyncIterable<Uint8Array>;
  /** The caller keeps no chunk, so the store may pass each to `releaseBuffers` once it is sent. */
  isDisposable?: boolean;
}

export interface WriteOptions {
  replace?: boolean;
  /** Permission bits, unless the store was opened with a mode. */
  mode?: number;
  /** An S3 storage class or an HDFS storage policy. */
  storageClass?: string;
}

export interface ResumePoint {
  /** The end of a part. The store may hold more than this. */
  offset: number;
  /** What `append` returned for that part. */
  token: string;
}

export interface Upload<Part = Body> {
  /** The offset of the next part: the resume point, or 0 if the store no longer has that much. */
  readonly offset: number;
  /** Set where the store prefers other parts than `getPartSize(size)`. */
  readonly partSize?: number;
  /** Adds the next part and returns the token that resumes after it. On a file system, a stream may end before its length. */
  append(part: Part): Promise<string>;
  /** Makes the file visible if its bytes are the ones appended, whose CRC32C is given. If not, discards them and fails with `unavailable`. */
  commit(crc32c: number): Promise<FileInfo>;
  /** Releases handles and keeps the staged bytes. */
  close(): Promise<void>;
}

/** Set on every file and directory that a file system store creates. Directories add execute to each read bit. */
export interface Attributes {
  user?: string;
  group?: string;
  mode?: number;
}

export interface StoreOptions {
  /** Aborts every call in flight and rejects later ones. */
  signal?: AbortSignal;
  /** The directory for incomplete files. */
  staging?: string;
  attributes?: Attributes;
  /** A local root is an arbitrary tree, not an HBase root: links are listed as files, and `.NAME.crc` is not special. */
  verbatim?: boolean;
}

export const DEFAULT_STAGING = '.snapferry/staging/.shared';

const MiB = 2 ** 20;

/** Small enough that a crash loses little, and large enough for S3's limit of 10,000 parts. */
export function getPartSize(fileSize: number): number {
  return Math.max(fileSize < 128 * MiB ? 8 : 16, Math.ceil(fileSize / 10_000 / MiB)) * MiB;
}

/** True also while a temporary copy is readable, since that copy expires. */
export function isInArchiveClass(file: FileInfo | undefined): boolean {
  return file?.archiveState === 'archived' || file?.archiveState === 'restored';
}

export function getChunks(body: Body): Iterable<Uint8Array> | AsyncIterable<Uint8Array> {
  return body instanceof Uint8Array ? [body] : body.chunks;
}

export function isDisposable(body: Body): boolean {
  return !(body instanceof Uint8Array) && body.isDisposable === true;
}

export function joinPath(...segments: string[]): string {
  return segments.filter((segment) => segment !== '').join('/');
}

/** The features that a server enforces. Some silently accept a wrong checksum or a failed precondition. */
export interface ServerCapabilities {
  checksum: 'crc32c' | 'md5';
  conditionalWrites: boolean;
}
