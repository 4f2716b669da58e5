import type { Command } from 'commander';
import type { Diagnosis } from '../../client/index.ts';
import { SnapferryError } from '../../common/errors.ts';
import { InterruptedError, waitForSignal } from '../exit.ts';
import { resolveCluster } from '../flags/cluster.ts';
import { HadoopProperties } from '../flags/hadoop-properties.ts';
import { addRootFlags, type RootFlags } from '../flags/root.ts';
import { appendValue } from '../flags/values.ts';
import { formatColumns, print, printJson, printNotice } from '../output/print.ts';

interface DoctorFlags extends RootFlags {
  source?: string[];
  cluster?: string;
  taskQueue?: string;
  temporal: boolean;
}

export function addDoctor(program: Command): void {
  const command = program
    .command('doctor')
    .argument('[root...]', 'roots to check for read and write access')
    .description('diagnose access to roots, a cluster and Temporal from this host, and suggest fixes')
    .option(
      '--source <root>',
      'a root to check for read access only; repeatable (default without any root: hbase.rootdir)',
      appendValue,
    )
    .option('--cluster <url>', 'a cluster to check for a connection, and for peers that retain WALs')
    .option('--task-queue <name>', 'the task queue to check for workers (default: snapferry)')
    .option('--no-temporal', 'check only the roots')
    .addHelpText('after', '\nExample:\n  snapferry doctor --source hdfs://prod/hbase s3://backup/hbase');
  addRootFlags(command).action(async (urls: string[], flags: DoctorFlags) => {
    const { D, endpoint, profile, region, taskQueue, temporal } = flags;
    const properties = new HadoopProperties(D);
    const defaultRoot =
      urls.length === 0 && !flags.source ? (await properties.getClusterDirectories('from')).root : undefined;
    const sources = flags.source ?? (defaultRoot ? [defaultRoot] : []);
    if (!temporal && sources.length + urls.length === 0 && !flags.cluster)
      throw new SnapferryError('usage', 'There is nothing to check.', 'Specify a root, or omit --no-temporal.');

    const abortController = new AbortController();
    void waitForSignal().then(() => abortController.abort(new InterruptedError('Interrupted.')));
    const diagnosis = await (await import('../../client/doctor/index.ts')).doctor({
      sources: sources.map((url) => properties.resolveRoot('from', url, { endpoint, profile, region })),
      destinations: urls.map((url) => properties.resolveRoot('to', url, { endpoint, profile, region })),
      clusters: flags.cluster === undefined ? [] : [resolveCluster(flags, 'from')],
      temporal,
      taskQueue,
      signal: abortController.signal,
      onNotice: printNotice,
    });
    abortController.signal.throwIfAborted();

    if (flags.json) printJson(diagnosis);
    else print(diagnosis.checks.map(formatCheck).join('\n\n'));
    const failures = diagnosis.checks.flatMap(({ subject, steps }) =>
      steps.filter(({ status }) => status === 'failed').map(({ step }) => `${step} of ${subject}`),
    );
    if (!diagnosis.ok) throw new SnapferryError('refused', `These steps failed: ${failures.join(', ')}.`);
  });
}

function formatCheck({ subject, role, steps }: Diagnosis['checks'][number]): string {
  const rows = steps.flatMap(({ step, status, detail, fix }) => [
    ['', status === 'failed' ? 'FAILED' : status, step, detail],
    ...(fix ? [['', '', '', `Fix: ${fix}`]] : []),
  ]);
  return `${role === 'temporal' ? subject : `${subject} (${role})`}\n${formatColumns(rows)}`;
}
