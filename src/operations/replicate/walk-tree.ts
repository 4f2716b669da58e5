import { walkDirectory } from '../../store/reading.ts';
import type { FileInfo, Store, TreeUsage } from '../../store/store.ts';
import { isWorkingPath } from './context.ts';

export interface TreePage {
  files: FileInfo[];
  directories: string[];
}

/** On an object store, the directories are those that the files imply. They may be yielded more than once. */
export async function* walkTree(store: Store, top = ''): AsyncGenerator<TreePage> {
  const directories = new Set<string>();
  const shouldEnter = (directory: string): boolean => !isWorkingPath(directory) && Boolean(directories.add(directory));
  for await (const page of walkDirectory(store, top, shouldEnter)) {
    const files = page.filter(({ path, isLink }) => !isWorkingPath(path) && !(isLink && path === '.snapferry'));
    for (const { path } of store.fileSystem ? [] : files)
      for (
        let slashIndex = path.indexOf('/', top.length);
        slashIndex > 0;
        slashIndex = path.indexOf('/', slashIndex + 1)
      )
        directories.add(path.slice(0, slashIndex));
    directories.delete('.snapferry');
    yield { files, directories: [...directories] };
    directories.clear();
  }
}

export function createEmptyUsage(): TreeUsage {
  return { files: 0, bytes: 0, storedBytes: 0 };
}

/** With a `sign` of -1 it subtracts the files. */
export function addUsage(usage: TreeUsage, files: FileInfo[], sign = 1): TreeUsage {
  const sum = { ...usage };
  for (const { size, replication = 1 } of files) {
    sum.files += sign;
    sum.bytes += sign * size;
    sum.storedBytes += sign * size * replication;
  }
  return sum;
}
