import type { $Command, S3ClientResolvedConfig, ServiceInputTypes, ServiceOutputTypes } from '@aws-sdk/client-s3';
import { GetObjectCommand, HeadObjectCommand, type HeadObjectOutput, type S3Client } from '@aws-sdk/client-s3';
import { SnapferryError } from '../../common/errors.ts';
import type { Root } from '../root.ts';
import { type FileInfo, joinPath } from '../store.ts';
import { Bucket } from './bucket.ts';
import { getHttpStatus } from './errors.ts';

export const RANGE_NOT_SATISFIABLE = 416;

type Request<Result> = (
  client: S3Client,
  object: { Bucket: string; Key: string },
  options: { abortSignal?: AbortSignal },
) => Promise<Result>;

/** Sends requests about the objects of one root. */
export class ObjectClient {
  readonly root: Root;
  readonly signal: AbortSignal | undefined;
  readonly bucket: Bucket;
  /** The parameters of every request that creates an object. */
  readonly encryption: { ServerSideEncryption?: NonNullable<Root['s3']>['encryption']; SSEKMSKeyId?: string };

  constructor(root: Root, signal: AbortSignal | undefined) {
    this.root = root;
    this.signal = signal;
    this.bucket = Bucket.getShared(root);
    const { encryption, kmsKeyId } = root.s3 ?? {};
    this.encryption = { ServerSideEncryption: encryption ?? (kmsKeyId ? 'aws:kms' : undefined), SSEKMSKeyId: kmsKeyId };
  }

  getKey(path: string): string {
    return joinPath(this.root.path.slice(1), path);
  }

  getPrefix(directory: string): string {
    return this.getKey(directory) && `${this.getKey(directory)}/`;
  }

  getPath(key: string): string {
    return key.slice(this.getPrefix('').length).replace(/\/$/, '');
  }

  /** `bodySignal` is aborted, with the cause, when the request's body fails. */
  async send<Result>(verb: string, path: string, request: Request<Result>, bodySignal?: AbortSignal): Promise<Result> {
    this.signal?.throwIfAborted();
    const controller = new AbortController();
    const abort = (): void => controller.abort();
    for (const signal of [this.signal, bodySignal]) signal?.addEventListener('abort', abort);
    try {
      const object = { Bucket: this.bucket.name, Key: this.getKey(path) };
      return await this.bucket.call(verb, object.Key, (client) =>
        request(client, object, { abortSignal: controller.signal }),
      );
    } catch (error) {
      bodySignal?.throwIfAborted();
      throw this.translateError(error, verb, path);
    } finally {
      this.signal?.removeEventListener('abort', abort);
    }
  }

  /** Sends one command about the object at `path`. */
  sendCommand<Input extends ServiceInputTypes, Output extends ServiceOutputTypes>(
    verb: string,
    path: string,
    Command: new (
      input: Input,
    ) => $Command<Input, Output, S3ClientResolvedConfig, ServiceInputTypes, ServiceOutputTypes>,
    input: Omit<Input, 'Bucket' | 'Key'>,
    bodySignal?: AbortSignal,
  ): Promise<Output> {
    const request: Request<Output> = (client, object, options) =>
      client.send(new Command({ ...object, ...input } as Input), options);
    return this.send(verb, path, request, bodySignal);
  }

  head(path: string): Promise<HeadObjectOutput> {
    return this.send('read', path, async (client, object, options) => {
      const head = (): Promise<HeadObjectOutput> => client.send(new HeadObjectCommand(object), options);
      try {
        return await head();
      } catch (error) {
        if (![400, 403].includes(getHttpStatus(error) ?? 0)) throw error;
      }
      // A rejected HEAD has no body that identifies the cause: a policy, the credentials, the clock or the region.
      await client.send(new GetObjectCommand({ ...object, Range: 'bytes=0-0' }), options).then(
        ({ Body }) => Body?.transformToByteArray(),
        (error) => getHttpStatus(error) === RANGE_NOT_SATISFIABLE || Promise.reject(error),
      );
      return head();
    });
  }

  /** A copy or a completion returns 200 before it starts, so only the ETag in its response confirms success. */
  requireEtag(path: string, etag: string | undefined): string {
    if (etag) return etag;
    throw new SnapferryError(
      'unavailable',
      `S3 did not confirm the write of s3://${this.bucket.name}/${this.getKey(path)}.`,
    );
  }

  translateError(error: unknown, verb: string, path: string): unknown {
    return this.signal?.aborted ? this.signal.reason : this.bucket.translateError(error, verb, this.getKey(path));
  }
}

export function toFileInfo(
  path: string,
  size = 0,
  object: { ETag?: string; LastModified?: Date },
  archiveState?: FileInfo['archiveState'],
): FileInfo {
  // Servers differ in whether they quote an ETag, even between two calls.
  const version = (object.ETag ?? '').replaceAll('"', '');
  return {
    path,
    size,
    version,
    modified: object.LastModified?.getTime() ?? Date.now(),
    ...(archiveState && { archiveState }),
  };
}
