import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { onTestFinished } from 'vitest';
import { waitUntil } from './processes.ts';

const PART_BYTES = 8 * 2 ** 20;
/** A checkpoint may never come, if a test rejects it. */
const CHECKPOINT_TIMEOUT_MS = 2000;

/** A part is sent while the checkpoint of the one before it is written. This orders the two, so that faults are deterministic. */
function createCheckpointTracker() {
  const offsets = new Map();
  return {
    record(body) {
      const { path, resume } = JSON.parse(body);
      offsets.set(path, resume?.offset ?? 0);
    },
    async waitForPrevious(call) {
      const offset = (call.query.get('partNumber') - 1) * PART_BYTES;
      const path = offset > 0 && offsets.keys().find((each) => call.path.endsWith(`/${each}`));
      if (!path) return false;
      const waiting = waitUntil('a checkpoint', () => offsets.get(path) >= offset, CHECKPOINT_TIMEOUT_MS);
      return waiting.then(
        () => true,
        () => false,
      );
    },
  };
}

/**
 * Proxies a real S3 server, records traffic and injects faults.
 * `proxy.onRequest(call)` may return `{ status, code }` or `{ status, headers, body }` to respond, or 'cut' to drop the
 * connection.
 * `proxy.onReply(call)` runs when the server has responded, and may return 'cut' to drop that response.
 */
export async function startS3Proxy(endpoint) {
  const proxy = { calls: [], traffic: [], onRequest: () => {}, onReply: () => {} };
  const checkpoints = createCheckpointTracker();
  const server = createServer(async (incoming, outgoing) => {
    const { pathname, searchParams } = new URL(incoming.url, endpoint);
    const call = {
      method: incoming.method,
      path: decodeURIComponent(pathname),
      query: searchParams,
      headers: incoming.headers,
      sent: 0,
      received: 0,
    };
    proxy.calls.push(call);
    call.followsCheckpoint = await checkpoints.waitForPrevious(call);
    const fault = await proxy.onRequest(call);
    if (fault === 'cut' || incoming.socket.destroyed) return incoming.socket.destroy();
    if (fault?.status) {
      incoming.resume();
      return outgoing
        .writeHead(fault.status, fault.headers)
        .end(fault.code ? `<Error><Code>${fault.code}</Code><Message>Injected</Message></Error>` : fault.body);
    }

    const checkpointChunks = call.method === 'PUT' && call.path.includes('/checkpoints/') ? [] : undefined;
    const count = (direction) => (chunk) => {
      call.alter?.(chunk, direction, call[direction]);
      if (direction === 'sent') checkpointChunks?.push(chunk);
      call[direction] += chunk.length;
      if (call.path.includes('/data/default/')) proxy.traffic.push({ at: performance.now(), bytes: chunk.length });
    };
    const upstream = request(
      endpoint,
      { path: incoming.url, method: incoming.method, headers: incoming.headers },
      async (reply) => {
        call.status = reply.statusCode;
        if (checkpointChunks && call.status === 200) checkpoints.record(Buffer.concat(checkpointChunks));
        if ((await proxy.onReply(call)) === 'cut') return incoming.socket.destroy();
        outgoing.writeHead(reply.statusCode, reply.headers);
        reply
          .on('data', count('received'))
          .on('error', () => outgoing.destroy())
          .pipe(outgoing);
      },
    );
    upstream.on('error', () => outgoing.destroy());
    outgoing.on('close', () => outgoing.writableFinished || upstream.destroy());
    incoming.on('data', count('sent')).pipe(upstream);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  const down = () => {
    server.close();
    server.closeAllConnections();
  };
  onTestFinished(down);

  return Object.assign(proxy, {
    endpoint: `http://127.0.0.1:${port}`,
    down,
    up: () => once(server.listen(port, '127.0.0.1'), 'listening'),
    /** The same root, reached through the proxy. */
    before: (root) => ({ ...root, s3: { ...root.s3, endpoint: `http://127.0.0.1:${port}` } }),
    /** Bytes of store files that have passed, in either direction. */
    bytes: () => proxy.traffic.reduce((total, { bytes }) => total + bytes, 0),
  });
}
