import { basename } from 'node:path/posix';
import { SnapferryError } from '../../common/errors.ts';
import { listFilesRecursively } from '../../store/reading.ts';
import type { FileInfo } from '../../store/store.ts';
import { wrapMetadataError } from './decode.ts';
import { DATA_MANIFEST, SNAPSHOT_INFO } from './layout.ts';
import { checkFileCount, checkFileSize, checkManifestSize, MAX_FILES } from './limits.ts';
import type { ManifestEntry } from './manifest-entry.ts';
import { readManifestV1 } from './manifest-v1.ts';
import { countFiles, MIN_FILE_ENTRY_BYTES, readDataManifest, readRegionManifest } from './manifest-v2.ts';
import type { Region } from './region.ts';
import { RegionCoverage } from './region-coverage.ts';
import { checkUnchanged, type Snapshot } from './snapshot.ts';

export interface ManifestOptions {
  /** Accept regions that leave a gap in the table. */
  allowGaps?: boolean;
}

/** Lists a snapshot directory's files except `.snapshotinfo`, sorted by path. */
export async function listManifestFiles({
  store,
  directory,
}: Pick<Snapshot, 'store' | 'directory'>): Promise<FileInfo[]> {
  // Hadoop writes `.NAME.crc` for each local file, and old HBase releases leave `.inprogress`.
  const isIgnored = (name: string): boolean =>
    name === SNAPSHOT_INFO || name === '.inprogress' || /^\..*\.crc$/.test(name);
  const files = await listFilesRecursively(store, directory);
  return files.filter((file) => !isIgnored(basename(file.path))).sort((a, b) => (a.path < b.path ? -1 : 1));
}

/** Streams a V1 or V2 manifest, regions unordered. Corruption may be detected last, so read all before acting. */
export async function* readManifest(snapshot: Snapshot, options: ManifestOptions = {}): AsyncGenerator<ManifestEntry> {
  const { store, description } = snapshot;
  const coverage = options.allowGaps ? undefined : new RegionCoverage();
  let previousRegion: Region | undefined;
  let fileCount = 0;
  try {
    for await (const entry of readEntries(snapshot)) {
      if ('region' in entry) {
        if (entry.region !== previousRegion) coverage?.add(entry.region);
        previousRegion = entry.region;
        fileCount += entry.files.length;
        checkFileCount(description.name, fileCount);
        for (const { path, size = 0 } of entry.files) checkFileSize(path, size);
      }
      yield entry;
    }
    const gap = coverage?.findUncoveredKey();
    if (gap)
      throw new SnapferryError(
        'damaged',
        `it is truncated or lacks a region (none starts at row 0x${gap.toString('hex')})`,
      );
  } catch (error) {
    await checkUnchanged(snapshot);
    throw wrapMetadataError(error, `The manifest of ${description.name} in ${store.url}`, { url: store.url });
  }
  await checkUnchanged(snapshot);
}

async function* readEntries(snapshot: Snapshot): AsyncGenerator<ManifestEntry> {
  const { store, directory, description } = snapshot;
  const dataManifest = description.version === 2 ? await store.stat(`${directory}/${DATA_MANIFEST}`) : undefined;
  if (dataManifest) {
    checkManifestSize(description.name, dataManifest.size);
    // Counting takes seconds; decoding up to the limit would take minutes.
    if (dataManifest.size > MAX_FILES * MIN_FILE_ENTRY_BYTES)
      checkFileCount(description.name, await countFiles(snapshot, dataManifest));
    yield* readDataManifest(snapshot, dataManifest);
    return;
  }
  const files = await listManifestFiles(snapshot);
  if (files.length === 0) throw new SnapferryError('damaged', 'it is missing');
  for (const file of files)
    if (basename(file.path).startsWith('region-manifest.')) yield* readRegionManifest(snapshot, file);
  yield* readManifestV1(snapshot, files);
}
