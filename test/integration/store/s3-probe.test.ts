// A process probes a bucket once, so a transient error must not be recorded as a missing capability.

import { expect, test } from 'vitest';
import { createTestRoot, openTestStore } from '../../support/backups.ts';
import { startS3Proxy } from '../../support/s3-proxy.ts';
import { requireServers } from '../../support/servers.ts';

await requireServers('minio');

const isFirst = () => true;
const isConditional = ({ headers }) => headers['if-none-match'];
const respondWith = (code) => () => ({ status: 400, code });
function corruptBody(call) {
  call.alter = (chunk, direction) => {
    const at = chunk.indexOf('probe');
    if (direction === 'sent' && at >= 0) chunk[at] ^= 1;
  };
}

async function openProxiedStore() {
  const root = createTestRoot('minio');
  const proxy = await startS3Proxy(root.s3.endpoint);
  return { proxy, store: await openTestStore(proxy.before(root)) };
}

test.for([
  ['a flipped byte in its first write', isFirst, corruptBody],
  ['a bad digest of its conditional write', isConditional, respondWith('BadDigest')],
  ['a timeout of its conditional write', isConditional, respondWith('RequestTimeout')],
  ['keys that expire before its conditional write', isConditional, respondWith('ExpiredToken')],
])('writes keep their CRC32C and their condition after the probe fails with %s', async ([, matches, fault]) => {
  const { proxy, store } = await openProxiedStore();
  const faults = [fault];
  proxy.onRequest = (call) => call.path.includes('/probe-') && matches(call) && faults.pop()?.(call);
  await store.write('first', Buffer.from('x')).catch(({ message }) => expect(message).toMatch(/ExpiredToken/));
  await store.write('second', Buffer.from('x'));
  expect(faults).toEqual([]);
  expect(proxy.calls.at(-1).headers).toMatchObject({ 'if-none-match': '*', 'x-amz-checksum-crc32c': 'qTxfkw==' });
});
