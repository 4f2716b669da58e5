// The programs that are measured.

import assert from 'node:assert/strict';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { getProgramPath } from '../test/support/tools.ts';
import type { BenchEnvironment } from './bench-environment.ts';
import { type Command, measure } from './measure.ts';

export const BIN = join(import.meta.dirname, '../bin/snapferry.cjs');

type Options = Pick<Command, 'env' | 'until'>;

/** Uses a new SNAPFERRY_HOME, so that the time includes Temporal's cold start. */
export async function runNode(environment: BenchEnvironment, args: string[], options: Options = {}) {
  const home = mkdtempSync(join(environment.scratch, 'home-'));
  const homeEnv = { SNAPFERRY_HOME: home, SNAPFERRY_TEMPORAL_BIN: getProgramPath('temporal') };
  const env = { ...(await environment.getEnv()), ...homeEnv, ...options.env };
  return { ...(await measure({ ...options, command: process.execPath, args, env })), home };
}

export async function runSnapferry(environment: BenchEnvironment, args: string[], options?: Options) {
  // Under an fs.defaultFS on HDFS, a local output needs its scheme.
  const qualifiedArgs = args.map((arg) => (arg.startsWith(environment.scratch) ? `file://${arg}` : arg));
  const run = await runNode(environment, [BIN, ...qualifiedArgs], options);
  return { ...run, json: args.includes('--json') ? JSON.parse(run.stdout) : undefined };
}

export function buildExportArgs(snapshot: string, from: string, to: string) {
  return ['-snapshot', snapshot, '-copy-from', from, '-copy-to', to];
}

export async function runExportSnapshot(environment: BenchEnvironment, flags: string[], mappers: number) {
  const args = [
    'org.apache.hadoop.hbase.snapshot.ExportSnapshot',
    `-Dmapreduce.local.map.tasks.maximum=${mappers}`,
    ...flags,
    ...['-mappers', String(mappers), '-no-checksum-verify'],
  ];
  const s3Endpoint = flags.some((flag) => flag.startsWith('s3a:')) ? await environment.getS3Endpoint() : undefined;
  return measure((await environment.getJavaTools()).command(args, { s3Endpoint, withS3: Boolean(s3Endpoint) }));
}

/** A MapReduce tool against the live tables, with a mapper for each core. */
export async function runTableTool(environment: BenchEnvironment, home: string, tool: string, ...args: string[]) {
  const mappers = `-Dmapreduce.local.map.tasks.maximum=${availableParallelism()}`;
  const hbase = await environment.getHBase(home);
  return measure(hbase.command([`org.apache.hadoop.hbase.mapreduce.${tool}`, mappers, ...args], { withS3: false }));
}

export async function runScanSnapshot(environment: BenchEnvironment, root: string, snapshot: string) {
  return measure((await environment.getJavaTools()).command(['ScanSnapshot', root, snapshot], { withS3: false }));
}

export async function runS5cmd(environment: BenchEnvironment, directory: string, to: string) {
  const args = [
    '--endpoint-url',
    await environment.getS3Endpoint(),
    'cp',
    '--exclude',
    '*.crc',
    `${directory}/*`,
    `${to}/`,
  ];
  return measure({ command: getProgramPath('s5cmd'), args });
}

/** Within HDFS. Without `to`, the files are only read. */
export async function runBareCopy(environment: BenchEnvironment, paths: string[], from: string, to?: string) {
  const list = join(environment.scratch, 'paths.json');
  writeFileSync(list, JSON.stringify(paths));
  const roots = [from, to].filter(Boolean);
  const streams = paths.length > 100 ? '16' : '4';
  const args = [join(import.meta.dirname, 'bare-copy.js'), list, streams, ...roots];
  return measure({ command: process.execPath, args });
}

/** One admin call in a new JVM, which starts faster than the HBase shell. */
export async function runAdminCommand(hbase, line: string) {
  const { command, args, ...rest } = hbase.command(['LabClient'], { withS3: false });
  const run = await measure({ ...rest, command: 'sh', args: ['-c', `echo ${line} | "$@"`, 'sh', command, ...args] });
  assert.equal(run.stdout.trim(), '{"result":true}');
  return run;
}
