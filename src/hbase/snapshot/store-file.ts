import { SnapferryError } from '../../common/errors.ts';
import type { hbase } from '../../generated/hbase.js';
import { getTableDirectory, isTableName, parseTableName, type TableName } from './layout.ts';

/** One entry of a manifest. */
export interface StoreFile {
  family: string;
  /** The name in the manifest: an HFile, a link, a reference or a reference to a link. */
  name: string;
  /** The resolved HFile, `data/<namespace>/<table>/<region>/<family>/<file>`, relative to one of `FILE_AREAS`. */
  path: string;
  /** Size of the resolved HFile. Absent in V1 manifests. */
  size?: number;
  reference?: Reference;
  twin?: AlternateMobPath;
}

/** An export stores another table's MOB file twice: at the path that HBase's tools use, and at the one readers use. */
export interface AlternateMobPath {
  /** The other `StoreFile.path`. */
  path: string;
  /** True for the path under the table that wrote the file, which readers use. */
  isOriginal: boolean;
}

/** A reference to half of a file: keys from `splitKey` on (top), or keys before it (bottom). */
export interface Reference {
  splitKey: Uint8Array;
  half: 'top' | 'bottom';
}

// Also matches the region suffix of a MOB file, which HBase's link pattern omits.
const HFILE = '[0-9a-f]+(?:_SeqId_[0-9]+_|_del|_[0-9a-f]+)?';
const PLAIN_NAME = new RegExp(`^${HFILE}$`);
const NAME = new RegExp(`^(?:(.+)=([0-9a-f]+)-)?(${HFILE})(?:\\.([0-9a-f]+))?$`);

/** Resolves links and references by name. Validation keeps the result inside the root for any manifest. */
export function resolveStoreFilePath(table: TableName, region: string, family: string, name: string): string {
  const [, linkedTable, linkedRegion, file, parentRegion] = NAME.exec(name) ?? [];
  const owner = linkedTable === undefined ? table : parseTableName(linkedTable, '=');
  if (file === undefined || !isTableName(owner)) throw createIllegalNameError('store file', name);
  if (!/^[^./\\:\p{Cc}][^/\\:\p{Cc}]*$/u.test(family)) throw createIllegalNameError('column family', family);
  return `${getTableDirectory(owner)}/${linkedRegion ?? parentRegion ?? region}/${family}/${file}`;
}

/** True for an HFile's name, false for a link or a reference. */
export function isPlainName(name: string): boolean {
  return PLAIN_NAME.test(name);
}

export function isReferenceName(name: string): boolean {
  return NAME.exec(name)?.[4] !== undefined;
}

export function toReference(message: hbase.Reference.$Properties): Reference {
  return { splitKey: message.splitkey, half: message.range === 0 ? 'top' : 'bottom' };
}

function createIllegalNameError(kind: string, name: string): SnapferryError {
  return new SnapferryError('damaged', `it contains the illegal ${kind} name ${JSON.stringify(name.slice(0, 200))}`);
}
