// A real Prometheus scrapes a worker, and runs the queries of deploy/.
import { spawn } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { useFleet } from '../../support/fleet.ts';
import { findFreePort, waitUntil } from '../../support/processes.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { createConfigWriter, NEW_YEAR } from '../../support/schedules.ts';
import { requireServers } from '../../support/servers.ts';
import { createUniqueName, useHBase } from '../../support/shared-hbase.ts';
import { getProgramPath } from '../../support/tools.ts';

await requireServers('temporal', 'hdfs', 'hbase');

const readRepositoryFile = (path) => readFileSync(join(import.meta.dirname, '../../..', path), 'utf8');
const metricsAddress = `127.0.0.1:${await findFreePort()}`;
const logLines = [];
const log = (level, msg, fields) => logLines.push({ level: level.toLowerCase(), msg, ...fields });
const logMethods = ['trace', 'debug', 'info', 'warn', 'error'].map((level) => [level, log.bind(null, level)]);
const hbase = useHBase();
const fleet = useFleet({ metricsAddress, logger: { log, ...Object.fromEntries(logMethods) } });

/** Returns a function that runs an instant query. */
async function startPrometheus() {
  const [directory, address] = [createTempDirectory(), `127.0.0.1:${await findFreePort()}`];
  const job = { job_name: 'snapferry', scrape_interval: '500ms', static_configs: [{ targets: [metricsAddress] }] };
  writeFileSync(join(directory, 'prometheus.yml'), stringify({ scrape_configs: [job] }));
  const child = spawn(getProgramPath('prometheus'), [`--web.listen-address=${address}`], {
    cwd: directory,
    stdio: 'ignore',
  });
  onTestFinished(() => child.kill('SIGKILL'));
  await waitUntil('Prometheus', () =>
    fetch(`http://${address}/-/ready`).then(
      ({ ok }) => ok,
      () => false,
    ),
  );
  return async (query) => {
    const { error, data } = await (
      await fetch(`http://${address}/api/v1/query?${new URLSearchParams({ query })}`)
    ).json();
    expect(error).toBeUndefined();
    return data.result.map(({ metric, value }) => ({ ...metric, value: Number(value[1]) }));
  };
}

test('metrics and logs follow backups, a failure and a drill, and every shipped query finds them', {
  timeout: 240_000,
}, async () => {
  const query = await startPrometheus();
  const [table, policy, drill] = [createUniqueName(), createUniqueName('p'), createUniqueName('d')];
  const [root, file, writeConfig] = [createTempDirectory(), join(createTempDirectory(), 'file'), createConfigWriter()];
  const apply = (content) => fleet.ferry.policies.apply(fleet.loadConfig(writeConfig(content)));
  const runNow = async (name) => (await fleet.ferry.policies.run(name)).result();
  onTestFinished(() => apply({}));
  writeFileSync(file, '');
  await hbase.client(`create ${table} 1`, `load ${table} 100`);

  const destinations = [root, `${file}/root`];
  const { problems } = await apply({
    policies: { [policy]: { cluster: hbase.url, tables: [table, 'absent'], cron: NEW_YEAR, destinations } },
    drills: { [drill]: { root, cluster: hbase.url, cron: NEW_YEAR } },
  });
  expect(problems).toMatchObject([
    { name: policy, subject: hbase.url, message: expect.stringContaining('absent') },
    { name: policy, subject: `file://${file}/root` },
  ]);
  await expect(runNow(policy)).rejects.toThrow('1 other backup succeeded');
  const { drills } = await runNow(drill);
  const listEndLines = () =>
    logLines.filter(
      ({ level, msg, workflowId }) => msg === 'Run ended' && level !== 'debug' && workflowId.startsWith('policy-'),
    );
  await waitUntil('both log lines', () => listEndLines().length >= 2);
  expect(listEndLines()).toMatchObject([
    {
      level: 'error',
      workflowId: `policy-${policy}`,
      state: 'failed',
      errorMessage: expect.stringContaining('absent'),
    },
    { level: 'info', workflowId: `policy-${drill}`, state: 'completed' },
  ]);

  await waitUntil(
    "the drill's metrics",
    async () => (await query(`snapferry_drill_passed{name="${drill}"}`)).length > 0,
  );
  const [{ lastGood, sourceCluster }] = (await fleet.report(root)).tables;
  const getValues = async (metric, destination = root) => {
    const labels = `source_cluster="${sourceCluster.root}",table="${table}",destination="file://${destination}"`;
    return (await query(`snapferry_${metric}{${labels}}`)).map(({ value }) => value);
  };
  expect(await getValues('backup_last_good_timestamp_seconds')).toEqual([Date.parse(lastGood.takenAt) / 1000]);
  expect(await getValues('backup_size_bytes')).toEqual([lastGood.bytes]);
  expect(await getValues('backup_consecutive_failures')).toEqual([0]);
  expect(await getValues('backup_consecutive_failures', destinations[1])).toEqual([1]);
  expect(await getValues('drill_restore_seconds')).toEqual([drills[0].restoreSeconds]);

  const { panels, templating } = JSON.parse(readRepositoryFile('deploy/grafana-dashboard.json'));
  const { rules } = parse(readRepositoryFile('deploy/prometheus-rules.yaml')).groups[0];
  const variables = { $cluster: '.*', $table: table, $__rate_interval: '5m' };
  const queries = [
    ...panels.flatMap(({ targets }) => targets.map(({ expr }) => expr.replace(/\$\w+/g, (name) => variables[name]))),
    ...templating.list.slice(1).map((each) => each.query.replace(/label_values\((\w+), (\w+)\)/, '$1{$2!=""}')),
    // A healthy series matches no rule, so query each rule's selector.
    ...rules.map(({ expr }) => /snapferry_\w+|up\{.*\}/.exec(expr)[0]),
    ...readRepositoryFile('docs/monitoring.md').match(/snapferry_\w+/g),
  ];
  // A rate needs two scrapes.
  await waitUntil('a rate', async () => (await query('rate(snapferry_bytes_total[5m])')).length > 0);
  for (const text of queries)
    expect(
      (await query(text)).filter(({ value }) => !Number.isNaN(value)),
      text,
    ).not.toEqual([]);

  await apply({});
  await waitUntil('the series to end', async () =>
    Number.isNaN((await getValues('backup_consecutive_failures', destinations[1]))[0]),
  );
});
