import type { Command } from 'commander';
import type { ClusterOption } from '../../client/index.ts';
import { SnapferryError } from '../../common/errors.ts';
import { isClusterUrl } from '../../hbase/rpc/address.ts';
import { HadoopProperties, type Side } from './hadoop-properties.ts';
import { findNamedCluster, splitNamedTable } from './names.ts';

export interface ClusterFlags {
  cluster?: string;
  clusterRoot?: string;
  D?: string[];
}

export const CLUSTER_FLAG = [
  '--cluster <url>',
  'hbase://MASTER:16000, hbase+zk://ZOOKEEPER:2181 or a configured name (default: the one in HBASE_CONF_DIR)',
] as const;

export function addClusterFlags(command: Command): Command {
  return command
    .option(...CLUSTER_FLAG)
    .option(
      '--cluster-root <root>',
      "the cluster's hbase.rootdir (default: from the site files, else from the cluster)",
    );
}

/** `url` is a cluster URL or a name from snapferry.yaml. `side` selects the `-Dfrom.` or `-Dto.` properties. */
export function resolveCluster(flags: ClusterFlags, side: Side, url = flags.cluster ?? 'hbase://'): ClusterOption {
  const properties = new HadoopProperties(flags.D);
  const named = findNamedCluster(url);
  const root = flags.clusterRoot === undefined ? named?.root : properties.resolveRoot(side, flags.clusterRoot, {});
  const settings = properties.getClusterSettings(side);
  return { url: named?.url ?? url, settings: named?.settings ? { ...named.settings, ...settings } : settings, root };
}

/** `text` is a table URL, `CLUSTER/TABLE`, or a bare table name on the cluster that `flags` select. */
export function resolveTable(text: string, flags: ClusterFlags, side: Side): { cluster: ClusterOption; table: string } {
  const named = splitNamedTable(text);
  if (!named && !isClusterUrl(text)) return { cluster: resolveCluster(flags, side), table: text };
  const [, url = named?.cluster, table = named?.table] = /^([^/]+\/\/.*)\/([^/]+)$/s.exec(text.trim()) ?? [];
  if (!table)
    throw new SnapferryError('usage', `${text} does not include a table name.`, 'Write hbase://MASTER:16000/TABLE.');
  if (flags.cluster !== undefined && flags.cluster !== url)
    throw new SnapferryError('usage', `Table ${text} is not on the cluster ${flags.cluster}.`, 'Omit --cluster.');
  return { cluster: resolveCluster(flags, side, url), table };
}

/** Each table may be prefixed with a configured cluster name. All must be on one cluster. */
export function resolveTables(texts: string[], flags: ClusterFlags): { cluster: ClusterOption; tables: string[] } {
  const named = texts.map(splitNamedTable);
  const clusters = [...new Set([flags.cluster ?? [], ...named.map((item) => item?.cluster ?? [])].flat())];
  if (clusters.length > 1)
    throw new SnapferryError('usage', `All tables of a backup must be on one cluster; got ${clusters.join(' and ')}.`);
  return {
    cluster: resolveCluster(flags, 'from', clusters[0]),
    tables: texts.map((text, i) => named[i]?.table ?? text),
  };
}
