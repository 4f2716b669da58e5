import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { createTempDirectory } from '../../support/roots.ts';
import { getProgramPath } from '../../support/tools.ts';

const RULES = join(import.meta.dirname, '../../../deploy/prometheus-rules.yaml');
const TABLE = 'name="nightly",source_cluster="hdfs://prod/hbase",table="orders",destination="s3://b/"';
const SCHEDULE = 'kind="policy",name="nightly"';

/** By alert: its series, a value that is healthy for 24 hours, and one that is not. */
const CASES = {
  SnapferryDown: ['up', 'job="snapferry"', 1, 0],
  SnapferryScheduleOverdue: ['snapferry_due_timestamp_seconds', SCHEDULE, 13 * 3600, 11 * 3600],
  SnapferryRunFailed: ['snapferry_last_run_failed', SCHEDULE, 0, 1],
  SnapferryBackupFailing: ['snapferry_backup_consecutive_failures', TABLE, 1, 2],
  SnapferryDrillFailed: ['snapferry_drill_passed', TABLE, 1, 0],
  SnapferryWalLagging: ['snapferry_wal_lag_seconds', TABLE, 30, 130],
  SnapferryWalGap: ['snapferry_wal_last_gap_timestamp_seconds', TABLE, 17 * 3600, 19 * 3600],
  SnapferryWalRetentionHigh: ['snapferry_wal_retained_ratio', TABLE, 0.4, 0.6],
  // These archive for ten hours, and are then stopped, or vanish.
  SnapferryWalArchiverMissing: ['snapferry_wal_archiving', TABLE, '1x120 0x168', '1x120 stale'],
};

function expectPromtoolSuccess(...args) {
  const { status, stdout, stderr } = spawnSync(getProgramPath('promtool'), args, { encoding: 'utf8' });
  expect(status, stdout + stderr).toBe(0);
}

test('each rule fires once for two workers, and not for a healthy or an ended series', () => {
  expectPromtoolSuccess('check', 'rules', RULES);
  expect(parse(readFileSync(RULES, 'utf8')).groups.flatMap(({ rules }) => rules.map(({ alert }) => alert))).toEqual(
    Object.keys(CASES),
  );
  const tests = Object.entries(CASES).flatMap(([alert, [metric, labels, healthy, unhealthy]]) =>
    [[healthy, 0], [unhealthy, 1], ...(metric === 'up' ? [] : [['NaN', 0]])].map(([value, alertCount]) => ({
      interval: '5m',
      input_series: ['a', 'b'].map((instance) => ({
        series: `${metric}{${labels},instance="${instance}"}`,
        values: `${value}`.includes('x') ? value : Array(289).fill(value).join(' '),
      })),
      promql_expr_test: [
        {
          expr: `count(ALERTS{alertname="${alert}",alertstate="firing"}) or vector(0)`,
          eval_time: '24h',
          exp_samples: [{ labels: '{}', value: alertCount }],
        },
      ],
    })),
  );
  const path = join(createTempDirectory(), 'tests.yaml');
  writeFileSync(path, stringify({ rule_files: [RULES], evaluation_interval: '5m', tests }));
  expectPromtoolSuccess('test', 'rules', path);
});
