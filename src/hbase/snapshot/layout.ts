import { SnapferryError } from '../../common/errors.ts';

export const SNAPSHOTS = '.hbase-snapshot';
export const WORKING_SNAPSHOTS = `${SNAPSHOTS}/.tmp`;
export const SNAPSHOT_INFO = '.snapshotinfo';
export const DATA_MANIFEST = 'data.manifest';
export const ARCHIVE = 'archive';
export const MOB_AREA = 'mobdir';

/** Directories that may contain a store file, in HBase's lookup order. Files only move to later entries. */
export const FILE_AREAS = ['', '.tmp', MOB_AREA, ARCHIVE] as const;

const NAMESPACE = /^[_\p{Nd}\p{Alphabetic}]+$/u;
const QUALIFIER = /^[_\p{Nd}\p{Alphabetic}][-_.\p{Nd}\p{Alphabetic}]*$/u;
const MAX_NAME_BYTES = 255;

export interface TableName {
  namespace: string;
  qualifier: string;
}

export function isTableName({ namespace, qualifier }: TableName): boolean {
  return NAMESPACE.test(namespace) && QUALIFIER.test(qualifier);
}

/** `separator` is `=` in HFileLink names. */
export function parseTableName(text: string, separator = ':'): TableName {
  const index = text.indexOf(separator);
  return { namespace: index < 0 ? 'default' : text.slice(0, index), qualifier: text.slice(index + 1) };
}

export function formatTableName({ namespace, qualifier }: TableName): string {
  return namespace === 'default' ? qualifier : `${namespace}:${qualifier}`;
}

/** Returns the protobuf form. */
export function encodeTableName(table: string): Record<keyof TableName, Uint8Array> {
  const { namespace, qualifier } = parseTableName(table);
  return { namespace: Buffer.from(namespace), qualifier: Buffer.from(qualifier) };
}

export function decodeTableName({ namespace, qualifier }: Record<keyof TableName, Uint8Array>): string {
  return formatTableName({
    namespace: Buffer.from(namespace).toString(),
    qualifier: Buffer.from(qualifier).toString(),
  });
}

export function getTableDirectory({ namespace, qualifier }: TableName): string {
  return `data/${namespace}/${qualifier}`;
}

/** Returns the `data/<namespace>/<table>` prefix of a store file's path. */
export function parseTableDirectory(path: string): string {
  return path.split('/', 3).join('/');
}

export function checkSnapshotName(name: string): string {
  if (QUALIFIER.test(name) && Buffer.byteLength(name) <= MAX_NAME_BYTES) return name;
  throw new SnapferryError(
    'usage',
    `${JSON.stringify(name)} is not a legal snapshot name.`,
    `Use up to ${MAX_NAME_BYTES} letters, digits, "_", "-" and ".", and do not start with "." or "-".`,
  );
}

export function getSnapshotDirectory(name: string): string {
  return `${SNAPSHOTS}/${checkSnapshotName(name)}`;
}

/** A copy of a manifest here protects its files from HBase's cleaner and from prune. */
export function getPinDirectory(name: string): string {
  return `${WORKING_SNAPSHOTS}/${checkSnapshotName(name)}`;
}

/** Pins the old snapshot during `-overwrite`. The leading dot cannot collide with a legal snapshot name. */
export function getReplacedDirectory(name: string): string {
  return `${WORKING_SNAPSHOTS}/.replaced-${checkSnapshotName(name)}`;
}
