// Pre-import verification of the input against the checksums that `rows export` recorded.
import { crc32c } from '../../common/crc.ts';
import { ignoreErrorKinds, SnapferryError } from '../../common/errors.ts';
import { openStore } from '../../store/open.ts';
import type { Store } from '../../store/store.ts';
import { createThrottledStore } from '../../transfer/throttle.ts';
import { readChecksums, SUCCESS } from '../row-scan/export-checksums.ts';
import type { ImportContext } from './context.ts';
import { getFileSpans, type InputFiles, listInput } from './input.ts';
import { createEmptyImportStats, type ImportJob, type ImportStats } from './types.ts';

const HINT = `Nothing was written. Export the rows again, or delete ${SUCCESS} to import the files as they are.`;

/** Returns whether the input has checksums. Throws if a file that they list is missing. */
export async function checkInputComplete(job: ImportJob, input: InputFiles, signal?: AbortSignal): Promise<boolean> {
  const store = await openStore(input.root, { signal });
  // Credentials for a single file may not cover its directory.
  const checksums = await ignoreErrorKinds(readChecksums(store), 'denied');
  if (!checksums) return false;
  const paths = new Set(input.files.flatMap(({ path, size }) => (size > 0 ? path : [])));
  const missing = input.root.path === job.input.path ? Object.keys(checksums).filter((name) => !paths.has(name)) : [];
  if (missing.length === 0) return true;
  throw new SnapferryError(
    'damaged',
    `${store.url} lacks ${missing.length} files of its export, such as ${missing[0]}.`,
    HINT,
  );
}

/** Verifies every file that starts in one input partition. */
export async function verifyPartition(context: ImportContext, index: number): Promise<ImportStats> {
  const { job, plan, throttle, signal } = context;
  const input = await listInput(job.input, signal);
  const store = await openStore(input.root, { signal });
  const checksums = new Map(Object.entries((await readChecksums(store)) ?? {}));
  const spans = getFileSpans(input, index * plan.partitionLength, (index + 1) * plan.partitionLength);
  const source = createThrottledStore(store, throttle, signal);
  for (const { path, start } of spans) {
    const expected = checksums.get(path);
    if (start > 0 || !expected) continue;
    // A second read distinguishes corruption at rest from corruption in transit.
    const isIntact = async (): Promise<boolean> =>
      expected.includes(await computeChecksum(source, path, context.onRead));
    if (!(await isIntact()) && !(await isIntact()))
      throw new SnapferryError('damaged', `${path} in ${store.url} does not match its checksum in ${SUCCESS}.`, HINT);
  }
  return {
    ...createEmptyImportStats(),
    done: { files: 1, bytes: spans.reduce((sum, { start, end }) => sum + end - start, 0) },
  };
}

async function computeChecksum(store: Store, path: string, onRead?: (bytes: number) => void): Promise<number> {
  let checksum = 0;
  for await (const chunk of store.read(path)) {
    checksum = crc32c(chunk, checksum);
    onRead?.(chunk.length);
  }
  return checksum;
}
