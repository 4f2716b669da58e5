// The entry point of a disk thread. A blocking call on a small file costs a fraction of a trip through libuv's pool.
import { parentPort } from 'node:worker_threads';
import { listDirectories, readFiles, writeFiles } from './blocking-calls.ts';

const calls = { readFiles, listDirectories, writeFiles };
export type DiskCalls = typeof calls;

parentPort?.on('message', ({ name, argument }: { name: keyof DiskCalls; argument: never }) => {
  const result = calls[name](argument);
  parentPort?.postMessage(result, 'bytes' in result ? [result.bytes.buffer] : []);
});
