import { once } from 'node:events';
import { extname } from 'node:path';
import { Worker } from 'node:worker_threads';
import pLimit from 'p-limit';
import type { DiskCalls } from './disk-thread.ts';

/** One thread works while the other waits for the disk. */
const limitThreads = pLimit(2);
const IDLE_TIMEOUT_MS = 5000;
const idleThreads = new Map<Worker, NodeJS.Timeout>();

/** Runs a blocking function on a disk thread. The buffers in `transfer` are moved to it. */
export function callDiskThread<Name extends keyof DiskCalls>(
  name: Name,
  argument: Parameters<DiskCalls[Name]>[0],
  transfer: ArrayBuffer[] = [],
): Promise<ReturnType<DiskCalls[Name]>> {
  return limitThreads(async () => {
    const [idle] = idleThreads.keys();
    const thread = idle ?? startThread();
    clearTimeout(idleThreads.get(thread));
    idleThreads.delete(thread);
    thread.ref();
    thread.postMessage({ name, argument }, transfer);
    const [result] = await once(thread, 'message');
    thread.unref();
    idleThreads.set(
      thread,
      setTimeout(() => idleThreads.delete(thread) && thread.terminate(), IDLE_TIMEOUT_MS).unref(),
    );
    return result;
  });
}

function startThread(): Worker {
  const url = new URL(`disk-thread${extname(import.meta.filename)}`, import.meta.url);
  return new Worker(url, { execArgv: [], resourceLimits: { maxYoungGenerationSizeMb: 4 } });
}
