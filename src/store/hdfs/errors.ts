import { type ErrorCode, type ErrorDetails, type ErrorKind, SnapferryError } from '../../common/errors.ts';

const QUOTA_HINT = 'Raise the quota or free some space, then run the same command again: it resumes where it stopped.';
export const PERMISSION_HINT =
  'Check its owner and permissions, and the identity of the worker: HADOOP_USER_NAME or its Kerberos principal.';
export const NAME_SERVICE_HINT = 'If that is a name service, set HADOOP_CONF_DIR for the worker.';

/** Tried in order on `exception: message`, because HDFS nests exceptions and returns most of them as 403. */
const ERROR_PATTERNS: [pattern: RegExp, kind: ErrorKind, exception?: string, hint?: string, code?: ErrorCode][] = [
  [/StandbyException|ObserverRetryOnActive|is not supported in state standby/, 'unavailable', 'Standby'],
  // A NameNode takes minutes to load its image, while the other one serves.
  [/is in startup mode|still not started|Namesystem has not been ini?tialized/, 'unavailable', 'Standby'],
  [/^(Retriable|SafeMode)Exception/, 'unavailable'],
  [/InvalidToken/, 'denied', 'InvalidToken', 'Give the worker a fresh delegation token, or Kerberos credentials.'],
  [/^(AlreadyBeingCreated|RecoveryInProgress)Exception/, 'unavailable', 'Leased'],
  [/^ParentNotDirectoryException|is not a directory\)/, 'denied', 'NotDirectory', 'Check the path of the root.'],
  [/^FileNotFoundException/, 'not-found'],
  [/^(FileAlreadyExists|PathIsNotEmptyDirectory)Exception|must both be directories|directory is not empty/, 'exists'],
  [
    /^\w*QuotaExceededException|^QuotaByStorageType|^MaxDirectoryItems/,
    'denied',
    undefined,
    QUOTA_HINT,
    'storage-full',
  ],
  [/^(\w*AccessControl|Security|Authorization|Authentication)Exception/, 'denied', undefined, PERMISSION_HINT],
  [/^SnapshotException.*already a snapshot|^OMException: Snapshot already exists/, 'exists'],
  [
    /^SnapshotException.*snapshot does not exist|^OMException: Snapshot (does not exist|is already deleted)/,
    'not-found',
  ],
  [/^OMException.*quota/i, 'denied', undefined, QUOTA_HINT, 'storage-full'],
  [/^OMException.*(permission|limit)/i, 'denied'],
  [/^OMException.*(Invalid|OBJECT_STORE|(Bucket|Volume) .*not (found|exist))/i, 'usage'],
  [
    /^(\w*IllegalArgument|InvalidPath|UnsupportedOperation|RpcNoSuchMethod|QueryParam|PathComponentTooLong|Snapshot)Exception/,
    'usage',
  ],
  [/^UnknownCryptoProtocolVersionException/, 'refused', 'EncryptionZone'],
  [/is less than configured minimum value/, 'usage'],
];

/** `reason` is the name of Hadoop's exception, a name from `ERROR_PATTERNS`, or `Network`. */
export class HdfsError extends SnapferryError {
  reason: string;
  /** The server's `exception: message`. */
  remoteText = '';

  constructor(kind: ErrorKind, message: string, reason: string, hint?: string, details?: ErrorDetails) {
    super(kind, message, hint, details);
    this.reason = reason;
  }
}

export function hasReason(error: unknown, ...reasons: string[]): error is HdfsError {
  return error instanceof HdfsError && reasons.includes(error.reason);
}

export function hasRemoteText(error: unknown, text: string): error is HdfsError {
  return error instanceof HdfsError && error.remoteText.includes(text);
}

/** Classifies a Java exception. `cause` is the first line of its message, free of secrets. */
export function createExceptionError(action: string, exception: string, cause: string): HdfsError {
  const remoteText = `${exception}: ${cause.replace(/\.\s*$/, '')}`;
  const [, kind = 'unavailable', reason = exception, hint, code] =
    ERROR_PATTERNS.find(([pattern]) => pattern.test(remoteText)) ?? [];
  const details = { code: code ?? (cause.includes('Permission denied') ? 'access-denied' : undefined) };
  const message = `Cannot ${action}: ${cause.replace(/\.\s*$/, '')} (${exception}).`;
  return Object.assign(new HdfsError(kind, message, reason, hint, details), { remoteText });
}
