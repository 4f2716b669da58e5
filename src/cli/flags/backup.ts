import type { Command } from 'commander';
import type { BackupOption } from '../../client/index.ts';
import { splitSource } from '../../client/roots.ts';
import { SnapferryError } from '../../common/errors.ts';
import { isClusterUrl } from '../../hbase/rpc/address.ts';
import { type RootFlags, resolveSideRoot, type SideFlags } from './root.ts';
import { resolveSourceCluster, SOURCE_CLUSTER_FLAG, type SourceClusterFlags } from './source-cluster.ts';
import { parseTime } from './values.ts';

export interface BackupFlags extends RootFlags, SideFlags, SourceClusterFlags {
  table?: string;
  before?: string;
  at?: number | 'latest';
}

export const AT_FLAG = [
  '--at <time|latest>',
  'use the table as it was at this time, from a continuous backup, such as 2026-01-31T12:00:30Z',
  (text: string): number | 'latest' => (text.toLowerCase() === 'latest' ? 'latest' : Number(parseTime(text))),
] as const;

/** The flags with which a command that reads rows selects a point in time. */
export function addRecoveryFlags(command: Command): Command {
  return command
    .option(...AT_FLAG)
    .option('--table <table>', 'with --at and a root: the table to read')
    .option(...SOURCE_CLUSTER_FLAG);
}

/** Returns undefined without `--at`. */
export async function parseRecoverySource(
  text: string,
  flags: BackupFlags,
  defaultTable?: string,
): Promise<BackupOption | undefined> {
  if (flags.at === undefined) {
    if (flags.table === undefined && flags.sourceCluster === undefined) return undefined;
    throw new SnapferryError('usage', '--table and --source-cluster require --at.');
  }
  if (isClusterUrl(text))
    throw new SnapferryError('usage', `--at requires a backup root, but ${text} is a live table.`);
  const table = flags.table ?? defaultTable;
  if (table !== undefined || hasBackupName(text)) return parseBackupArgument(text, flags, table ?? '');
  throw new SnapferryError('usage', '--at requires --table, or a base backup as ROOT#NAME.');
}

export function hasBackupName(text: string): boolean {
  return /#[^/]*$/.test(text);
}

/** `text` is `ROOT#NAME`, or a root in which the flags select a backup. */
export async function parseBackupArgument(
  text: string,
  flags: BackupFlags,
  defaultTable: string,
): Promise<BackupOption> {
  const { table, before } = flags;
  if (!hasBackupName(text))
    return {
      root: resolveSideRoot(text, flags, 'from'),
      table: table ?? defaultTable,
      before: before === undefined ? undefined : Number(before),
      sourceCluster: await resolveSourceCluster(flags),
    };
  if (table !== undefined || before !== undefined || flags.sourceCluster !== undefined)
    throw new SnapferryError(
      'usage',
      `--table, --before and --source-cluster select a backup, but ${text} already names one.`,
      'Omit #NAME or those flags.',
    );
  const { url, name } = splitSource(text);
  return { root: resolveSideRoot(url, flags, 'from'), snapshot: name };
}
