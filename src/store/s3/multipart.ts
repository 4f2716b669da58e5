import {
  AbortMultipartUploadCommand,
  type CompletedPart,
  CompleteMultipartUploadCommand,
  CreateMultipartUploadCommand,
  ListMultipartUploadsCommand,
  type ListMultipartUploadsOutput,
  paginateListParts,
  type StorageClass,
} from '@aws-sdk/client-s3';
import { hasKind, ignoreErrorKinds, SnapferryError } from '../../common/errors.ts';
import {
  type FileInfo,
  getPartSize,
  type PendingUpload,
  type ResumePoint,
  type Upload,
  type WriteOptions,
} from '../store.ts';
import { isChecksumMismatch } from './errors.ts';
import { type ObjectClient, toFileInfo } from './object-client.ts';
import { encodeCrc } from './payload.ts';

interface MultipartRequest<Part> {
  path: string;
  size: number;
  options: WriteOptions;
  resume: ResumePoint | undefined;
  /** Whether parts carry a CRC32C. */
  withCrc: boolean;
  /** Fails if the object may not be written. Returns the precondition of the write. */
  condition(): Promise<{ IfNoneMatch?: string }>;
  sendPart(part: Part, slot: { UploadId: string; PartNumber: number }, offset: number): Promise<CompletedPart>;
}

interface Session {
  UploadId: string;
  /** The server combines the part checksums and verifies the full object. */
  checksWhole: boolean;
  withCrc: boolean;
}

export async function openMultipart<Part>(
  objects: ObjectClient,
  request: MultipartRequest<Part>,
): Promise<Upload<Part>> {
  const { path, size } = request;
  const { session, parts } = (await resumeUpload(objects, request)) ?? {
    session: await createUpload(objects, request),
    parts: [],
  };
  const { UploadId } = session;

  async function append(part: Part): Promise<string> {
    const PartNumber = parts.length + 1;
    parts.push({
      PartNumber,
      ...(await request.sendPart(part, { UploadId, PartNumber }, parts.length * getPartSize(size))),
    });
    return JSON.stringify(session);
  }

  async function commit(crc32c: number): Promise<FileInfo> {
    const fullObjectChecksum = session.checksWhole
      ? ({ ChecksumType: 'FULL_OBJECT', ChecksumCRC32C: encodeCrc(crc32c) } as const)
      : {};
    const input = {
      UploadId,
      MultipartUpload: { Parts: parts },
      ...fullObjectChecksum,
      ...(await request.condition()),
    };
    const { ETag } = await objects.send('write', path, async (client, object, options) => {
      try {
        return await client.send(new CompleteMultipartUploadCommand({ ...object, ...input }), options);
      } catch (error) {
        if (requiresNewUpload(error)) await abortUpload(objects, path, UploadId);
        throw error;
      }
    });
    return toFileInfo(path, size, { ETag: objects.requireEtag(path, ETag) });
  }

  const rethrowLostUpload = (error: unknown): never => {
    throw hasKind(error, 'not-found') ? new SnapferryError('unavailable', error.message) : error;
  };
  return {
    offset: parts.length * getPartSize(size),
    append: (part) => append(part).catch(rethrowLostUpload),
    commit: (crc32c) => commit(crc32c).catch(rethrowLostUpload),
    close: async () => {},
  };
}

export async function abortUploads(objects: ObjectClient, path: string): Promise<void> {
  for (let hasMore = true; hasMore;) {
    // MinIO finds uploads only by their full key, never by a shorter prefix.
    const page = await objects.send('list the uploads of', path, (client, { Bucket, Key }, options) =>
      client.send(new ListMultipartUploadsCommand({ Bucket, Prefix: Key }), options),
    );
    const matching = (page.Uploads ?? []).filter((upload) => upload.Key === objects.getKey(path));
    for (const { UploadId } of matching) await abortUpload(objects, path, UploadId);
    hasMore = page.IsTruncated === true && matching.length > 0;
  }
}

/** MinIO lists none by a prefix, and expires them by itself. An upload with no date counts as new. */
export async function listUploads(objects: ObjectClient, directory: string): Promise<PendingUpload[]> {
  const uploads: PendingUpload[] = [];
  const Prefix = objects.getPrefix(directory);
  for (let after: { KeyMarker?: string; UploadIdMarker?: string } | undefined = {}; after;) {
    const input = { Prefix, ...after };
    const page: ListMultipartUploadsOutput = await objects.send(
      'list the uploads in',
      directory,
      (client, { Bucket }, options) => client.send(new ListMultipartUploadsCommand({ Bucket, ...input }), options),
    );
    for (const { Key = '', Initiated = new Date() } of page.Uploads ?? [])
      if (Key.startsWith(Prefix)) uploads.push({ path: objects.getPath(Key), modified: Initiated.getTime() });
    const { IsTruncated, NextKeyMarker: KeyMarker, NextUploadIdMarker: UploadIdMarker } = page;
    after = IsTruncated && (KeyMarker || UploadIdMarker) ? { KeyMarker, UploadIdMarker } : undefined;
  }
  return uploads;
}

/** After a conflict, too, S3 requires a new upload of every part. */
function requiresNewUpload(error: unknown): boolean {
  return isChecksumMismatch(error) || ['InvalidPart', 'ConditionalRequestConflict'].includes((error as Error).name);
}

async function createUpload(
  objects: ObjectClient,
  { path, options, withCrc }: MultipartRequest<never>,
): Promise<Session> {
  const checksum = withCrc ? ({ ChecksumAlgorithm: 'CRC32C', ChecksumType: 'FULL_OBJECT' } as const) : {};
  const input = { ...objects.encryption, ...checksum, StorageClass: options.storageClass as StorageClass };
  const { UploadId = '', ChecksumType } = await objects.sendCommand('write', path, CreateMultipartUploadCommand, input);
  return { UploadId, checksWhole: withCrc && ChecksumType === 'FULL_OBJECT', withCrc };
}

async function resumeUpload(
  objects: ObjectClient,
  { path, size, resume, withCrc }: MultipartRequest<never>,
): Promise<{ session: Session; parts: CompletedPart[] } | undefined> {
  if (!resume) return undefined;
  const session: Session = JSON.parse(resume.token);
  const expectedPartCount = resume.offset / getPartSize(size);
  const parts: CompletedPart[] = [];
  const listing = objects.send('list the parts of', path, async (client, object, options) => {
    for await (const page of paginateListParts({ client }, { ...object, UploadId: session.UploadId }, options)) {
      for (const { PartNumber, ETag, ChecksumCRC32C, Size } of page.Parts ?? []) {
        if (PartNumber !== parts.length + 1 || PartNumber > expectedPartCount || Size !== getPartSize(size)) continue;
        parts.push({ PartNumber, ETag, ChecksumCRC32C: withCrc ? ChecksumCRC32C : undefined });
      }
      if (!page.IsTruncated) break;
    }
  });
  await ignoreErrorKinds(listing, 'not-found');
  return parts.length === expectedPartCount && session.withCrc === withCrc ? { session, parts } : undefined;
}

async function abortUpload(objects: ObjectClient, path: string, UploadId: string | undefined): Promise<void> {
  const aborting = objects.sendCommand('abort an upload of', path, AbortMultipartUploadCommand, { UploadId });
  await ignoreErrorKinds(aborting, 'not-found');
}
