import type { Stats } from 'node:fs';
import type { DiskCalls } from './disk-thread.ts';
import { callDiskThread } from './disk-threads.ts';

export type FileStats = Pick<Stats, 'size' | 'mtimeMs' | 'mode'>;

type Requests = Parameters<DiskCalls['listDirectories']>[0];

let openCall: { requests: Requests; results: Promise<ReturnType<DiskCalls['listDirectories']>> } | undefined;

/** Calls in one turn of the event loop share a message. Undefined if the caller must list the directory itself. */
export async function listOnThread(request: Requests[number]): Promise<[name: string, stats: FileStats][] | undefined> {
  if (!openCall) {
    const requests: Requests = [];
    const results = new Promise((resolve) => setImmediate(resolve)).then(() => {
      openCall = undefined;
      return callDiskThread('listDirectories', requests);
    });
    openCall = { requests, results };
  }
  const index = openCall.requests.push(request) - 1;
  const listing = (await openCall.results)[index];
  return listing?.names.map((name, position) => {
    const [size = 0, mtimeMs = 0, mode = 0] = listing.values.slice(3 * position, 3 * position + 3);
    return [name, { size, mtimeMs, mode }];
  });
}
