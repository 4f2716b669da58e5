import { type Command, Option } from 'commander';
import type { CompareOptions, RowSelection, Run, RunOptions, Snapferry, SourceOption } from '../../client/index.ts';
import { splitSource } from '../../client/roots.ts';
import { isClusterUrl } from '../../hbase/rpc/address.ts';
import { startRun } from '../session.ts';
import { type ClusterFlags, resolveTable } from './cluster.ts';
import type { Side } from './hadoop-properties.ts';
import { splitNamedTable } from './names.ts';
import { addSideFlags, addStoreFlags, type RootFlags, resolveSideRoot, type SideFlags } from './root.ts';
import { addRunFlags, buildRunOptions, type RunFlags } from './run.ts';
import { parseCount, parseTime, parseVersions } from './values.ts';

export interface SelectionFlags extends RootFlags {
  versions?: number | 'all';
  raw?: boolean;
  starttime?: string;
  endtime?: string;
  families?: string[];
  startRow?: string;
  stopRow?: string;
  asOf?: number;
}

export interface RowRunFlags extends SelectionFlags, RunFlags {}

export interface BatchFlags extends RowRunFlags, SideFlags {
  batchsize?: number;
  ignoreTimestamps?: boolean;
}

export interface CompareFlags extends BatchFlags {
  hashes?: string;
  report?: string;
}

export const SOURCE_HELP =
  "ROOT#NAME, or a live table: hbase://MASTER:16000/TABLE, or its name on the site files' cluster";

export const PREFIX_FLAG = ['--prefix <key>', 'select only rows with this prefix; accepts \\xNN escapes'] as const;
export const MAPPERS_FLAG = [
  '--mappers <count>',
  'maximum number of row ranges in flight, across all workers',
  parseCount,
] as const;

export function addSelectionFlags(command: Command, defaultVersions = '1'): Command {
  command
    .option('--versions <count|all>', `number of versions per column (default: ${defaultVersions})`, parseVersions)
    .option('--raw', 'include delete markers, and the cells that they mask');
  return addSliceFlags(command).option(
    '--as-of <time>',
    'the time at which TTLs are evaluated (default: the start of the command)',
    (text) => Number(parseTime(text)),
  );
}

export function addSliceFlags(command: Command): Command {
  command
    .option('--starttime <time>', 'minimum cell timestamp: milliseconds since 1970, or 2026-01-31T12:00Z', parseTime)
    .option('--endtime <time>', 'exclusive maximum cell timestamp', parseTime);
  return addRowAndFamilyFlags(command);
}

export function addRowAndFamilyFlags(command: Command): Command {
  return command
    .option('--families <a,b>', 'select only these column families', (text) =>
      text.split(',').map((name) => name.trim()),
    )
    .option('--start-row <key>', 'the first row; accepts \\xNN escapes')
    .option('--stop-row <key>', 'the exclusive end row');
}

export function addRowRunFlags(command: Command, defaultVersions?: string): Command {
  addSelectionFlags(command, defaultVersions).option(...MAPPERS_FLAG);
  return addRunFlags(addStoreFlags(command));
}

/** The flags of `hash` and `compare`. `names` are the roles of their two roots. */
export function addBatchFlags(command: Command, names: Record<Side, string>, defaultVersions?: string): Command {
  command
    .option('--batchsize <bytes>', 'bytes of cells per hash (default: 8000)', parseCount)
    .option('--ignore-timestamps', 'ignore cell timestamps');
  addJavaBoolean(command, 'ignoreTimestamps', 'ignoreTimestamps');
  addJavaBoolean(command, 'rawScan', 'raw');
  return addSideFlags(addRowRunFlags(command, defaultVersions), names);
}

/** The flags of `compare` and `sync`. */
export function addCompareFlags(command: Command, defaultVersions?: string): Command {
  command
    .option(
      '--hashes <dir>',
      "the source's hashes, from hash or HashTable; the source is then read only where they differ",
    )
    .option('--report <dir>', 'the directory for the file that lists all differences');
  return addBatchFlags(command, { from: 'source', to: 'target' }, defaultVersions);
}

export function buildCompareOptions(flags: CompareFlags): CompareOptions {
  return {
    ...buildRowRunOptions(flags),
    batchSize: flags.batchsize,
    ignoreTimestamps: flags.ignoreTimestamps,
    hashes: flags.hashes === undefined ? undefined : resolveSideRoot(flags.hashes, flags, 'from'),
    report: flags.report === undefined ? undefined : resolveSideRoot(flags.report, flags, 'to'),
  };
}

/** Accepts HBase's `--name=true` syntax. An optional value would consume the next argument, so each form is a flag. */
export function addJavaBoolean(command: Command, name: string, key: string): void {
  for (const flag of [`--${name}`, `--${name}=true`])
    command.addOption(new Option(flag).hideHelp().implies({ [key]: true }));
  command.addOption(new Option(`--${name}=false`).hideHelp());
}

export function buildSelection(flags: SelectionFlags): RowSelection {
  const { raw, starttime: startTime, endtime: endTime, families, startRow, stopRow, asOf } = flags;
  // -1 is HashTable's default, and means unset.
  const versions = flags.versions === -1 ? undefined : flags.versions;
  return { versions, raw, startTime, endTime, families, startRow, stopRow, asOf };
}

export function buildRowRunOptions(flags: RowRunFlags): RowSelection & RunOptions {
  return { ...buildSelection(flags), ...buildRunOptions(flags) };
}

/** Resolves an argument that is either `ROOT#NAME` or a live table. */
export function resolveSource(source: string, flags: BatchFlags & ClusterFlags, side: Side = 'from'): SourceOption {
  if (!/[#/]/.test(source)) return resolveTable(source, flags, side);
  if (isClusterUrl(source) || splitNamedTable(source)) return resolveTable(source, { D: flags.D }, side);
  const { url, name } = splitSource(source);
  return { root: resolveSideRoot(url, flags, side), snapshot: name };
}

/** `buildRequest` runs first, so that a usage error is reported before a server starts. */
export async function startRowRun(
  flags: RunFlags,
  buildRequest: (requests: typeof import('../../client/requests/row-scan.ts')) => unknown,
  start: (ferry: Snapferry) => Promise<Run>,
): Promise<void> {
  buildRequest(await import('../../client/requests/row-scan.ts'));
  await startRun(flags, start);
}
