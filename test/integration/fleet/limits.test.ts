import { Client, Connection } from '@temporalio/client';
import { expect, test } from 'vitest';
import { buildBackupRequest } from '../../../src/client/requests/backup.ts';
import { buildExportRequest } from '../../../src/client/requests/export.ts';
import { translateTemporalError } from '../../../src/temporal/errors.ts';
import { escapeSummary } from '../../../src/temporal/protocol.ts';
import { useFleet } from '../../support/fleet.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { writeSnapshot } from '../../support/synthetic.ts';

await requireServers('temporal');

const fleet = useFleet();

test('long names give short ids that still differ', () => {
  const getWorkflowId = (snapshot) => buildExportRequest({ snapshot, from: '/a', to: '/b' }).workflowId;
  const ids = ['a', 'b'].map((end) => getWorkflowId('x'.repeat(200) + end));
  expect(ids[0]).toMatch(/^export-x{20}-[0-9a-f]{12}$/);
  expect(ids[0]).not.toBe(ids[1]);
  expect(getWorkflowId('nightly')).toMatch(/^export-nightly-[0-9a-f]{12}$/);
});

test('a summary has at most 400 bytes as JSON, and is truncated between characters', () => {
  expect(escapeSummary('a_b')).toBe('a\\_b');
  expect(escapeSummary('_'.repeat(500))).toBe('\\_'.repeat(132));
  expect(escapeSummary('😀'.repeat(500))).toBe('😀'.repeat(99));
});

test("Temporal's rejections and outages are distinguished from programming errors", async () => {
  const connection = await Connection.connect({ address: getServer('temporal').address });
  const getFailure = (call) => call.catch(translateTemporalError);
  const startWorkflow = (namespace, workflowId) =>
    new Client({ connection, namespace }).workflow.start('none', { workflowId, taskQueue: 'none' });
  expect(await getFailure(startWorkflow('absent', 'a'))).toMatchObject({
    kind: 'denied',
    message: 'Temporal has no namespace absent.',
  });
  expect(await getFailure(startWorkflow('default', 'a'.repeat(1001)))).toMatchObject({ kind: 'refused' });
  const expiredCall = connection.withDeadline(Date.now() - 1, () => startWorkflow('default', 'a'));
  expect(await getFailure(expiredCall)).toMatchObject({ kind: 'unavailable' });
  expect(translateTemporalError(new TypeError('ours'))).toBeUndefined();
  await connection.close();
});

test('a rate limit that no worker could apply is refused, and so is an empty name', async () => {
  const from = createTempDirectory();
  writeSnapshot(from, 's', [100]);
  const run = await fleet.ferry.count(`${from}#s`);
  const periods = [{ minute: 60 }, { minute: 0 }];
  for (const rateLimit of [-1, { timeZone: 'Nowhere', periods: [{ minute: 0 }] }, { timeZone: 'UTC', periods }])
    await expect(run.throttle(rateLimit)).rejects.toMatchObject({ kind: 'usage' });
  await run.result();
  expect(await fleet.ferry.runs(0)).toEqual([]);
  expect(() => buildBackupRequest('t', { to: '/b', name: '' })).toThrow(/^name:/);
});
