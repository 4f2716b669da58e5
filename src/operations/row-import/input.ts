import { hash } from 'node:crypto';
import { posix } from 'node:path';
import { ignoreErrorKinds, SnapferryError } from '../../common/errors.ts';
import type { Span } from '../../rows/formats/read-cells.ts';
import { openStore } from '../../store/open.ts';
import { listAll } from '../../store/reading.ts';
import { formatRootUrl, type Root } from '../../store/root.ts';
import type { FileInfo } from '../../store/store.ts';

/** An import's input files, sorted by name. */
export interface InputFiles {
  root: Root;
  files: FileInfo[];
  /** Total size of the files plus `FILE_COST_BYTES` each, for the cost of opening them. */
  length: number;
  fingerprint: string;
}

export type FileSpan = Span & Pick<FileInfo, 'path' | 'size' | 'version'>;

const FILE_COST_BYTES = 256 * 2 ** 10;
/** Hadoop's convention for hidden files. */
const HIDDEN = /^[_.]/;
const WORK_IN_PROGRESS = /^(_temporary|_snapferry-.*)$/;

export async function listInput(input: Root, signal: AbortSignal): Promise<InputFiles> {
  const { dir, base } = posix.parse(input.path);
  const parent = { ...input, path: dir };
  // Credentials scoped to a prefix may be denied a stat of the prefix itself.
  const file = base && (await ignoreErrorKinds((await openStore(parent, { signal })).stat(base), 'denied'));
  const files = file ? [file] : await listDirectory(input, signal);
  return {
    root: file ? parent : input,
    files,
    length: files.reduce((sum, { size }) => sum + size + FILE_COST_BYTES, 0),
    fingerprint: hash('sha256', JSON.stringify([input, files.map(({ path, size, version }) => [path, size, version])])),
  };
}

/** Maps the range from `from` to `to` within `InputFiles.length` to byte ranges of files. */
export function getFileSpans({ files }: InputFiles, from: number, to: number): FileSpan[] {
  const spans: FileSpan[] = [];
  let offset = 0;
  for (const { path, size, version } of files) {
    const [start, end] = [Math.max(0, from - offset), Math.min(size, to - offset)];
    if (start < end) spans.push({ path, size, version, start, end });
    offset += size + FILE_COST_BYTES;
  }
  return spans;
}

export function createInputChangedError(input: Root): SnapferryError {
  return new SnapferryError(
    'refused',
    `The files in ${formatRootUrl(input)} have changed since the run started.`,
    'Run the command again.',
  );
}

async function listDirectory(input: Root, signal: AbortSignal): Promise<FileInfo[]> {
  const url = formatRootUrl(input);
  const { files, directories } = await listAll(await openStore(input, { signal }), '');
  const hasSuccessMarker = files.some(({ path }) => path === '_SUCCESS');
  if (!hasSuccessMarker && directories.some((path) => WORK_IN_PROGRESS.test(path)))
    throw new SnapferryError('refused', `The export in ${url} is not finished.`, 'Wait for it, or run it again.');
  const nested = directories.find((path) => !HIDDEN.test(path));
  if (nested)
    throw new SnapferryError(
      'usage',
      `${url} contains the subdirectory ${nested}.`,
      'Specify a directory that contains only row files.',
    );
  const visible = files.filter(({ path }) => !HIDDEN.test(path)).sort((a, b) => (a.path < b.path ? -1 : 1));
  if (visible.length > 0 || hasSuccessMarker) return visible;
  throw new SnapferryError('not-found', `There are no files to import in ${url}.`);
}
