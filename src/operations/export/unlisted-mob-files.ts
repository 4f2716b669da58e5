// HBase omits from a clone's snapshots the MOB files that the clone shares with its origin.
import { basename } from 'node:path/posix';
import pMap from 'p-map';
import { hasKind, SnapferryError } from '../../common/errors.ts';
import { addFileError, createFileErrors, describeFileErrors, type FileProblem } from '../../common/transfer-stats.ts';
import type { hbase } from '../../generated/hbase.js';
import {
  formatTableName,
  getTableDirectory,
  parseTableDirectory,
  parseTableName,
} from '../../hbase/snapshot/layout.ts';
import { locateFile } from '../../hbase/snapshot/locate.ts';
import { readManifest } from '../../hbase/snapshot/manifest.ts';
import { statDataManifest, withManifestExtension } from '../../hbase/snapshot/manifest-extension.ts';
import { buildMobRegionInfo } from '../../hbase/snapshot/region.ts';
import { isMobFamily } from '../../hbase/snapshot/schema.ts';
import type { Snapshot } from '../../hbase/snapshot/snapshot.ts';
import type { ExportContext } from './context.ts';

/** Finds the MOB files that a snapshot's cells reference. A file that is not `needed` is reached only by raw scans. */
export type MobFinder = (snapshot: Snapshot) => Promise<{ path: string; needed: boolean }[]>;

type MobEntry = hbase.StoreFile.$Properties & { family: string };

interface ListedMobFiles {
  /** The paths of all files in MOB families. */
  paths: Set<string>;
  /** The files of the MOB region, by path. */
  entries: Map<string, MobEntry>;
  /** A MOB family has store files of another table. */
  isClone: boolean;
}

/** Extends the manifest to list every referenced MOB file. Returns the same object if it already does. */
export async function addUnlistedMobFiles(
  { job }: ExportContext,
  snapshot: Snapshot,
  findMob: MobFinder,
): Promise<{ snapshot: Snapshot; warning?: string }> {
  const listed = await readListedMobFiles(snapshot);
  let references: Awaited<ReturnType<MobFinder>>;
  try {
    references = await findMob(snapshot);
  } catch (error) {
    if (!hasKind(error, 'damaged', 'undecodable')) throw error;
    const message = `Its cells could not be searched for MOB files that the manifest lacks. ${error.message}`;
    const isAccepted = job.allowDamaged || (error.kind === 'undecodable' ? !listed.isClone : !job.verifySource);
    if (isAccepted) return { snapshot, warning: message };
    const hint = `${error.hint ?? ''} With --allow-damaged, only the files that the manifest names are copied.`.trim();
    throw new SnapferryError('damaged', `Snapshot ${job.snapshot} may be incomplete. ${message}`, hint);
  }

  const unlisted = await pMap(
    references.filter(({ path }) => !listed.paths.has(path)),
    async (reference) => ({ ...reference, size: (await locateFile(snapshot.store, reference.path))?.size }),
    { concurrency: 16 },
  );
  const missing = unlisted.filter(({ needed, size }) => needed && size === undefined);
  if (missing.length > 0)
    throw createUnlistedFilesError(snapshot, missing, 'missing', 'Restore those files from another copy of the table.');
  const found = unlisted.filter(({ size }) => size !== undefined);
  if (found.length === 0) return { snapshot };

  const manifest = snapshot.description.version === 2 ? await statDataManifest(snapshot) : undefined;
  if (!manifest) {
    const hint = 'Take the snapshot again with hbase.snapshot.format.version set to 2.';
    throw createUnlistedFilesError(snapshot, found, 'cannot be added to a manifest of this format', hint);
  }
  // A clone reads only the last entry of a region, so the added entry repeats the files of the original one.
  const entries = [...listed.entries.values(), ...found.map(({ path, size }) => buildEntry(snapshot, path, size))];
  const familyFiles = [...new Set(entries.map(({ family }) => family))].map((name) => ({
    familyName: Buffer.from(name),
    storeFiles: entries.filter(({ family }) => family === name),
  }));
  const regionInfo = buildMobRegionInfo(snapshot.description.table);
  return { snapshot: withManifestExtension(snapshot, manifest, { regionInfo, familyFiles }) };
}

async function readListedMobFiles(snapshot: Snapshot): Promise<ListedMobFiles> {
  const ownTableDirectory = getTableDirectory(parseTableName(snapshot.description.table));
  const listed: ListedMobFiles = { paths: new Set(), entries: new Map(), isClone: false };
  let families: string[] = [];
  for await (const entry of readManifest(snapshot, { allowGaps: true })) {
    if ('schema' in entry) families = entry.schema.families.filter(isMobFamily).map(({ name }) => name);
    else if (entry.region.role === 'mob') {
      for (const { family, name, path, size, twin } of entry.files) {
        listed.paths.add(path);
        if (!twin?.isOriginal) listed.entries.set(path, { family, name, fileSize: size });
      }
    } else {
      const isShared = entry.files.some(
        ({ family, path }) => families.includes(family) && parseTableDirectory(path) !== ownTableDirectory,
      );
      listed.isClone ||= isShared;
    }
  }
  return listed;
}

/** Uses a plain name: HBase does not recognize a link to a MOB file, so its cleaner would delete the target. */
function buildEntry({ description }: Snapshot, path: string, fileSize: number | undefined): MobEntry {
  const [, namespace = '', qualifier = '', , family = ''] = path.split('/');
  const origin = formatTableName({ namespace, qualifier });
  const isOwn = origin === formatTableName(parseTableName(description.table));
  return { family, name: basename(path), fileSize, mobOrigin: isOwn ? undefined : origin };
}

function createUnlistedFilesError(
  snapshot: Snapshot,
  files: Pick<FileProblem, 'path'>[],
  reason: string,
  hint: string,
): SnapferryError {
  const fileErrors = createFileErrors();
  for (const { path } of files) addFileError(fileErrors, { path, reason });
  return new SnapferryError(
    'damaged',
    `The cells of snapshot ${snapshot.description.name} in ${snapshot.store.url} point to MOB files that its manifest lacks:\n${describeFileErrors(fileErrors)}`,
    hint,
  );
}
