export type ErrorKind =
  /** The command or its arguments are invalid. */
  | 'usage'
  /** Stored data is missing, truncated or corrupt. */
  | 'damaged'
  /** Continuing would destroy data or exceed a documented limit. */
  | 'refused'
  /** Intact data that cannot be decoded: a missing key, an unsupported encoding. */
  | 'undecodable'
  | 'not-found'
  | 'exists'
  /** A store rejects the request until an operator fixes credentials, permissions or space. */
  | 'denied'
  /** A transient error. Only this kind is retried. */
  | 'unavailable'
  | 'cancelled'
  /** A bug in snapferry. */
  | 'internal';

/** Narrows an `ErrorKind`. */
export type ErrorCode =
  /** The store has no free space or quota. */
  | 'storage-full'
  /** The object is in an archive storage class. */
  | 'archived'
  /** The server accepted the credentials, and they lack the permission. */
  | 'access-denied'
  | 'no-such-bucket'
  | 'no-such-upload'
  /** The content of a store file failed a check. The error's `path` is its `StoreFile.path`. */
  | 'invalid-content';

/** The properties of an error that callers branch on. They never parse its message. */
export interface ErrorDetails extends ErrorOptions {
  code?: ErrorCode;
  /** The root that the error is about. */
  url?: string;
  /** The file that the error is about: relative to `url`, or else a local path. */
  path?: string;
}

/** An error that an operator can act on: `message` names the cause and `hint` the next step. Neither contains a secret. */
export class SnapferryError extends Error implements ErrorDetails {
  readonly kind: ErrorKind;
  readonly hint?: string;
  readonly code?: ErrorCode;
  readonly url?: string;
  readonly path?: string;
  override readonly name = 'SnapferryError';

  constructor(kind: ErrorKind, message: string, hint?: string, details: ErrorDetails = {}) {
    super(message, details);
    this.kind = kind;
    this.hint = hint;
    ({ code: this.code, url: this.url, path: this.path } = details);
  }
}

/** Thrown by a decoder that does not know its file. The message is a clause, to which the caller adds the file's name. */
export class DecodeError extends SnapferryError {}

export function hasKind(error: unknown, ...kinds: ErrorKind[]): error is SnapferryError {
  return error instanceof SnapferryError && kinds.includes(error.kind);
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is SnapferryError {
  return error instanceof SnapferryError && codes.some((code) => code === error.code);
}

/** Resolves to undefined if `operation` fails with one of `kinds`. */
export async function ignoreErrorKinds<T>(operation: Promise<T>, ...kinds: ErrorKind[]): Promise<T | undefined> {
  try {
    return await operation;
  } catch (error) {
    if (hasKind(error, ...kinds)) return undefined;
    throw error;
  }
}

/** Retries once on `damaged`, because the bytes may have been corrupted in transit rather than at rest. */
export async function retryIfDamaged<T>(operation: () => Promise<T>): Promise<T> {
  try {
    return await operation();
  } catch (error) {
    if (!hasKind(error, 'damaged')) throw error;
    return operation();
  }
}
