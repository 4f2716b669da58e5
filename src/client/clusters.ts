import { SnapferryError } from '../common/errors.ts';
import {
  type ClusterAddress,
  checkTableName,
  isClusterUrl,
  parseClusterAddress,
  parseClusterUrl,
  type TableRef,
} from '../hbase/rpc/address.ts';
import { type RootOption, toRoot } from './roots.ts';

/** `hbase://master:port[,master:port]`, `hbase+zk://host:port[,host:port]`, or `hbase://` for the site files' cluster. */
export type ClusterOption =
  | string
  | {
      url: string;
      /** Hadoop and HBase properties that override the worker's site files. They never contain credentials. */
      settings?: Record<string, string>;
      /** Its `hbase.rootdir`, if the worker cannot discover it. */
      root?: RootOption;
    };

/** A live table: a cluster's URL followed by `/namespace:table`, or in two parts. */
export type TableOption = string | { cluster: ClusterOption; table: string };

export function toCluster(option: ClusterOption = 'hbase://'): ClusterAddress {
  const { url, settings, root } = typeof option === 'string' ? { url: option } : option;
  return { ...parseClusterAddress(String(url)), settings, root: root === undefined ? undefined : toRoot(root) };
}

/** A bare name is a table of `cluster`. */
export function toTableRef(option: TableOption, cluster?: ClusterOption): TableRef {
  if (typeof option !== 'string') return { cluster: toCluster(option.cluster), table: checkTableName(option.table) };
  if (!isClusterUrl(option)) return { cluster: toCluster(cluster), table: checkTableName(option) };
  const parsed = parseClusterUrl(option);
  if (parsed.table !== undefined) return { cluster: parsed.cluster, table: checkTableName(parsed.table) };
  throw new SnapferryError('usage', `${option} does not include a table name.`, 'Write hbase://MASTER:16000/TABLE.');
}
