// SyncTable's own argument forms, for `compare` and `sync`.
import type { Command } from 'commander';
import { SnapferryError } from '../../common/errors.ts';
import { formatClusterUrl, parseClusterAddress } from '../../hbase/rpc/address.ts';
import { mergeFlags } from './row-properties.ts';
import type { CompareFlags } from './rows.ts';

export type SyncTableFlags = Partial<Record<`${'source' | 'target'}${'zkcluster' | 'uri'}`, string>>;

export function addSyncTableArguments(command: Command): Command {
  command.argument('[third]', "SyncTable's order is also accepted: HASHES SOURCE TARGET");
  for (const side of ['source', 'target']) {
    command
      .option(`--${side}zkcluster <key>`, `the cluster of the ${side} table, as QUORUM:PORT:/ZNODE`)
      .option(`--${side}uri <uri>`, `the cluster of the ${side} table, as an hbase+zk:// or hbase+rpc:// URI`);
  }
  return command;
}

/** Moves a leading hash directory to `flags.hashes`, and qualifies each table with its cluster flag. */
export function parseSyncTableArguments<Flags extends CompareFlags & SyncTableFlags>(
  args: string[],
  flags: Flags,
): { source?: string; target: string; flags: Flags } {
  const [target = '', source, hashes] = args.toReversed();
  const { sourceuri, targeturi } = flags;
  const resolved = mergeFlags(flags, { hashes, sourcezkcluster: sourceuri, targetzkcluster: targeturi });
  return {
    source: source && qualifyTable(source, resolved.sourcezkcluster),
    target: qualifyTable(target, resolved.targetzkcluster),
    flags: resolved,
  };
}

function qualifyTable(table: string, cluster: string | undefined): string {
  if (cluster === undefined) return table;
  if (!/[#/]/.test(table)) return `${formatClusterUrl(parseClusterAddress(cluster))}/${table}`;
  throw new SnapferryError('usage', `Cluster ${cluster} needs a table name, but the argument is ${table}.`);
}
