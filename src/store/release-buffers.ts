import { MessageChannel } from 'node:worker_threads';

const { port1: closedPort } = new MessageChannel();
closedPort.close();

/**
 * Frees, and thereby empties, the chunks that do not share their ArrayBuffer. V8 would otherwise run a full garbage
 * collection for every few dozen MiB.
 */
export function releaseBuffers(chunks: Uint8Array[]): void {
  const unshared = chunks.filter((chunk) => chunk.length === chunk.buffer.byteLength);
  if (unshared.length === 0) return;
  closedPort.postMessage(
    undefined,
    unshared.map(({ buffer }) => buffer as ArrayBuffer),
  );
}
