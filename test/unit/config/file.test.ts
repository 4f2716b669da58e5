import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { loadConfig } from '../../../src/config/config.ts';
import { buildJsonSchema } from '../../../src/config/schema.ts';
import { createTempDirectory } from '../../support/roots.ts';

const readText = (path) => readFileSync(join(import.meta.dirname, path), 'utf8');
const SAMPLE = readText('snapferry.yaml');
const directory = createTempDirectory();
const file = join(directory, 'snapferry.yaml');

function loadText(text) {
  writeFileSync(file, text);
  return loadConfig(file);
}

function getErrorMessage(text) {
  try {
    loadText(text);
  } catch (error) {
    expect(error.kind).toBe('usage');
    return error.message.replaceAll(`${file}:`, '');
  }
  return 'none';
}

test('the published schema is current, and the manual shows the sample', () => {
  expect(JSON.parse(readText('../../../snapferry.schema.json')), 'Run: npm run schema').toEqual(buildJsonSchema());
  expect(readText('../../../docs/policies.md')).toContain(SAMPLE);
});

test('names are resolved, and defaults filled in', () => {
  const [nightly, undo, quarterly] = loadText(SAMPLE).schedules;
  const timeZone = 'Europe/Berlin';
  expect(nightly).toMatchObject({
    when: { cron: ['0 2 * * *'], everySeconds: [], timeZone },
    pace: { cap: 400 * 2 ** 20 },
    job: {
      scheduled: { kind: 'policy', name: 'nightly', webhook: { env: 'ALERT_URL' } },
      tables: ['billing:*', 'orders'],
      cluster: {
        servers: ['master1:16000', 'master2:16000'],
        settings: {
          'snapferry.conf.dir': '/etc/hbase/prod',
          'snapferry.kerberos.keytab': '/etc/security/backup.keytab',
        },
      },
      destinations: [
        { root: { authority: 'backup' }, keep: { daily: 7, weekly: 5, timeZone } },
        { root: { s3: { profile: 'vault' } }, lock: { mode: 'COMPLIANCE', seconds: 30 * 86_400 } },
      ],
    },
  });
  expect(nightly.job.destinations[1].keep).toEqual({ monthly: 12, timeZone });
  expect(undo).toMatchObject({ when: { everySeconds: [3600] }, job: { destinations: [], keep: { hourly: 24 } } });
  expect(quarterly).toMatchObject({
    when: { cron: ['0 3 1 1,4,7,10 *'] },
    job: { pick: 'random', targetSeconds: 14_400 },
  });
});

test('paths are relative to the file, and a timetable uses its time zone', () => {
  const { roots, schedules } = loadText(
    `roots: { near: store }\n${SAMPLE.replace(/roots:.*?\n\n/s, '')
      .replace(/- backup.*30d }|(?<=root: )backup/gs, (old) => (old === 'backup' ? 'near' : '- ./b'))
      .replace('400MiB', '08:00=5MiB,20:00=off')}`,
  );
  expect(roots.get('near').url).toBe(join(directory, 'store'));
  expect(schedules[0].job.destinations[0].root.path).toBe(join(directory, 'b'));
  expect(schedules[0].pace.cap.timeZone).toBe('Europe/Berlin');
});

test('a BOM and Windows line endings do not change the result', () => {
  expect(loadText(`\uFEFF${SAMPLE.replaceAll('\n', '\r\n')}`)).toEqual(loadText(SAMPLE));
  expect(loadText(SAMPLE.replaceAll('\n', '\r'))).toEqual(loadText(SAMPLE));
  expect(getErrorMessage(Buffer.from(`\uFEFF${SAMPLE}`, 'utf16le'))).toMatch(/is not UTF-8/);
});

