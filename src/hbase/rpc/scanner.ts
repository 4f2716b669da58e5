import type { hbase } from '../../generated/hbase.js';
import { Cluster } from './cluster.ts';
import type { ReplyWithCells } from './connection.ts';
import { REGION } from './methods.ts';
import { retryThrottled } from './quota.ts';

export interface RegionLocation {
  name: Buffer;
  server: string;
}

const REPLY_BYTES = 2 * 2 ** 20;
const CLOSE_TIMEOUT_MS = 5000;

export function toRegionSpecifier({ name }: Pick<RegionLocation, 'name'>): hbase.RegionSpecifier.$Properties {
  return { type: 1, value: name };
}

/** Scans one region and yields each reply's cell block. A row can span replies, and a reply can be empty. */
export async function* scanRegion(
  cluster: Cluster,
  region: RegionLocation,
  scan: hbase.Scan.$Properties,
  numberOfRows = 2 ** 31 - 1,
): AsyncGenerator<Buffer> {
  // Aborted when the caller stops, which ends a read-ahead that is waiting for a quota.
  const stopController = new AbortController();
  const send = (client: Cluster, request: hbase.ScanRequest.$Properties): Promise<ReplyWithCells<hbase.ScanReply>> => {
    const common = { numberOfRows, clientHandlesPartials: true, clientHandlesHeartbeats: true };
    const reply = retryThrottled(client, () => {
      if (!request.closeScanner) stopController.signal.throwIfAborted();
      return client.call(region.server, REGION.scan, { ...common, ...request });
    });
    reply.catch(() => {});
    return reply;
  };
  const bounded = { maxResultSize: REPLY_BYTES, includeStartRow: true, includeStopRow: false, ...scan };
  let reply = await send(cluster, { region: toRegionSpecifier(region), scan: bounded, nextCallSeq: 0 });
  const { scannerId } = reply;
  let next: Promise<ReplyWithCells<hbase.ScanReply>> | undefined;
  try {
    for (let nextCallSeq = 1; reply.moreResultsInRegion; nextCallSeq++) {
      // Prefetch the next reply while the caller processes this one.
      next = send(cluster, { scannerId, nextCallSeq });
      yield reply.cells;
      reply = await next;
    }
    next = undefined;
    yield reply.cells;
  } finally {
    stopController.abort();
    // Ignores the caller's signal so that it runs after a cancellation too. The scanner's lease is the fallback.
    const closeScanner = (): Promise<unknown> => {
      const client = new Cluster(cluster.address, AbortSignal.timeout(CLOSE_TIMEOUT_MS));
      return send(client, { scannerId, closeScanner: true, numberOfRows: 0 });
    };
    next?.then(closeScanner, closeScanner).catch(() => {});
  }
}
