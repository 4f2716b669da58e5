import type { _Object, HeadObjectOutput } from '@aws-sdk/client-s3';
import type { FileInfo } from '../store.ts';

type ArchiveState = FileInfo['archiveState'];

/** GLACIER_IR is not among them: its objects are readable. */
export function isArchiveClass(storageClass: string | undefined): boolean {
  return storageClass === 'GLACIER' || storageClass === 'DEEP_ARCHIVE';
}

/** `RestoreStatus` is present only if the listing requested it. */
export function getListedArchiveState({ StorageClass, RestoreStatus }: _Object): ArchiveState {
  if (StorageClass === 'INTELLIGENT_TIERING') return 'unknown';
  if (!isArchiveClass(StorageClass)) return undefined;
  return RestoreStatus?.IsRestoreInProgress === false ? 'restored' : 'archived';
}

export function getHeadArchiveState({ StorageClass, ArchiveStatus, Restore }: HeadObjectOutput): ArchiveState {
  if (!isArchiveClass(StorageClass) && !ArchiveStatus) return undefined;
  return Restore?.includes('ongoing-request="false"') ? 'restored' : 'archived';
}
