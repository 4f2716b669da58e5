import { addAbortSignal, type Readable } from 'node:stream';
import { GetObjectCommand, PutObjectCommand, type StorageClass, UploadPartCommand } from '@aws-sdk/client-s3';
import { ignoreErrorKinds, SnapferryError } from '../../common/errors.ts';
import { readLargeChunks } from '../large-chunks.ts';
import { formatRootUrl, type Root } from '../root.ts';
import {
  type Body,
  type Copier,
  DEFAULT_STAGING,
  type FileInfo,
  type Listing,
  type Locks,
  type PendingUpload,
  type Range,
  type ResumePoint,
  type ServerCapabilities,
  type Store,
  type StoreOptions,
  type Upload,
  type WriteOptions,
} from '../store.ts';
import { getHeadArchiveState } from './archive-state.ts';
import { createServerSideCopier } from './copier.ts';
import { getHttpStatus } from './errors.ts';
import { listObjects, removeKeys, removePrefix } from './keys.ts';
import { createObjectLocks } from './locks.ts';
import { abortUploads, listUploads, openMultipart } from './multipart.ts';
import { ObjectClient, RANGE_NOT_SATISFIABLE, toFileInfo } from './object-client.ts';
import { sendWithChecksum } from './payload.ts';
import { resolveS3Settings } from './s3-root.ts';
import { getServerCapabilities } from './server-capabilities.ts';

export class S3Store implements Store {
  private readonly options: StoreOptions;
  readonly url: string;
  readonly locks: Locks;
  private readonly objects: ObjectClient;

  constructor(root: Root, options: StoreOptions) {
    this.options = options;
    this.objects = new ObjectClient(resolveS3Settings(root), options.signal);
    this.url = formatRootUrl(this.objects.root);
    this.locks = createObjectLocks(this.objects);
  }

  async stat(path: string): Promise<FileInfo | undefined> {
    const head = await ignoreErrorKinds(this.objects.head(path), 'not-found');
    return head && toFileInfo(path, head.ContentLength, head, getHeadArchiveState(head));
  }

  list(directory: string, cursor?: string): Promise<Listing> {
    return listObjects(this.objects, directory, cursor, '/');
  }

  listDeep(directory: string, cursor?: string): Promise<Listing> {
    return listObjects(this.objects, directory, cursor);
  }

  async *read(path: string, range?: Range): AsyncGenerator<Uint8Array> {
    if (range?.length === 0) return;
    const Range = range && `bytes=${range.offset}-${range.length === undefined ? '' : range.offset + range.length - 1}`;
    const response = await this.objects.send('read', path, (client, object, options) =>
      client
        .send(new GetObjectCommand({ ...object, Range, ChecksumMode: range ? undefined : 'ENABLED' }), options)
        .catch((error) => {
          if (getHttpStatus(error) !== RANGE_NOT_SATISFIABLE) throw error;
        }),
    );
    if (!response) return;
    const { signal } = this.options;
    try {
      const body = response.Body as Readable;
      yield* readLargeChunks(signal ? addAbortSignal(signal, body) : body, range?.chunkBytes);
    } catch (error) {
      throw this.objects.translateError(error, 'read', path);
    }
  }

  async write(path: string, body: Body, options: WriteOptions = {}): Promise<FileInfo> {
    const input = {
      ...this.objects.encryption,
      ...(await this.getPrecondition(path, options)),
      StorageClass: options.storageClass as StorageClass,
    };
    const { response } = await sendWithChecksum(body, (await this.probeServer()).checksum, (payload, bodySignal) =>
      this.objects.sendCommand('write', path, PutObjectCommand, { ...input, ...payload }, bodySignal),
    );
    return toFileInfo(path, body.length, response);
  }

  async upload(path: string, size: number, options: WriteOptions = {}, resume?: ResumePoint): Promise<Upload> {
    const { checksum } = await this.probeServer();
    return openMultipart(this.objects, {
      path,
      size,
      options,
      resume,
      withCrc: checksum === 'crc32c',
      condition: () => this.getPrecondition(path, options, true),
      sendPart: async (part: Body, slot) => {
        const { response, crc32c } = await sendWithChecksum(part, checksum, (payload, bodySignal) =>
          this.objects.sendCommand('write', path, UploadPartCommand, { ...slot, ...payload }, bodySignal),
        );
        return { ETag: response.ETag, ChecksumCRC32C: crc32c };
      },
    });
  }

  abortUploads(path: string): Promise<void> {
    return abortUploads(this.objects, path);
  }

  listUploads(directory: string): Promise<PendingUpload[]> {
    return listUploads(this.objects, directory);
  }

  createCopier(source: Root): Copier | undefined {
    if (source.scheme !== 's3') return undefined;
    const [destinationSettings, sourceSettings] = [this.objects.root.s3, resolveS3Settings(source).s3];
    const sameAccount =
      destinationSettings?.endpoint === sourceSettings?.endpoint &&
      destinationSettings?.profile === sourceSettings?.profile;
    return sameAccount ? createServerSideCopier(this.objects, source, this.getPrecondition.bind(this)) : undefined;
  }

  remove(paths: string[]): Promise<void> {
    return removeKeys(
      this.objects,
      paths.map((path) => this.objects.getKey(path)),
    );
  }

  removeDirectory(directory: string): Promise<void> {
    return removePrefix(this.objects, directory);
  }

  probeServer(): Promise<ServerCapabilities> {
    return getServerCapabilities(this.objects, this.options.staging ?? DEFAULT_STAGING);
  }

  /** The probe tests the precondition only on PutObject, so other writes set `alwaysStat`. */
  private async getPrecondition(
    path: string,
    options: WriteOptions,
    alwaysStat = false,
  ): Promise<{ IfNoneMatch?: string }> {
    if (options.replace) return {};
    const { conditionalWrites } = await this.probeServer();
    if ((alwaysStat || !conditionalWrites) && (await this.stat(path))) {
      throw new SnapferryError('exists', `${path} already exists in ${this.url}.`);
    }
    return conditionalWrites ? { IfNoneMatch: '*' } : {};
  }
}
