// The entry point of a scan thread. Each task has its own message port.

import { getHeapStatistics } from 'node:v8';
import { type MessagePort, parentPort } from 'node:worker_threads';
import { runImportTask } from '../operations/row-import/task.ts';
import { runScanTask } from '../operations/row-scan/task.ts';
import { runReplayTask } from '../operations/wal-replay/replay-task.ts';
import { connectPort } from '../rows/threads/port-rpc.ts';

const runners = { runScanTask, runImportTask, runReplayTask };

/** Read buffers survive minor collections. A full collection takes milliseconds, since this heap is small. */
const MAX_EXTERNAL_BYTES = 48 * 2 ** 20;
const CHECK_INTERVAL_BYTES = 16 * 2 ** 20;
let received = 0;

// The first buffer that a thread detaches makes V8 discard all optimized code that uses typed arrays, so do it before any exists.
new ArrayBuffer(0).transfer();

parentPort?.on('message', (port: MessagePort) => {
  const host: object = connectPort(port, {
    run: (name: keyof typeof runners, task: never) => runners[name](task, host as never),
  });
  port.on('message', ({ value }) => {
    if (value instanceof Uint8Array) received += value.length;
    if (received < CHECK_INTERVAL_BYTES) return;
    received = 0;
    if (getHeapStatistics().external_memory > MAX_EXTERNAL_BYTES) globalThis.gc?.();
  });
});
