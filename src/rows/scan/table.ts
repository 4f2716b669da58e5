import pMap from 'p-map';
import { SnapferryError } from '../../common/errors.ts';
import { findFirstIndex } from '../../common/find-first-index.ts';
import { locateFile } from '../../hbase/snapshot/locate.ts';
import { type ManifestOptions, readManifest } from '../../hbase/snapshot/manifest.ts';
import type { Region } from '../../hbase/snapshot/region.ts';
import { type FamilySchema, isMobFamily, type TableSchema } from '../../hbase/snapshot/schema.ts';
import type { Snapshot } from '../../hbase/snapshot/snapshot.ts';
import type { StoreFile } from '../../hbase/snapshot/store-file.ts';
import { ALL_ROWS, intersectRanges, type RowRange } from './keys.ts';

/** The part of a manifest that a scan needs, for some or all regions. Serializable as JSON. */
export interface TableFiles {
  name: string;
  /** Sorted bytewise by name. */
  families: Family[];
  /** Sorted by start row. */
  regions: RegionFiles[];
}

export interface Family {
  name: string;
  maxVersions: number;
  minVersions: number;
  ttlSeconds?: number;
  keepsDeletedCells: boolean;
  newVersionBehavior: boolean;
  isMob: boolean;
}

export interface RegionFiles extends RowRange {
  files: RegionFile[];
}

export interface RegionOutline extends RowRange {
  files: number;
  /** From the manifest; 0 for V1 manifests, which have no sizes. */
  bytes: number;
}

export interface RegionFile extends Pick<StoreFile, 'family' | 'name' | 'path'> {
  size: number;
  /** Its cells have their own sequence ids, although it is written for a bulk load. */
  keepsSequenceIds?: boolean;
  /** The row is in hex. */
  reference?: { half: 'top' | 'bottom'; row: string };
}

const TTL_FOREVER = 2 ** 31 - 1;

/** Reads the regions that overlap `range`, with all their files. `Catalog` bounds the memory that this takes. */
export async function readTable(snapshot: Snapshot, range = ALL_ROWS, options?: ManifestOptions): Promise<TableFiles> {
  const [startKey, stopKey] = [Buffer.from(range.startRow, 'hex'), Buffer.from(range.stopRow, 'hex')];
  const isBeforeEnd = (key: Buffer, endKey: Buffer): boolean => endKey.length === 0 || key.compare(endKey) < 0;
  const regions: RegionFiles[] = [];
  const families = await readRegions(snapshot, options, (region, files, isFirstEntry) => {
    if (!isBeforeEnd(region.startKey, stopKey) || !isBeforeEnd(startKey, region.endKey)) return;
    if (isFirstEntry) regions.push({ ...getRowRange(region), files: [] });
    regions.at(-1)?.files.push(...files.map((file) => toRegionFile(snapshot, file)));
  });
  return resolveFileSizes(snapshot, { name: snapshot.description.table, families, regions: sortByStartRow(regions) });
}

/** A region with many files is passed to `visitRegion` in several consecutive calls. */
export async function readRegions(
  snapshot: Snapshot,
  options: ManifestOptions | undefined,
  visitRegion: (region: Region, files: StoreFile[], isFirstEntry: boolean) => void,
): Promise<Family[]> {
  let families: Family[] | undefined;
  let previousRegion: Region | undefined;
  for await (const entry of readManifest(snapshot, options)) {
    if ('schema' in entry) families = parseFamilies(entry.schema, (reason) => createSnapshotError(snapshot, reason));
    else if (entry.region.role === 'rows') {
      visitRegion(entry.region, entry.files, entry.region !== previousRegion);
      previousRegion = entry.region;
    }
  }
  if (!families) throw createSnapshotError(snapshot, 'it has no schema');
  return families;
}

export function getRowRange({ startKey, endKey }: Region): RowRange {
  return { startRow: startKey.toString('hex'), stopRow: endKey.toString('hex') };
}

