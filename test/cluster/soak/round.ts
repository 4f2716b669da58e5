// One round: commands that must succeed and commands that must fail, run concurrently under injected faults.
import { setTimeout as sleep } from 'node:timers/promises';
import { buildExportArgs } from '../../support/cli.ts';
import { MiB } from '../../support/synthetic.ts';
import { createLargeSource } from './sources.ts';

export const RATE_LIMITS = { live: MiB, large: 3 * MiB };
const MAX_RERUNS = 8;
/** No injected fault explains these, so running the command again would only hide them. */
const FATAL_ERROR_KINDS = ['internal', 'damaged', 'usage'];

/** Reruns a killed or rejected command as an operator would, unless it fails with `expectedError`. */
async function runWithReruns(environment, buildArgs, { expectedError, onStart } = {}) {
  const rerunReasons = [];
  for (;;) {
    const command = environment.start([...buildArgs(rerunReasons.length), '--json']);
    onStart?.(command);
    const { code, json, stderr } = await command.ended;
    const failure = json?.error ?? json?.drills?.[0]?.failure;
    const message = failure ? `${failure.kind}: ${failure.message}` : stderr.slice(-500);
    const isFinal =
      code === 0 || code === 3 || FATAL_ERROR_KINDS.includes(failure?.kind) || expectedError?.test(message);
    if (isFinal || rerunReasons.length === MAX_RERUNS) return { code, json, message, rerunReasons };
    rerunReasons.push(code === 'SIGKILL' ? 'killed' : message);
    await sleep(1000);
  }
}

function buildCommands({ hbase, table, backupRoot }) {
  const live = ['--cluster', hbase.url, '--max-rate', RATE_LIMITS.live];
  return {
    backup: ['backup', table, '--to', backupRoot.url, ...live],
    restore: (name, as) => ['restore', `${backupRoot.url}#${name}`, '--as', as, ...live],
    prune: ['prune', backupRoot.url, '--keep-last', 3, '--delete'],
    overwrite: (target, { root }) =>
      buildExportArgs('s', root, backupRoot.url, '-target', target, '-overwrite', '--compare', 'off'),
  };
}

/** Changes the table, and returns what HBase's own client then reads of it. */
async function mutateTable({ hbase, table }, round) {
  // A compaction leaves files that only older backups need.
  const compact = round % 3 === 2 ? [`compact ${table}`] : [];
  const changes = [`put ${table} round-${round} a:q 1 new`, `load ${table} 300 ${round} 1000`, ...compact];
  const rows = (await hbase.client(...changes, `scan ${table} all`)).at(-1);
  return { since: Date.now(), rows };
}

/** Round 0 has no faults. It creates the state that the first round must not harm. */
export async function runBaselineRound(environment, sources) {
  const { backup, overwrite } = buildCommands(environment);
  const large = createLargeSource(0);
  const backUp = async () => {
    await environment.hbase.client(`create ${environment.table} 2`);
    return { ...(await mutateTable(environment, 0)), outcome: await runWithReruns(environment, () => backup) };
  };
  const [{ outcome, ...written }, ...others] = await Promise.all([
    backUp(),
    runWithReruns(environment, () => overwrite('stable', sources.stable)),
    runWithReruns(environment, () => overwrite('large', large)),
  ]);
  for (const { code, message } of [outcome, ...others]) if (code !== 0) throw new Error(`With no faults: ${message}`);
  return { number: 0, ...written, large, backup: outcome.json.backups[0].snapshot };
}

export async function runRound(environment, sources, { faults, recorder }, previous) {
  const { hbase, proxy, table, backupRoot, mirror } = environment;
  const { backup, restore, prune, overwrite } = buildCommands(environment);
  const number = previous.number + 1;
  const large = createLargeSource(number);
  const written = await mutateTable(environment, number);
  await backupRoot.write(sources.orphan, 'garbage');

  // Random faults would rarely crash everything within a large file, so each round forces that.
  let exportCommand: { kill(): void };
  let crash: object | undefined;
  let onCrash: () => void;
  const crashed = new Promise((resolve) => {
    onCrash = resolve;
  });
  proxy.onRequest = async (call) => {
    await recorder.onRequest(call);
    if (crash || call.upload?.part !== 2) return faults.intercept(call, 'request');
    crash = { at: Date.now() };
    faults.recordInjection('all workers and a command killed');
    exportCommand.kill();
    for (const index of environment.workers.keys()) environment.replaceWorker(index);
    crash.largeReferenced = await backupRoot.listReferencedFiles('.hbase-snapshot/large');
    crash.largeMissing = await backupRoot.listMissingFiles('.hbase-snapshot/large');
    onCrash();
    return 'cut';
  };
  proxy.onReply = async (call) => {
    await recorder.onReply(call);
    return faults.intercept(call, 'reply');
  };

  const outcomes = {};
  const run = async (name, args, options?) => {
    outcomes[name] = await runWithReruns(environment, typeof args === 'function' ? args : () => args, options);
  };
  const onStart = (command) => {
    exportCommand = command;
  };
  const source = `${backupRoot.url}#${previous.backup}`;
  const toMirror = ['-target', 'latest', '-overwrite', '--max-rate', RATE_LIMITS.live];

  await faults.injectDuring(() => {
    const largeExport = run('large', [...overwrite('large', large), '-mappers', 4, '--max-rate', RATE_LIMITS.large], {
      onStart,
    });
    return Promise.all([
      largeExport,
      run('backup', backup),
      run('mirror', buildExportArgs(previous.backup, backupRoot.url, `file://${mirror}`, ...toMirror)),
      // A run that fails after its clone leaves the table, which is then refused.
      run('restore', (rerun) => restore(previous.backup, `${table}_${number}_${rerun}`)),
      run('drill', [
        'drill',
        source,
        '--max-rate',
        RATE_LIMITS.live,
        ...(number % 2 === 0 ? ['--cluster', hbase.url] : []),
      ]),
      // The second prune sees files that only the pin of a crashed export protects.
      run('prune', prune)
        .then(() => Promise.race([crashed, largeExport]))
        .then(() => run('prune after the crash', prune)),
      run('corrupt', overwrite('stable', sources.corrupt)).then(() =>
        run('conflicting', overwrite('stable', sources.conflicting), {
          expectedError: /differs from the source's file/,
        }),
      ),
      run('restore over the table', restore(previous.backup, table), { expectedError: /already has a table/ }),
      // The table has a row of this round, which that backup lacks.
      run('sync', ['sync', source, table, '--cluster', hbase.url, '--start-row', 'round', '--apply']),
    ]);
  });
  proxy.calls.length = 0;
  proxy.traffic.length = 0;
  const backupName = outcomes.backup.json?.backups?.[0].snapshot;
  return { number, ...written, large, backup: backupName, outcomes, crash, previous, ...recorder.takeRecording() };
}
