import { availableParallelism } from 'node:os';
import { MessageChannel, SHARE_ENV, Worker } from 'node:worker_threads';
import { connectPort } from './port-rpc.ts';

interface Thread {
  worker: Worker;
  taskCount: number;
  failure?: Error;
}

/** A scan allocates few objects, so a larger young generation would only retain dead buffers. */
const YOUNG_GENERATION_MB = 6;

const threads = new Set<Thread>();

/** Runs a task on the least busy thread, one per core. Tasks share threads, so a rate-limited run blocks no other. */
export async function callInThread<Runner extends (task: never, host: never) => Promise<unknown>>(
  name: 'runScanTask' | 'runImportTask' | 'runReplayTask',
  task: Parameters<Runner>[0],
  host: Parameters<Runner>[1],
): Promise<Awaited<ReturnType<Runner>>> {
  const [leastBusy] = [...threads].sort((a, b) => a.taskCount - b.taskCount);
  const thread =
    leastBusy && (leastBusy.taskCount === 0 || threads.size >= availableParallelism()) ? leastBusy : startThread();
  const { port1, port2 } = new MessageChannel();
  thread.taskCount++;
  try {
    thread.worker.postMessage(port2, [port2]);
    return await connectPort<{ run(name: string, task: unknown): ReturnType<Runner> }>(port1, host).run(name, task);
  } catch (error) {
    throw thread.failure ?? error;
  } finally {
    thread.taskCount--;
    port1.close();
  }
}

function startThread(): Thread {
  // The parent's flags, such as --input-type, may be invalid for a worker thread.
  const worker = new Worker(new URL('row-thread.js', import.meta.url), {
    env: SHARE_ENV,
    execArgv: [],
    resourceLimits: { maxYoungGenerationSizeMb: YOUNG_GENERATION_MB },
  });
  const thread: Thread = { worker, taskCount: 0 };
  threads.add(thread);
  worker.on('error', (error: Error) => {
    thread.failure = error;
  });
  worker.on('exit', () => threads.delete(thread));
  worker.unref();
  return thread;
}