export function sortByStartRow<Rows extends RowRange>(regions: Iterable<Rows>): Rows[] {
  return [...regions].sort((a, b) => (a.startRow < b.startRow ? -1 : 1));
}

export function toRegionFile(snapshot: Snapshot, { family, name, path, size, reference }: StoreFile): RegionFile {
  // HBase never checks the size that it lists for a reference, and a wrong 0 would hide a file's rows.
  const file: RegionFile = { family, name, path, size: (!reference && size) || Number.NaN };
  if (!reference) return file;
  const key = Buffer.from(reference.splitKey);
  if (key.length < 2 || key.length < 2 + key.readUInt16BE())
    throw createSnapshotError(snapshot, `the split key of ${name} is truncated`);
  return { ...file, reference: { half: reference.half, row: key.toString('hex', 2, 2 + key.readUInt16BE()) } };
}

export async function resolveFileSizes(snapshot: Snapshot, table: TableFiles): Promise<TableFiles> {
  const resolveSize = async (file: RegionFile): Promise<void> => {
    const found = await locateFile(snapshot.store, file.path);
    if (!found) throw createSnapshotError(snapshot, `${file.path} is missing`);
    file.size = found.size;
  };
  const unsized = table.regions.flatMap(({ files }) => files.filter(({ size }) => Number.isNaN(size)));
  await pMap(unsized, resolveSize, { concurrency: 16 });
  return table;
}

function createSnapshotError({ store, description }: Snapshot, reason: string): SnapferryError {
  return new SnapferryError(
    'damaged',
    `Snapshot ${description.name} in ${store.url} is damaged: ${reason}.`,
    undefined,
    {
      url: store.url,
    },
  );
}

/** Returns the table with only the regions that overlap `range`. */
export function sliceTable(table: TableFiles, range: RowRange): TableFiles {
  const { regions } = table;
  const first = findFirstIndex(0, regions.length, (index) => {
    const { stopRow } = regions[index] as RegionFiles;
    return stopRow === '' || stopRow > range.startRow;
  });
  let end = first;
  while (end < regions.length && intersectRanges(regions[end] as RegionFiles, range)) end++;
  return { ...table, regions: regions.slice(first, end) };
}

/** A reference is estimated as half of its file. */
export function getFileBytes({ size, reference }: RegionFile): number {
  return reference ? Math.ceil(size / 2) : size;
}

export function getRegionBytes({ files }: RegionFiles): number {
  return files.reduce((sum, file) => sum + getFileBytes(file), 0);
}

/** Returns the families sorted bytewise. `createError` builds the error for an invalid setting. */
export function parseFamilies({ families }: TableSchema, createError: (reason: string) => Error): Family[] {
  return families
    .map((family) => toFamily(family, createError))
    .sort((a, b) => Buffer.from(a.name).compare(Buffer.from(b.name)));
}

export function createDefaultFamily(name: string): Family {
  return toFamily({ name, settings: {} }, Error);
}

function toFamily({ name, settings }: FamilySchema, createError: (reason: string) => Error): Family {
  const getKeyword = (key: string): string => (settings[key] ?? 'FALSE').toUpperCase();
  const getInteger = (key: string, defaultValue: number): number => {
    const value = Number(settings[key] ?? defaultValue);
    if (Number.isInteger(value)) return value;
    throw createError(`family ${name} has ${JSON.stringify(settings[key])} for ${key}`);
  };
  const ttl = getInteger('TTL', TTL_FOREVER);
  return {
    name,
    maxVersions: getInteger('VERSIONS', 1),
    minVersions: getInteger('MIN_VERSIONS', 0),
    ttlSeconds: ttl === TTL_FOREVER || ttl === -1 ? undefined : ttl,
    keepsDeletedCells: getKeyword('KEEP_DELETED_CELLS') !== 'FALSE',
    newVersionBehavior: getKeyword('NEW_VERSION_BEHAVIOR') === 'TRUE',
    isMob: isMobFamily({ name, settings }),
  };
}
