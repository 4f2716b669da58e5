// Stores a backup's metadata in the destination. It is staged until the snapshot is published.
import {
  type BackupMetadata,
  getBackupMetadataPath,
  type MetadataSummary,
  readMetadataFile,
  writeMetadataFile,
} from '../../repository/backup-metadata.ts';
import { type ExportContext, getRunDirectory } from './context.ts';

/** Returns the checksum. */
export function stageMetadata(context: ExportContext, metadata: BackupMetadata): Promise<string> {
  return writeMetadataFile(context.destination, getStagedPath(context), metadata);
}

/**
 * Writes the metadata that the run has staged, or that its source has, beside the record. Without `incoming`, the backup
 * keeps the metadata of its `previous` record. Returns the fields for the record.
 */
export async function publishMetadata(
  context: ExportContext,
  incoming: MetadataSummary | undefined,
  previous: MetadataSummary | undefined,
): Promise<MetadataSummary> {
  const { job, source, destination } = context;
  const sha256 = incoming?.metadataSha256;
  if (!incoming || !sha256)
    return { metadataSha256: previous?.metadataSha256, unreadMetadata: previous?.unreadMetadata };
  // An earlier attempt has written the record, and may have removed the staged file.
  if (job.metadata && previous?.metadataSha256 === sha256) return incoming;
  const metadata = job.metadata
    ? await readMetadataFile(destination, getStagedPath(context), sha256)
    : await readMetadataFile(source, getBackupMetadataPath(job.snapshot), sha256);
  await writeMetadataFile(destination, getBackupMetadataPath(job.target), metadata);
  return incoming;
}

function getStagedPath(context: ExportContext): string {
  return `${getRunDirectory(context)}/metadata.json`;
}
