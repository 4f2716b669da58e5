// Listing and deletion. Both carry keys in XML, which cannot represent every character of a key.

import { DeleteObjectCommand, DeleteObjectsCommand, ListObjectsV2Command } from '@aws-sdk/client-s3';
import pMap from 'p-map';
import { ignoreErrorKinds, SnapferryError } from '../../common/errors.ts';
import type { Listing } from '../store.ts';
import { getListedArchiveState, isArchiveClass } from './archive-state.ts';
import { getHttpStatus, isRequestRejected } from './errors.ts';
import { type ObjectClient, toFileInfo } from './object-client.ts';

const DELETES_PER_REQUEST = 1000;
const DELETE_CONCURRENCY = 16;
const METHOD_NOT_ALLOWED = 405;
const INVALID_IN_XML = /[\p{Cc}\ufffe\uffff]/u;

export async function listObjects(
  objects: ObjectClient,
  directory: string,
  cursor?: string,
  delimiter?: '/',
): Promise<Listing> {
  const page = await listKeys(objects, directory, cursor, delimiter);
  // Only a server that has archive storage classes is sent the header for the restore status.
  const { contents, prefixes, next } = page.contents.some(({ StorageClass }) => isArchiveClass(StorageClass))
    ? await listKeys(objects, directory, cursor, delimiter, ['RestoreStatus'])
    : page;
  // Hadoop marks a directory with an empty object whose key ends in a slash.
  const files = contents.filter(({ Key }) => !Key.endsWith('/'));
  return {
    files: files.map((object) =>
      toFileInfo(objects.getPath(object.Key), object.Size, object, getListedArchiveState(object)),
    ),
    directories: prefixes.map((prefix) => objects.getPath(prefix)),
    cursor: next,
  };
}

export async function removePrefix(objects: ObjectClient, directory: string): Promise<void> {
  let cursor: string | undefined;
  do {
    const { contents, next } = await listKeys(objects, directory, cursor);
    await removeKeys(
      objects,
      contents.map(({ Key }) => Key),
    );
    cursor = next;
  } while (cursor !== undefined);
}

export async function removeKeys(objects: ObjectClient, keys: string[]): Promise<void> {
  const { unfit: nonXmlKeys = [], plain: xmlKeys = [] } = Object.groupBy(keys, (key) =>
    INVALID_IN_XML.test(key) ? 'unfit' : 'plain',
  );
  await removeIndividually(objects, nonXmlKeys);
  for (let start = 0; start < xmlKeys.length; start += DELETES_PER_REQUEST) {
    const batch = xmlKeys.slice(start, start + DELETES_PER_REQUEST);
    if (objects.bucket.supportsBatchDelete && (await removeBatch(objects, batch))) continue;
    await removeIndividually(objects, batch);
    objects.bucket.supportsBatchDelete = false;
  }
}

/** False if the server does not implement DeleteObjects. Servers report that as 400, 405 or 501. */
async function removeBatch(objects: ObjectClient, keys: string[]): Promise<boolean> {
  const Delete = { Objects: keys.map((Key) => ({ Key })), Quiet: true };
  const response = await objects.send('remove', objects.getPath(keys[0] ?? ''), (client, { Bucket }, options) =>
    client.send(new DeleteObjectsCommand({ Bucket, Delete }), options).catch((error) => {
      const isUnsupported =
        getHttpStatus(error) === METHOD_NOT_ALLOWED || (isRequestRejected(error) && error.name !== 'BadDigest');
      if (!isUnsupported) throw error;
    }),
  );
  const failed = response?.Errors?.find(({ Code }) => Code !== 'NoSuchKey');
  if (!failed) return response !== undefined;
  const error = { name: failed.Code, message: failed.Message ?? '', $metadata: { httpStatusCode: 200 } };
  throw objects.translateError(error, 'remove', objects.getPath(failed.Key ?? ''));
}

/** Unlike AWS, Google Cloud Storage answers 404 for a missing key. */
async function removeIndividually(objects: ObjectClient, keys: string[]): Promise<void> {
  const removeKey = (Key: string): Promise<unknown> =>
    objects.send('remove', objects.getPath(Key), (client, { Bucket }, options) =>
      client.send(new DeleteObjectCommand({ Bucket, Key }), options),
    );
  await pMap(keys, (key) => ignoreErrorKinds(removeKey(key), 'not-found'), { concurrency: DELETE_CONCURRENCY });
}

/** An incomplete listing must be an error, because prune acts on the absence of keys. */
async function listKeys(
  objects: ObjectClient,
  directory: string,
  ContinuationToken?: string,
  Delimiter?: string,
  OptionalObjectAttributes?: 'RestoreStatus'[],
) {
  const input = {
    Prefix: objects.getPrefix(directory),
    Delimiter,
    ContinuationToken,
    OptionalObjectAttributes,
    EncodingType: 'url' as const,
  };
  const page = await objects.send('list', directory, (client, { Bucket }, options) =>
    client.send(new ListObjectsV2Command({ Bucket, ...input }), options),
  );
  const errorPrefix = `Cannot list s3://${objects.bucket.name}/${input.Prefix}`;
  if (page.IsTruncated === undefined)
    throw new SnapferryError('unavailable', `${errorPrefix}: the response is not a listing.`, 'Check the endpoint.');
  if (page.IsTruncated && !page.NextContinuationToken)
    throw new SnapferryError(
      'denied',
      `${errorPrefix}: the truncated response has no continuation token.`,
      'Use a server that supports ListObjectsV2.',
    );
  const decodeKey = (key = ''): string =>
    page.EncodingType === 'url' ? decodeURIComponent(key.replaceAll('+', ' ')) : key;
  return {
    contents: (page.Contents ?? []).map((object) => ({ ...object, Key: decodeKey(object.Key) })),
    prefixes: (page.CommonPrefixes ?? []).map(({ Prefix }) => decodeKey(Prefix)),
    next: page.IsTruncated ? page.NextContinuationToken : undefined,
  };
}
