import { hash, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { DeleteObjectCommand, PutObjectCommand, type PutObjectCommandInput } from '@aws-sdk/client-s3';
import { ignoreErrorKinds, SnapferryError } from '../../common/errors.ts';
import { awaitInOrder } from '../../common/for-each.ts';
import { withRetries } from '../retrying.ts';
import type { ServerCapabilities } from '../store.ts';
import type { Bucket } from './bucket.ts';
import { getHttpStatus, isChecksumMismatch, isRequestRejected } from './errors.ts';
import { ObjectClient } from './object-client.ts';
import { sendStreamed } from './payload.ts';

/** Google Cloud Storage and R2 allow one write per second to a key. */
const KEY_WRITE_INTERVAL_MS = 1100;

const capabilitiesByBucket = new WeakMap<Bucket, Promise<ServerCapabilities>>();

/** Probes once per process and bucket, with temporary objects in `staging`. */
export function getServerCapabilities(objects: ObjectClient, staging: string): Promise<ServerCapabilities> {
  let capabilities = capabilitiesByBucket.get(objects.bucket);
  if (!capabilities) {
    // Other callers share the result, so one caller's signal must not abort the probe.
    capabilities = probeServer(new ObjectClient(objects.root, undefined), `${staging}/probe-${randomUUID()}`);
    capabilitiesByBucket.set(objects.bucket, capabilities);
    capabilities.catch(() => capabilitiesByBucket.delete(objects.bucket));
  }
  return capabilities;
}

async function probeServer(objects: ObjectClient, prefix: string): Promise<ServerCapabilities> {
  const bytes = Buffer.from('probe');
  const ContentMD5 = hash('md5', bytes, 'base64');
  /** The objects that may exist, oldest first. */
  const writtenPaths = new Set<string>();

  /** Whether the write fails with an error that `isRejection` accepts. Each write has its own key, unless `path` is given. */
  const isWriteRejected = (
    input: Partial<PutObjectCommandInput>,
    isRejection: (error: unknown) => boolean,
    path = `${prefix}-${randomUUID().slice(0, 8)}`,
  ): Promise<boolean> =>
    objects.send('write', path, async (client, object) => {
      const isNew = !writtenPaths.has(path);
      writtenPaths.add(path);
      try {
        await client.send(new PutObjectCommand({ ...object, ...objects.encryption, Body: bytes, ...input }));
        return false;
      } catch (error) {
        if (!isRejection(error)) throw error;
        if (isNew) writtenPaths.delete(path);
        return true;
      }
    });
  const isStreamRejected = async (crcSeed: number): Promise<boolean> =>
    (await sendStreamed(bytes, (payload) => isWriteRejected(payload, isRequestRejected), crcSeed)).response;

  try {
    const results = await awaitInOrder([
      // One rejection of a valid write may be caused by corruption in transit.
      isStreamRejected(0).then(async (isRejected) => !(isRejected && (await isStreamRejected(0)))),
      isStreamRejected(1),
      isWriteRejected({ ChecksumCRC32C: 'AAAAAA==' }, isRequestRejected),
    ]);
    const checksCrc = results.every(Boolean);
    if (!checksCrc) {
      await isWriteRejected({ ContentMD5 }, () => false);
      if (!(await isWriteRejected({ ContentMD5: hash('md5', '', 'base64') }, isChecksumMismatch))) {
        throw new SnapferryError(
          'denied',
          `The server of bucket ${objects.bucket.name} checks neither CRC32C nor MD5 of what it is sent.`,
          'Use a server that checks one of them.',
        );
      }
    }
    let status: number | undefined;
    const [existingPath] = writtenPaths;
    const isConditionRejected = (error: unknown): boolean => {
      status = getHttpStatus(error);
      return status === 412 || (isRequestRejected(error) && !isChecksumMismatch(error));
    };
    const writeConditionally = (): Promise<boolean> =>
      isWriteRejected({ ContentMD5, IfNoneMatch: '*' }, isConditionRejected, existingPath);
    // Only this check needs a second write to a key. The delay applies only after a rate limit error.
    await writeConditionally().catch(async (error) => {
      if (status !== 429 && status !== 503) throw error;
      await sleep(KEY_WRITE_INTERVAL_MS);
      status = undefined;
      await writeConditionally();
    });
    return { checksum: checksCrc ? 'crc32c' : 'md5', conditionalWrites: status === 412 };
  } finally {
    for (const path of writtenPaths) {
      await ignoreErrorKinds(
        // A server may close the connection after a rejected write.
        withRetries(() =>
          objects.send('remove', path, (client, object) => client.send(new DeleteObjectCommand(object))),
        ),
        'denied',
        'unavailable',
        'not-found',
      );
    }
  }
}
