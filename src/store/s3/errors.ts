import { type ErrorCode, type ErrorDetails, type ErrorKind, SnapferryError } from '../../common/errors.ts';

interface SdkError extends Error {
  code?: string;
  $metadata?: { httpStatusCode?: number };
  $response?: { headers?: Record<string, string> };
}

const CREDENTIALS_HINT =
  'Check the keys that the worker finds: AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or its profile.';
const PROXY_HINT = 'Check HTTPS_PROXY, NO_PROXY and fs.s3a.proxy.*.';
const EXPIRED_HINT = 'Renew the expired credentials, then run the same command again.';
const ARCHIVED_HINT = 'The object is archived. Restore it in S3 first.';
const STORAGE_FULL_HINT = 'Free some space, then run the same command again: it resumes where it stopped.';

type Classification = [kind: ErrorKind, hint?: string, code?: ErrorCode];

const ERRORS_BY_NAME: Record<string, Classification> = {
  NoSuchKey: ['not-found'],
  NotFound: ['not-found'],
  NoSuchUpload: ['not-found', undefined, 'no-such-upload'],
  PreconditionFailed: ['exists'],
  NoSuchBucket: ['denied', 'Create the bucket, or check its name and the endpoint.', 'no-such-bucket'],
  InvalidAccessKeyId: ['denied', CREDENTIALS_HINT],
  SignatureDoesNotMatch: ['denied', CREDENTIALS_HINT],
  CredentialsProviderError: ['denied', CREDENTIALS_HINT],
  InvalidToken: ['denied', CREDENTIALS_HINT],
  ExpiredToken: ['denied', EXPIRED_HINT],
  TokenRefreshRequired: ['denied', EXPIRED_HINT],
  AccessDenied: ['denied', 'Check the keys, and that their policy allows this on the bucket.', 'access-denied'],
  InvalidObjectState: ['denied', ARCHIVED_HINT, 'archived'],
  ObjectNotInActiveTierError: ['denied', ARCHIVED_HINT, 'archived'],
  XMinioStorageFull: ['denied', STORAGE_FULL_HINT, 'storage-full'],
  XMinioAdminBucketQuotaExceeded: ['denied', STORAGE_FULL_HINT, 'storage-full'],
  QuotaExceeded: ['denied', STORAGE_FULL_HINT, 'storage-full'],
  RequestTimeTooSkewed: ['unavailable', "Check this host's clock."],
  IncompleteBody: ['unavailable'],
  InvalidPart: ['unavailable'],
  ConditionalRequestConflict: ['unavailable'],
  OperationAborted: ['unavailable'],
  // These two can arrive inside a 200 response to a copy or a completion.
  InternalError: ['unavailable'],
  SlowDown: ['unavailable'],
};

export function getHttpStatus(error: unknown): number | undefined {
  return (error as SdkError).$metadata?.httpStatusCode;
}

export function isChecksumMismatch(error: unknown): boolean {
  const { name, message } = error as Error;
  // The SDK gives an error inside a 200 response the status 503.
  if (name === 'BadDigest') return true;
  return getHttpStatus(error) === 400 && /digest|checksum|SHA256Mismatch/i.test(`${name} ${message}`);
}

export function areCredentialsExpired(error: unknown): boolean {
  return ERRORS_BY_NAME[(error as Error).name]?.[1] === EXPIRED_HINT;
}

export function isCredentialProviderError(error: unknown): boolean {
  return (error as Error).name === 'CredentialsProviderError';
}

export function areCredentialsRejected(error: unknown): boolean {
  return areCredentialsExpired(error) || ERRORS_BY_NAME[(error as Error).name]?.[1] === CREDENTIALS_HINT;
}

/** Whether the server rejected the request itself. It also returns 400 for credentials, the region and overload. */
export function isRequestRejected(error: unknown): boolean {
  const isUnrelatedToRequest =
    areCredentialsRejected(error) || getRedirectRegion(error) || isOverloaded(error as Error);
  return [400, 411, 501].includes(getHttpStatus(error) ?? 0) && !isUnrelatedToRequest;
}

/** The bucket's region, from the response to a request in another region. */
export function getRedirectRegion(error: unknown): string | undefined {
  const { name, $response, Region } = error as SdkError & { Region?: string };
  const isWrongRegion =
    [301, 307].includes(getHttpStatus(error) ?? 0) ||
    ['AuthorizationHeaderMalformed', 'IllegalLocationConstraintException'].includes(name);
  return isWrongRegion ? ($response?.headers?.['x-amz-bucket-region'] ?? Region) : undefined;
}

/** `action` reads like "read s3://bucket/key". */
export function translateS3Error(error: unknown, action: string, location: ErrorDetails): SnapferryError {
  const { name, message, code } = error as SdkError;
  const status = getHttpStatus(error);
  const cause = status === undefined ? message || code : `${message.replace(/\.$/, '')} (${name}, HTTP ${status})`;
  const [kind, hint, errorCode] = ERRORS_BY_NAME[name] ?? classifyError(error as SdkError, status);
  // An error response is not attached as the cause: it can quote the signed request, session token included.
  const details = { ...location, code: errorCode, ...(status === undefined && { cause: error }) };
  return new SnapferryError(kind, `Cannot ${action}: ${cause}.`, hint, details);
}

function classifyError(error: SdkError, status: number | undefined): Classification {
  if (status === undefined) {
    if (/CERT|SELF_SIGNED|UNABLE_TO_VERIFY/.test(error.code ?? ''))
      return ['denied', 'For a private CA, set NODE_EXTRA_CA_CERTS to its PEM file.'];
    if (error.code === 'ERR_PROXY_TUNNEL')
      return [/ 40[37] /.test(error.message) ? 'denied' : 'unavailable', PROXY_HINT];
    if (error.code === 'EPROTO') return ['denied', 'If the server uses plain HTTP, write the endpoint with http://.'];
    if (error.code === 'ERR_INVALID_CHAR') return ['denied', 'Remove the line break from the keys or the token.'];
    return ['unavailable', 'Check the endpoint, and that the server is up.'];
  }
  if (status === 507) return ['denied', STORAGE_FULL_HINT, 'storage-full'];
  if (status === 401 || status === 403) return ['denied', CREDENTIALS_HINT];
  // Invalid XML from S3 itself was corrupted in transit. From any other server it indicates a wrong endpoint.
  if (error.$response?.headers?.['x-amz-request-id'] && /Deserialization error/.test(error.message))
    return ['unavailable'];
  const isTransient = status < 300 || [307, 408, 429].includes(status) || (status >= 500 && status !== 501);
  if (isTransient || isOverloaded(error) || isChecksumMismatch(error)) return ['unavailable'];
  return ['denied', 'Check the endpoint and the settings of the bucket.'];
}

function isOverloaded({ name }: Error): boolean {
  return /^RequestTimeout$|Throttling/.test(name);
}
