import { SnapferryError } from '../../common/errors.ts';
import { readStoreFile } from '../../hbase/snapshot/locate.ts';
import type { FileInfo, Store } from '../../store/store.ts';
import { StreamedFile } from '../../store/streamed-file.ts';
import { FileCheck } from '../../transfer/file-check.ts';

/** Copies a bulk-loaded HFile, and makes it visible only if its blocks pass their checksums. */
export async function copyBulkFile(
  source: Store,
  file: Pick<FileInfo, 'path' | 'size'>,
  destination: Store,
  path: string,
): Promise<void> {
  const check = new FileCheck(file.size);
  const copy = new StreamedFile(destination, path, async function* (chunks) {
    yield* chunks;
  });
  try {
    for await (const chunk of readStoreFile(source, file, { offset: 0, length: file.size })) {
      check.update(chunk);
      if (check.damage)
        throw new SnapferryError('damaged', `${file.path} in ${source.url} is damaged: ${check.damage}.`);
      await copy.write(chunk);
    }
    await copy.commit();
  } finally {
    await copy.close();
  }
}
