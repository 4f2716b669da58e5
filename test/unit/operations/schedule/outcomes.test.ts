import { expect, test } from 'vitest';
import { getNextTriggerTime } from '../../../../src/operations/schedule/cron.ts';
import { MAX_TABLE_OUTCOMES, mergeOutcomes } from '../../../../src/operations/schedule/outcomes.ts';

const success = { at: '2027-01-01T02:00:00Z', durationSeconds: 5 };
const buildAttempt = (table, fields = {}) => ({
  cluster: 'hdfs://prod/hbase',
  table,
  destination: 's3://b/',
  ...fields,
});
const record = (known, day, tables?) =>
  mergeOutcomes(known, { outcomes: {}, attempts: { at: `2027-01-0${day}`, tables } });

test('failures count once each, keep the last success, and end with the next', () => {
  const first = record({}, 1, [buildAttempt('a', { success }), buildAttempt('retired', { success })]);
  const second = record(first, 2, [buildAttempt('a')]);
  expect(record(second, 2, [buildAttempt('a')])).toEqual(second);
  const outage = record(second, 3);
  expect(outage.tables).toMatchObject([{ table: 'a', failures: 2, consecutiveFailures: 2, lastSuccess: success }]);
  expect(record(outage, 4, [buildAttempt('a', { success })]).tables).toMatchObject([
    { failures: 2, consecutiveFailures: 0 },
  ]);
});

test('past the limit, failing tables are kept', () => {
  const good = Array.from({ length: MAX_TABLE_OUTCOMES }, (_, index) => buildAttempt(`t${index}`, { success }));
  const { tables } = record({}, 1, [...good, buildAttempt('failing')]);
  expect([tables.length, tables[0].table]).toEqual([MAX_TABLE_OUTCOMES, 'failing']);
});

test.each([
  [{ cron: ['0 2 * * mon-fri'], timeZone: 'Europe/Berlin' }, '2027-01-11T01:00:00.000Z'],
  [{ cron: ['@quarterly'] }, '2027-04-01T03:00:00.000Z'],
  [{ cron: ['@daily'], everySeconds: [6 * 3600] }, '2027-01-08T06:00:00.000Z'],
])('after a Friday at 03:00 UTC, %j is due at %s', (when, expected) => {
  const time = getNextTriggerTime(
    { cron: [], everySeconds: [], timeZone: 'UTC', ...when },
    Date.parse('2027-01-08T03:00Z'),
  );
  expect(new Date(time).toISOString()).toBe(expected);
});
