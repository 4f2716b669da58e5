import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { useFleet } from '../../support/fleet.ts';
import { startHBase } from '../../support/lab.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { requireServers } from '../../support/servers.ts';

await requireServers('temporal');

const fleet = useFleet();

test('real SyncTable accepts our hashes and reports the same counters', { timeout: 400_000 }, async () => {
  const hbase = await startHBase(createTempDirectory());
  onTestFinished(hbase.stop);
  await hbase.client(
    'create one 3',
    'load one 300',
    'snapshot one one',
    'create two 1',
    'load two 290',
    'load two 7 2',
    'snapshot two two',
  );
  const hashes = join(createTempDirectory(), 'hashes');
  const [one, two] = [`${hbase.root}#one`, `${hbase.root}#two`];
  await (await fleet.ferry.hash(one, hashes, { batchSize: 500, numHashFiles: 2 })).result();

  const tool = 'org.apache.hadoop.hbase.mapreduce.SyncTable';
  const { code, stderr } = await hbase.run([tool, '--dryrun=true', `file://${hashes}`, 'one', 'two'], {
    withS3: false,
  });
  expect(code, stderr.slice(-3000)).toBe(0);
  const { counters } = await (
    await fleet.ferry.compare(one, two, { batchSize: 500, report: createTempDirectory() })
  ).result();
  const theirs = Object.keys(counters).map((name) => [
    name,
    Number(new RegExp(`\\s${name}=(\\d+)`).exec(stderr)?.[1] ?? 0),
  ]);
  expect(counters).toEqual(Object.fromEntries(theirs));
  expect(counters).toMatchObject({ TARGETMISSINGROWS: 10, ROWSWITHDIFFS: 17 });
});
