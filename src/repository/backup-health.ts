// The one definition of a good backup. Every command that chooses, counts or displays backups uses it.
import { isInFuture } from '../common/clock-skew.ts';
import type { FileInfo } from '../store/store.ts';
import { describeFileMismatch } from './file-states.ts';
import type { Receipt } from './receipts.ts';
import type { BackupRecord } from './record.ts';

/** In ascending order of severity. `missing` includes a wrong length. */
const FILE_ERROR_KINDS = ['archived', 'missing', 'corrupt'] as const;

/** Why a reader cannot use one file of a backup. */
export interface FileError {
  kind: (typeof FILE_ERROR_KINDS)[number];
  path: string;
  reason: string;
  /** For `missing`, if the manifest or a receipt gives it. */
  expectedSize?: number;
}

export interface BackupHealth {
  /** `unchecked`: the snapshot has no record, as after ExportSnapshot. */
  state: 'good' | 'damaged' | 'archived' | 'future-dated' | 'unchecked';
  /** A sentence. Absent for `good` and `unchecked`. */
  fault?: string;
  /** The backup is not good, but no check has found its data lost, so retention must not discard it as failed. */
  isRecoverable?: true;
}

export const ARCHIVED_REASON = 'is in an archive storage class and cannot be read';

/** Uses only a listing and a receipt. `size` is the length in the manifest. */
export function getFileError(
  { path, size }: { path: string; size?: number },
  finding: { file?: FileInfo; receipt?: Receipt },
): FileError | undefined {
  const { file, receipt } = finding;
  const reason = describeFileMismatch({ size }, finding);
  if (reason) return { kind: 'missing', path, reason, expectedSize: size ?? receipt?.size };
  if (receipt?.state) return { kind: 'corrupt', path, reason: 'an earlier check found it damaged' };
  return file?.archiveState === 'archived' ? { kind: 'archived', path, reason: ARCHIVED_REASON } : undefined;
}

export function pickWorseError(first: FileError | undefined, second: FileError | undefined): FileError | undefined {
  const getSeverity = (error?: FileError): number => (error ? FILE_ERROR_KINDS.indexOf(error.kind) : -1);
  return getSeverity(second) > getSeverity(first) ? second : first;
}

/** `record` must match the snapshot's manifest, and `fileError` is the most severe error among its files. */
export function getBackupHealth(
  creationTime: number,
  record: BackupRecord | undefined,
  fileError: FileError | undefined,
): BackupHealth {
  const fault = fileError && `${fileError.path}: ${fileError.reason}.`;
  if (fileError?.kind === 'corrupt') return { state: 'damaged', fault };
  if (fileError?.kind === 'missing') return { state: 'damaged', fault, isRecoverable: record?.passed || undefined };
  if (record && hasFailedCheck(record)) return { state: 'damaged', fault: 'It failed a check.' };
  if (fileError) return { state: 'archived', fault, isRecoverable: true };
  const dateError = describeFutureDate(creationTime, record);
  if (dateError) return { state: 'future-dated', fault: dateError, isRecoverable: true };
  return { state: record ? 'good' : 'unchecked' };
}

/** Damage to files does not count here: it ends when they are repaired, which the export of another backup may do. */
export function hasFailedCheck({ passed, damageScope }: BackupRecord): boolean {
  return !passed && damageScope !== 'files';
}

/** A snapshot that is dated after its own export stays misdated when that date has passed. */
export function describeFutureDate(
  creationTime: number,
  record?: Pick<BackupRecord, 'finishedAt'>,
): string | undefined {
  const latestTime = Math.min(Date.now(), record ? Date.parse(record.finishedAt) : Infinity);
  if (!isInFuture(creationTime, latestTime)) return undefined;
  const [date, latestDate] = [creationTime, latestTime].map((time) => new Date(time).toISOString());
  return `The snapshot is dated ${date}, but it already existed at ${latestDate}. Check the source cluster's clock.`;
}
