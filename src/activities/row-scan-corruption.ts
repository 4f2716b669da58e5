import type { RowJob } from '../operations/row-scan/types.ts';
import { openStore } from '../store/open.ts';
import { recordScanError } from '../transfer/record-corruption.ts';
import { createThrottledStore, type Throttle } from '../transfer/throttle.ts';
import { listReadSnapshots } from './row-scan-pins.ts';

/** Runs `read`. If it fails on a corrupt file of a snapshot that `job` reads, that is recorded in the snapshot's root. */
export async function withCorruptionRecording<Result>(
  job: RowJob,
  throttle: Throttle,
  signal: AbortSignal,
  read: () => Promise<Result>,
): Promise<Result> {
  try {
    return await read();
  } catch (error) {
    for (const { root, name } of listReadSnapshots(job))
      await recordScanError(createThrottledStore(await openStore(root, { signal }), throttle, signal), name, error);
    throw error;
  }
}
