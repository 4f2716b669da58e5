// What a backup stores of its cluster besides the snapshot. It is a file of its own, because listings read every record.
import { hash } from 'node:crypto';
import { ignoreErrorKinds, SnapferryError } from '../common/errors.ts';
import type { AclEntry } from '../hbase/rpc/acl.ts';
import type { NamespaceSettings } from '../hbase/rpc/namespaces.ts';
import type { Quota } from '../hbase/rpc/quota-settings.ts';
import type { Store } from '../store/store.ts';
import { metadataPaths, readDocument, writeDocument } from './metadata-files.ts';
import type { BackupRecord } from './record.ts';

export interface ScopeMetadata {
  acl: AclEntry[];
  quotas: Quota[];
  settings?: NamespaceSettings;
}

export interface PolicyDefinition {
  name: string;
  /** The content of a snapferry.yaml that defines only this policy. */
  config: object;
}

export interface BackupMetadata {
  table: ScopeMetadata;
  /** All but HBase's system namespace. */
  namespaces: (ScopeMetadata & { name: string })[];
  cluster: ScopeMetadata;
  policy?: PolicyDefinition;
}

export type MetadataSummary = Pick<BackupRecord, 'metadataSha256' | 'unreadMetadata'>;

export function getBackupMetadataPath(name: string): string {
  return `${metadataPaths.records}/${name}/metadata.json`;
}

/** Returns the checksum for the backup's record. */
export async function writeMetadataFile(store: Store, path: string, metadata: BackupMetadata): Promise<string> {
  await writeDocument(store, path, metadata);
  return computeChecksum(metadata);
}

export async function readMetadataFile(store: Store, path: string, sha256: string): Promise<BackupMetadata> {
  // The first read may have been corrupted in transit.
  for (const _ of [1, 2]) {
    const metadata = await ignoreErrorKinds(readDocument<BackupMetadata>(store, path), 'damaged');
    if (metadata && computeChecksum(metadata) === sha256) return metadata;
  }
  throw new SnapferryError(
    'damaged',
    `${path} in ${store.url} is missing, or does not match the checksum in its record.`,
    "Export the backup to that root again from another copy. The backup's rows are not affected.",
  );
}

/** Returns undefined if the backup has no metadata. */
export async function readBackupMetadata(
  store: Store,
  record: BackupRecord | undefined,
): Promise<BackupMetadata | undefined> {
  if (!record?.metadataSha256) return undefined;
  return readMetadataFile(store, getBackupMetadataPath(record.snapshot), record.metadataSha256);
}

function computeChecksum(metadata: BackupMetadata): string {
  return hash('sha256', JSON.stringify(metadata));
}
