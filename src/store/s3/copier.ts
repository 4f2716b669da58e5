import { CopyObjectCommand, type StorageClass, UploadPartCopyCommand } from '@aws-sdk/client-s3';
import { hasKind, SnapferryError } from '../../common/errors.ts';
import type { Root } from '../root.ts';
import { type Copier, type FileInfo, joinPath, type WriteOptions } from '../store.ts';
import { openMultipart } from './multipart.ts';
import { type ObjectClient, toFileInfo } from './object-client.ts';

type Condition = (path: string, options: WriteOptions, always: true) => Promise<{ IfNoneMatch?: string }>;

/** Copies from another root at the same endpoint. `condition` fails if a path may not be written. */
export function createServerSideCopier(objects: ObjectClient, source: Root, condition: Condition): Copier {
  const getCopySource = (file: FileInfo): { CopySource: string; CopySourceIfMatch: string } => ({
    CopySource: joinPath(source.authority, source.path.slice(1), file.path)
      .split('/')
      .map(encodeURIComponent)
      .join('/'),
    CopySourceIfMatch: `"${file.version}"`,
  });
  // The only precondition is on the source, so a failed one means that the source has changed.
  const rethrowSourceChange = (error: unknown): never => {
    const isOfSource = hasKind(error, 'exists', 'not-found') && error.code !== 'no-such-upload';
    throw isOfSource ? new SnapferryError('refused', error.message) : error;
  };

  return {
    async copy(file, path, options) {
      await condition(path, options, true);
      const input = {
        ...getCopySource(file),
        ...objects.encryption,
        StorageClass: options.storageClass as StorageClass,
      };
      const { CopyObjectResult } = await objects
        .sendCommand('copy to', path, CopyObjectCommand, input)
        .catch(rethrowSourceChange);
      return toFileInfo(path, file.size, { ETag: objects.requireEtag(path, CopyObjectResult?.ETag) });
    },

    upload: (file, path, options, resume) =>
      openMultipart(objects, {
        path,
        size: file.size,
        options,
        resume,
        // MinIO rejects copied parts in an upload that expects checksums.
        withCrc: false,
        condition: () => condition(path, options, true),
        async sendPart(length: number, slot, offset) {
          const input = { ...getCopySource(file), ...slot, CopySourceRange: `bytes=${offset}-${offset + length - 1}` };
          const { CopyPartResult } = await objects
            .sendCommand('copy to', path, UploadPartCopyCommand, input)
            .catch(rethrowSourceChange);
          return { ETag: objects.requireEtag(path, CopyPartResult?.ETag) };
        },
      }),
  };
}
