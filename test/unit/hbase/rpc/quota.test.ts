import { expect, test, vi } from 'vitest';
import { Cluster } from '../../../../src/hbase/rpc/cluster.ts';
import { createRemoteError } from '../../../../src/hbase/rpc/errors.ts';
import { getThrottleDelayMs } from '../../../../src/hbase/rpc/quota.ts';
import { scanRegion } from '../../../../src/hbase/rpc/scanner.ts';

const createThrottleError = (interval) =>
  createRemoteError('server:1', 'RpcThrottlingException', `read size limit exceeded - wait ${interval}`);

test.for([
  ['250ms', 250],
  ['6sec, 1ms', 6001],
  ['2hrs, 1min, 5sec, 0ms', 7_265_000],
  ['3mins, 0.50sec', 180_500],
  ['0ms', 10],
])('the interval "%s" is a delay of %d ms', ([interval, expected]) => {
  expect(getThrottleDelayMs(createThrottleError(interval))).toBe(expected);
});

test('a scan that a quota blocks for over an hour fails at once, and closes its scanner', async ({
  onTestFinished,
}) => {
  const call = vi.spyOn(Cluster.prototype, 'call').mockImplementation(async (_server, _method, request) => {
    if (request.nextCallSeq > 0) throw createThrottleError('2hrs, 0ms');
    return { scannerId: 7, moreResultsInRegion: true, cells: Buffer.alloc(0) };
  });
  onTestFinished(() => call.mockRestore());
  const cluster = new Cluster({ scheme: 'hbase', servers: ['127.0.0.1:1'] });
  const replies = scanRegion(cluster, { name: Buffer.from('region'), server: '127.0.0.1:1' }, {});
  await expect(Array.fromAsync(replies)).rejects.toMatchObject({
    kind: 'denied',
    message: expect.stringMatching(/quota/),
  });
  await vi.waitFor(() => expect(call.mock.lastCall[2]).toMatchObject({ scannerId: 7, closeScanner: true }));
});
