// The temporary files of the runs in a root, and whether those runs are still alive.

import { basename } from 'node:path/posix';
import pMap from 'p-map';
import { ignoreErrorKinds } from '../../common/errors.ts';
import { ARCHIVE, SNAPSHOT_INFO, WORKING_SNAPSHOTS } from '../../hbase/snapshot/layout.ts';
import type { ReaderPin } from '../../repository/claims.ts';
import { metadataPaths, RELEASED_MARKER, readDocument } from '../../repository/metadata-files.ts';
import { listFilesRecursively } from '../../store/reading.ts';
import { DEFAULT_STAGING, type FileInfo, type Store } from '../../store/store.ts';
import { MAX_RUN_DAYS } from '../export/limits.ts';

/** A paused run is indistinguishable from a dead one, except by the maximum run duration. */
const ABANDONED_AFTER_MS = MAX_RUN_DAYS * 86_400_000;

/** The working files of the exports to one target name, by snapferry or ExportSnapshot. */
interface TargetFiles {
  name: string;
  pin: FileInfo[];
  staging: FileInfo[];
  leases: FileInfo[];
  runs: FileInfo[];
}

export interface WorkingFiles {
  alive: TargetFiles[];
  dead: TargetFiles[];
  /** Directories that hold the old snapshot of an `-overwrite`, by its name. */
  replaced: Map<string, string>;
  /** Snapshots that readers have pinned. */
  beingRead: Set<string>;
  /** Abandoned files that belong to no target. */
  orphanedPaths: string[];
  /** The destination paths of abandoned uploads. */
  uploads: string[];
}

export async function readWorkingFiles(store: Store, now: number): Promise<WorkingFiles> {
  const isOld = ({ modified }: Pick<FileInfo, 'modified'>): boolean => now - modified > ABANDONED_AFTER_MS;
  const found: WorkingFiles = {
    alive: [],
    dead: [],
    replaced: new Map(),
    beingRead: new Set(),
    orphanedPaths: [],
    uploads: [],
  };
  const targets = new Map<string, TargetFiles>();
  const areas = {
    pin: `${WORKING_SNAPSHOTS}/`,
    staging: metadataPaths.staging(''),
    leases: metadataPaths.leases(''),
    runs: metadataPaths.runs(''),
  };
  for (const [area, prefix] of Object.entries(areas) as [keyof typeof areas, string][]) {
    for (const file of await listFilesRecursively(store, prefix.slice(0, -1))) {
      const [name = '', child] = file.path.slice(prefix.length).split('/');
      const replaced = area === 'pin' ? /^\.replaced-(.+)/.exec(name)?.[1] : undefined;
      if (replaced) found.replaced.set(replaced, prefix + name);
      else if (prefix + name === DEFAULT_STAGING) found.orphanedPaths.push(...(isOld(file) ? [file.path] : []));
      else if (child !== undefined) {
        const target = targets.get(name) ?? { name, pin: [], staging: [], leases: [], runs: [] };
        targets.set(name, target);
        target[area].push(file);
      }
    }
  }
  for (const target of targets.values())
    found[isReleased(target) || getWorkingFiles(target).every(isOld) ? 'dead' : 'alive'].push(target);

  for (const file of await listFilesRecursively(store, metadataPaths.readers)) {
    const pin = await ignoreErrorKinds(readDocument<ReaderPin>(store, file.path), 'damaged');
    if (pin?.released || now - file.modified > (pin?.lastsMs ?? ABANDONED_AFTER_MS))
      found.orphanedPaths.push(file.path);
    else if (pin) found.beingRead.add(pin.snapshot);
  }

  // Uploads are aborted by path, and a running export may be uploading to the same path.
  const uploading = new Set(await readUploadPaths(store, found.alive));
  const listed = (await ignoreErrorKinds(Promise.resolve(store.listUploads?.(ARCHIVE)), 'denied')) ?? [];
  const checkpointed = await readUploadPaths(store, found.dead);
  for (const upload of listed) if (!isOld(upload) && !checkpointed.includes(upload.path)) uploading.add(upload.path);
  found.uploads = [...new Set([...checkpointed, ...listed.map(({ path }) => path)])].filter(
    (path) => !uploading.has(path),
  );
  return found;
}

function getWorkingFiles({ pin, staging, leases, runs }: TargetFiles): FileInfo[] {
  return [...pin, ...staging, ...leases, ...runs];
}

export function getRunIds({ name, runs }: TargetFiles): Set<string> {
  return new Set(runs.map(({ path }) => path.slice(metadataPaths.runs(name).length).split('/')[1] ?? ''));
}

/** Returns batches to delete in order: first `.snapshotinfo`, which invalidates a pin, and last the release markers. */
export function getDeletionBatches(targets: TargetFiles[]): string[][] {
  const paths = targets.flatMap(getWorkingFiles).map(({ path }) => path);
  const getStage = (path: string): number => ({ [SNAPSHOT_INFO]: 0, [RELEASED_MARKER]: 2 })[basename(path)] ?? 1;
  return [0, 1, 2].map((expectedStage) => paths.filter((path) => getStage(path) === expectedStage));
}

export function getWorkingDirectories({ name }: TargetFiles): string[] {
  return [
    `${WORKING_SNAPSHOTS}/${name}`,
    metadataPaths.staging(name),
    metadataPaths.leases(name),
    metadataPaths.runs(name),
  ];
}

/** Every run has written its release marker, and no pin is newer. */
function isReleased(target: TargetFiles): boolean {
  const markers = target.runs.filter(({ path }) => basename(path) === RELEASED_MARKER);
  return (
    markers.length > 0 &&
    markers.length === getRunIds(target).size &&
    target.pin.every((file) => markers.some(({ modified }) => modified >= file.modified))
  );
}

async function readUploadPaths(store: Store, targets: TargetFiles[]): Promise<string[]> {
  const checkpoints = targets.flatMap(({ name, staging }) =>
    staging.filter(({ path }) => path.startsWith(`${metadataPaths.checkpoints(name)}/`)),
  );
  const readPath = async ({ path }: FileInfo): Promise<string[] | string> =>
    (await ignoreErrorKinds(readDocument<{ path: string }>(store, path), 'damaged'))?.path ?? [];
  return (await pMap(checkpoints, readPath, { concurrency: 16 })).flat();
}