test.each([
  ['Europe/Berlin', 'Europe/Berlim', '1: timeZone: Expected a time zone'],
  ['Europe/Berlin', 'Europe/BERLIN', '1: timeZone: Expected a time zone such as Europe/Berlin'],
  ['Europe/Berlin', 'CEST', '1: timeZone: Expected a time zone'],
  ['s3://backup/hbase', 'gs://backup/hbase', '5: roots.backup: Roots of type gs:// are not supported'],
  ['s3://backup/hbase', 's3://$BUCKET/hbase', '5: roots.backup: Variables are not expanded'],
  ['roots:', '```yaml\nroots:', '4: This line is a Markdown code fence'],
  ['timeZone: ', 'timeZone:\u00a0', '1: This line has a no-break space'],
  ['  offsite:', '  backup:', '6: Map keys must be unique'],
  ['  staging: h', '  backup: hbase://a\n  staging: h', '15: clusters.backup: A root has the same name'],
  ['  nightly:', '  night ly:', '18: policies.night ly: A name is'],
  [
    'cluster: prod',
    'cluster: prdo',
    '19: policies.nightly.cluster: There is no prdo under clusters. Did you mean prod?',
  ],
  ['    cluster: prod\n', '', '18: policies.nightly.cluster: Required: set cluster or directory'],
  ['  nightly:', '  x: { directory: /data, every: 1h }\n  nightly:', '18: policies.x.directory: Only HDFS directories'],
  [
    '  nightly:',
    '  x: { directory: hdfs://a/b, every: 1h, tables: t }\n  nightly:',
    '18: policies.x.tables: This setting applies only to tables',
  ],
  [
    '  nightly:',
    '  x: { directory: hdfs://a/b, every: 1h, destinations: { root: backup, keep: { last: 1 } } }\n  nightly:',
    '18: policies.x.destinations.0.keep: This setting does not apply to a replica',
  ],
  [
    '    tables: orders\n',
    '    tables: orders\n    delete: true\n',
    '32: policies.undo.delete: This setting applies only to a policy with a directory',
  ],
  ['[orders,', '[007,', '20: policies.nightly.tables.0: Expected a string. Put it in quotes'],
  ['tables: orders', 'tables: a, b', '31: policies.undo.tables: "a, b" is not a legal table name'],
  ['    tables: orders\n', '', '29: policies.undo: Set tables or pattern'],
  ['"0 2 * * *"', '*/5 * * * *', '21: '],
  ['"0 2 * * *"', '0 25 * * *', '21: policies.nightly.cron: '],
  ['"0 2 * * *"', '0 0 2 * * *', '21: policies.nightly.cron: Expected five fields'],
  ['"0 2 * * *"', 'H 2 * * *', '21: policies.nightly.cron: H, L, W and # are not supported'],
  ['"0 2 * * *"', '0 2 31 2 *', '21: policies.nightly.cron: '],
  ['"0 2 * * *"', '0 2 31 2,4 *', '21: policies.nightly.cron: Invalid explicit day'],
  ['    cron: "0 2 * * *"\n', '', '18: policies.nightly: A schedule is required'],
  ['400MiB', '400Mb', '22: policies.nightly.maxRate: Give bytes per second'],
  ['daily: 7', 'dayly: 7', '23: policies.nightly.keep.dayly: Unknown setting. Did you mean daily?'],
  ['daily: 7, weekly: 5', 'daily: 0', '23: policies.nightly.keep: These rules keep nothing'],
  ['daily: 7', 'daily: 7.5', '23: policies.nightly.keep.daily: Expected an integer'],
  ['- backup', '- bakup', '25: policies.nightly.destinations.0: There is no bakup under roots. Did you mean backup?'],
  ['root: offsite', 'root: s3a://backup/hbase/', '26: policies.nightly.destinations.1: Duplicate destination'],
  ['root: offsite', 'root: /mnt/b', '28: policies.nightly.destinations.1.lock: Object Lock requires an S3 root'],
  ['every: 1h', 'every: 1M', '32: policies.undo.every: M could be minutes or months'],
  ['every: 1h', 'every: 1d 5huors', '32: policies.undo.every: Give a time with a unit'],
  ['    every: 1h', '\tevery: 1h', '32: '],
  ['  quarterly:', '  undo:', '36: drills.undo: A policy has the same name'],
  ['    cluster: staging\n', '', '39: drills.quarterly.target: This setting requires a cluster'],
])('%j as %j is an error with its line number', (from, to, expected) => {
  expect(getErrorMessage(SAMPLE.replace(from, () => to))).toSatisfy((message) => message.startsWith(expected));
});

test('an empty file is an error, and all errors are reported together', () => {
  expect(getErrorMessage('')).toBe('1: The file is empty.');
  expect(getErrorMessage(SAMPLE.replace('pick: random', 'pick: oldest').replace('every', 'evry'))).toMatch(
    /^32: .*\n39: .*$/,
  );
});

test.each([
  ['profile: vault', 'secretKey: hunter2'],
  ['s3://backup/hbase', 's3://AKIA:hunter2@backup/hbase'],
  ['https://s3.example.com', 'https://me:hunter2@s3.example.com'],
  ['s3://backup/hbase', '{ url: hdfs://nn/hbase, hadoop: { dfs.ssl.keystore.password: hunter2 } }'],
  ['conf: /etc/hbase/prod', 'password: hunter2'],
  ['hbase+zk://zk1', 'hbase+zk://me:hunter2@zk1'],
  ['{ env: ALERT_URL }', 'https://chat.example.com/services/T01/B02/hunter2hunter2hunter2xyz'],
  ['{ env: ALERT_URL }', 'https://example.com/hook?key=hunter2'],
  ['ALERT_URL', 'https://example.com/hunter2'],
])('%j as %j is refused, and the secret is not repeated', (from, to) => {
  const message = getErrorMessage(SAMPLE.replace(from, to));
  expect(message).toMatch(/^\d+: .*(credentials|a user|name of a variable)/i);
  expect(message).not.toContain('hunter2');
});

test('any edit of the file either loads or fails with a line number', async () => {
  const edit = fc.tuple(
    fc.nat(SAMPLE.length),
    fc.nat(12),
    fc.constantFrom('', ' ', '\n', ':', '- ', '[', '{', '&a ', '*a', '!x ', '"', '~', '5', '---\n', '<<: '),
  );
  await fc.assert(
    fc.property(edit, ([offset, length, text]) => {
      expect(getErrorMessage(SAMPLE.slice(0, offset) + text + SAMPLE.slice(offset + length))).toMatch(
        /^(none$|[1-9]\d*: )/,
      );
    }),
    { seed: 7, numRuns: 150 },
  );
});
