import { expect, test } from 'vitest';
import { ScheduleRecords } from '../../../src/workers/embedded/schedule-records.ts';
import { StateDirectory } from '../../../src/workers/embedded/state-directory.ts';
import { createTempDirectory } from '../../support/roots.ts';

test('a replay of an earlier run does not count as a new success', () => {
  const records = new ScheduleRecords(new StateDirectory(createTempDirectory()));
  records.recordOutcome('nightly', { outcomes: { lastSuccess: '2027-01-02T03:00Z' } }, '2027-01-02T02:00Z');
  for (const startedAt of ['2027-01-01T02:00Z', '2027-01-02T02:00Z'])
    records.recordOutcome('nightly', { outcomes: { lastSuccess: '2027-01-09T00:00Z' } }, startedAt);
  expect(records.getOutcomes('nightly').outcomes).toEqual({ lastSuccess: '2027-01-02T03:00Z' });
  records.recordOutcome('nightly', { outcomes: { lastSuccess: '2027-01-03T03:00Z' } }, '2027-01-03T02:00Z');
  expect(records.getOutcomes('nightly').outcomes).toEqual({ lastSuccess: '2027-01-03T03:00Z' });
});
