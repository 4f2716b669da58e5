export interface FileProblem {
  path: string;
  reason: string;
}

/** All errors are counted, but only the first few are listed, so that payloads stay small. */
export interface FileErrors {
  count: number;
  first: FileProblem[];
}

export interface FileTotals {
  files: number;
  bytes: number;
  /** The unit of `files` in a progress total, if it does not count files. */
  unit?: 'ranges';
}

/** The outcome of a batch of files. */
export interface TransferStats {
  /** Files that were copied, or read by a check. */
  done: FileTotals;
  skipped: FileTotals;
  damaged: FileErrors;
  /** Files that would have been skipped, and were read again. */
  scrubbed?: FileTotals;
  /** Files that replaced a corrupt or archived copy. */
  repairedCount?: number;
}

const MAX_LISTED_ERRORS = 20;

export function createFileErrors(): FileErrors {
  return { count: 0, first: [] };
}

export function addFileError(fileErrors: FileErrors, problem: FileProblem): void {
  fileErrors.count++;
  if (fileErrors.first.length < MAX_LISTED_ERRORS) fileErrors.first.push(problem);
}

export function mergeFileErrors(a: FileErrors, b: FileErrors): FileErrors {
  return { count: a.count + b.count, first: [...a.first, ...b.first].slice(0, MAX_LISTED_ERRORS) };
}

export function describeFileErrors({ count, first }: FileErrors): string {
  const lines = first.map(({ path, reason }) => `  ${path}: ${reason}`);
  return [...lines, ...(count > first.length ? [`  and ${count - first.length} more`] : [])].join('\n');
}

export function createEmptyTotals(): FileTotals {
  return { files: 0, bytes: 0 };
}

export function addFile(totals: FileTotals, bytes: number): void {
  totals.files++;
  totals.bytes += bytes;
}

export function addTotals(a: FileTotals, b: FileTotals): FileTotals {
  return { files: a.files + b.files, bytes: a.bytes + b.bytes };
}

export function createTransferStats(): TransferStats {
  return { done: createEmptyTotals(), skipped: createEmptyTotals(), damaged: createFileErrors() };
}

export function mergeTransferStats(a: TransferStats, b: TransferStats): TransferStats {
  return {
    done: addTotals(a.done, b.done),
    skipped: addTotals(a.skipped, b.skipped),
    damaged: mergeFileErrors(a.damaged, b.damaged),
    scrubbed: addTotals(a.scrubbed ?? createEmptyTotals(), b.scrubbed ?? createEmptyTotals()),
    repairedCount: (a.repairedCount ?? 0) + (b.repairedCount ?? 0),
  };
}
