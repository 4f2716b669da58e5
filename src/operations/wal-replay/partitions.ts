import type { LogFile } from '../../repository/wal/log-files.ts';

/** A request takes about as long as decoding this many bytes. */
const FILE_COST_BYTES = 2 ** 16;

export function getReplayCost(files: LogFile[]): number {
  return files.reduce((sum, { size }) => sum + size + FILE_COST_BYTES, 0);
}

/** The files that start in the `index`th run of `partitionCost`. */
export function getPartitionFiles(files: LogFile[], partitionCost: number, index: number): LogFile[] {
  let offset = 0;
  return files.filter((file) => {
    const start = offset;
    offset += getReplayCost([file]);
    return Math.floor(start / partitionCost) === index;
  });
}
