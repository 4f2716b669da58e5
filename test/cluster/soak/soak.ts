import { createSeededRandom } from './environment.ts';
import { createFaultInjector } from './faults.ts';
import { CHECKS } from './guarantees.ts';
import { createRequestRecorder } from './request-recorder.ts';
import { runBaselineRound, runRound } from './round.ts';
import { createFixedSources } from './sources.ts';

/** Runs complete rounds until `count` faults are injected, and fails at the first that violates a guarantee. */
export async function runSoak(environment, { seed, count, ...faultOptions }) {
  const startedAt = Date.now();
  const sources = createFixedSources();
  const faults = createFaultInjector(environment, createSeededRandom(seed), faultOptions);
  const recorder = createRequestRecorder(environment);
  Object.assign(environment.proxy, { onRequest: recorder.onRequest, onReply: recorder.onReply });
  let round = await runBaselineRound(environment, sources);
  recorder.takeRecording();

  while (faults.count() < count) {
    round = await runRound(environment, sources, { faults, recorder }, round);
    const results = await checkGuarantees(environment, round, sources);
    const seconds = Math.round((Date.now() - startedAt) / 1000);
    console.log(
      [`Round ${round.number}: ${faults.count()} faults in ${seconds} s`, ...formatRound(round, results)].join('\n  '),
    );
    const failures = results.filter(({ error }) => error);
    if (failures.length > 0)
      throw new AggregateError(
        failures.map(({ error }) => error),
        'Guarantees were violated.',
      );
    await clearCluster(environment, round);
  }
  console.log(faults.injectedCounts);
}

async function checkGuarantees(environment, round, sources) {
  const results = [];
  for (const [name, check] of Object.entries(CHECKS)) {
    try {
      await check(environment, round, sources);
      results.push({ name });
    } catch (error) {
      error.message = `${name}: ${error.message}`;
      results.push({ name, error });
    }
  }
  return results;
}

function formatRound({ outcomes }, results) {
  return [
    ...results.map(({ name, error }) => `${error ? 'FAILED' : 'passed'} ${name}`),
    ...Object.entries(outcomes).flatMap(([name, { rerunReasons }]) =>
      rerunReasons.map((message) => `reran  ${name}: ${message}`),
    ),
  ];
}

async function clearCluster({ hbase, table }, { previous }) {
  const [tables] = await hbase.client('tables');
  const restored = tables.filter((name) => name.startsWith(`${table}_`));
  await hbase.client(...restored.map((name) => `drop ${name}`), `delete-snapshot ${previous.backup}`);
}
