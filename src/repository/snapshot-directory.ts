import { createHash } from 'node:crypto';
import pMap from 'p-map';
import { hasKind, SnapferryError } from '../common/errors.ts';
import { awaitInOrder } from '../common/for-each.ts';
import type { SnapshotDescription } from '../hbase/snapshot/description.ts';
import { SNAPSHOT_INFO } from '../hbase/snapshot/layout.ts';
import { listManifestFiles } from '../hbase/snapshot/manifest.ts';
import { EXTENSION_FOOTER_BYTES, findExtensionOffset } from '../hbase/snapshot/manifest-extension.ts';
import { checkUnchanged, type Snapshot } from '../hbase/snapshot/snapshot.ts';
import { readEntireFile } from '../store/reading.ts';
import { withRetries } from '../store/retrying.ts';
import type { FileInfo } from '../store/store.ts';

const FILE_CONCURRENCY = 16;

type Directory = Pick<Snapshot, 'store' | 'directory'>;

/** Equal for two snapshots exactly when their descriptions and manifests are. Records hold it, so its inputs are fixed. */
export async function computeSnapshotIdentity(
  snapshot: Directory & { description: SnapshotDescription },
): Promise<string> {
  const { name, table, type, version, creationTime, ttlSeconds } = snapshot.description;
  const manifest = [...(await digestManifestFiles(snapshot))];
  return createHash('sha256')
    .update(JSON.stringify([name, table, type, version, creationTime, ttlSeconds, manifest]))
    .digest('hex');
}

/** Whether every manifest file of `part` equals that of `complete`, as after an interrupted copy. */
export async function isPartialCopy(part: Directory, complete: Directory): Promise<boolean> {
  const partDigests = await digestManifestFiles(part);
  return partDigests.size === 0 || isSubset(partDigests, await digestManifestFiles(complete));
}

function isSubset(part: Map<string, string>, complete: Map<string, string>): boolean {
  return part.entries().every(([name, digest]) => complete.get(name) === digest);
}

/**
 * Replaces `to` with a copy of a snapshot's directory, with `info` as its `.snapshotinfo`. That file is deleted first
 * and written last, so no reader sees it with a partial or different manifest.
 */
export async function copySnapshotDirectory(from: Snapshot, to: Directory, info = from.info): Promise<void> {
  const { store, directory } = to;
  const removal = removeSnapshotDirectory(to).catch(async (error) => {
    // Credentials without delete permission can still complete an interrupted copy.
    const isIncomplete = hasKind(error, 'denied') && !(await store.stat(`${directory}/${SNAPSHOT_INFO}`));
    if (!isIncomplete || !(await isPartialCopy(to, from))) throw error;
  });
  const [, files] = await awaitInOrder([removal, listManifestFiles(from)]);
  const copyManifestFile = async ({ path, size }: FileInfo): Promise<void> => {
    const body = { length: size, chunks: readExactly(from, path, size) };
    await store.write(directory + path.slice(from.directory.length), body, { replace: true });
  };
  await pMap(files, (file) => withRetries(() => copyManifestFile(file)), {
    concurrency: FILE_CONCURRENCY,
  });
  const [, copied, original] = await awaitInOrder([
    checkUnchanged(from),
    digestManifestFiles(to),
    digestManifestFiles(from),
  ]);
  if (!isSubset(copied, original))
    throw new SnapferryError('unavailable', `The manifest in ${store.url} differs from its source after the copy.`);
  await store.write(`${directory}/${SNAPSHOT_INFO}`, info);
}

/** `known` saves a request if the caller has just looked for `.snapshotinfo`. */
export async function removeSnapshotDirectory(
  { store, directory }: Directory,
  known?: { hasInfo: boolean },
): Promise<void> {
  const infoPath = `${directory}/${SNAPSHOT_INFO}`;
  if (known?.hasInfo ?? (await store.stat(infoPath))) await store.remove([infoPath]);
  await store.removeDirectory(directory);
}

async function* readExactly(
  { store }: Directory,
  path: string,
  size: number,
  isPrefix = false,
): AsyncGenerator<Uint8Array> {
  let length = 0;
  try {
    for await (const chunk of isPrefix
      ? store.read(path, { offset: 0, length: size })
      : readEntireFile(store, { path, size })) {
      length += chunk.length;
      if (length > size) break;
      yield chunk;
    }
  } catch (error) {
    if (!hasKind(error, 'not-found')) throw error;
  }
  if (length !== size) throw new SnapferryError('unavailable', `${path} in ${store.url} changed while it was read.`);
}

/** Excludes a manifest extension, so that an extended copy has the same identity. */
async function digestManifestFiles(snapshot: Directory): Promise<Map<string, string>> {
  const digestFile = async (path: string, size: number, isPrefix: boolean): Promise<[string, string]> => {
    const sha256 = createHash('sha256');
    let tail = Buffer.alloc(0);
    for await (const chunk of readExactly(snapshot, path, size, isPrefix)) {
      sha256.update(chunk);
      tail = Buffer.concat([tail, chunk.subarray(-EXTENSION_FOOTER_BYTES)]).subarray(-EXTENSION_FOOTER_BYTES);
    }
    const original = findExtensionOffset(tail, size);
    if (original !== undefined) return digestFile(path, original, true);
    return [path.slice(snapshot.directory.length + 1), sha256.digest('hex')];
  };
  return new Map(
    await pMap(await listManifestFiles(snapshot), ({ path, size }) => digestFile(path, size, false), {
      concurrency: FILE_CONCURRENCY,
    }),
  );
}
