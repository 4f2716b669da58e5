import { SnapferryError } from '../../common/errors.ts';
import type { Root } from '../../store/root.ts';
import { formatTableName, isTableName, parseTableName } from '../snapshot/layout.ts';

/** A cluster's address. It is stored in workflow histories, so it must contain no secrets. */
export interface ClusterAddress {
  /** `hbase` lists masters or region servers; `hbase+zk` lists a ZooKeeper quorum. */
  scheme: 'hbase' | 'hbase+zk';
  /** Each is `host:port`. If empty, they are read from the worker's site files. */
  servers: string[];
  /** The path of an `hbase+zk` URL, which takes precedence over `zookeeper.znode.parent`. */
  znodeParent?: string;
  /** Hadoop and HBase settings that override the worker's site files. */
  settings?: Record<string, string>;
  /** The cluster's `hbase.rootdir`, for workers that cannot discover it. */
  root?: Root;
}

export interface TableRef {
  cluster: ClusterAddress;
  /** `table` or `namespace:table`. */
  table: string;
}

/** The connection registry that each URL scheme selects. */
export const REGISTRY_KINDS = {
  hbase: { usesZooKeeper: false, defaultPort: 16000 },
  'hbase+zk': { usesZooKeeper: true, defaultPort: 2181 },
};

const URL_PARTS = /^(hbase(?:\+zk|\+rpc)?):\/\/([^/]*)\/?(.*)$/is;
/** HBase's cluster key: `quorum:port:/znode`, or `host:port,host:port:/znode`. */
const CLUSTER_KEY = /^([^/]+?)(?::(\d+))?:(\/[^/].*)$/;

export function usesZooKeeper({ scheme }: Pick<ClusterAddress, 'scheme'>): boolean {
  return REGISTRY_KINDS[scheme].usesZooKeeper;
}

export function isClusterUrl(text: string): boolean {
  return URL_PARTS.test(text.trim());
}

/** Parses `hbase://host:port[,host:port]`, an HBase connection URI, or a cluster key. */
export function parseClusterAddress(text: string): ClusterAddress {
  const { cluster, path } = splitUrl(isClusterUrl(text) ? text : convertClusterKey(text));
  if (path === '') return cluster;
  if (usesZooKeeper(cluster)) return withZnodeParent(cluster, path);
  throw new SnapferryError('usage', `${text} is a table, not a cluster.`, `Remove /${path}.`);
}

/** Parses a cluster URL whose last path segment may be `namespace:table`. */
export function parseClusterUrl(text: string): { cluster: ClusterAddress; table?: string } {
  const { cluster, path } = splitUrl(text);
  const [, parent, table] = (usesZooKeeper(cluster) && /^(.+)\/([^/]+)$/.exec(path)) || [];
  return parent ? { cluster: withZnodeParent(cluster, parent), table } : { cluster, table: path || undefined };
}

/** Returns other text unchanged. */
function convertClusterKey(text: string): string {
  const [, quorum, port, parent] = CLUSTER_KEY.exec(text.trim()) ?? [];
  if (!quorum || !port) return text;
  return `hbase+zk://${quorum.split(',').map((server) => normalizeServer(server, Number(port)))}${parent}`;
}

function withZnodeParent(cluster: ClusterAddress, path: string): ClusterAddress {
  return { ...cluster, znodeParent: `/${path.replace(/\/+$/, '')}` };
}

function splitUrl(text: string): { cluster: ClusterAddress; path: string } {
  const [, schemeText, authority = '', path = ''] = URL_PARTS.exec(text.trim()) ?? [];
  if (/\?.*=/.test(authority + path))
    throw new SnapferryError('usage', "A cluster's URL cannot have query parameters.", 'Pass them as -Dkey=value.');
  if (authority.includes('@'))
    throw new SnapferryError(
      'usage',
      'A cluster URL must not include a user name.',
      'Log in with Kerberos, or set HADOOP_USER_NAME.',
    );
  if (!schemeText) {
    throw new SnapferryError(
      'usage',
      `${text} is not a cluster.`,
      'Write hbase://MASTER:16000, hbase+zk://ZOOKEEPER:2181, or hbase:// for the one in HBASE_CONF_DIR.',
    );
  }
  const scheme = schemeText.toLowerCase() === 'hbase+zk' ? 'hbase+zk' : 'hbase';
  const { defaultPort } = REGISTRY_KINDS[scheme];
  const servers = authority === '' ? [] : authority.split(',').map((server) => normalizeServer(server, defaultPort));
  return { cluster: { scheme, servers: servers.sort() }, path };
}

export function normalizeServer(server: string, defaultPort: number): string {
  const [, host, port = defaultPort] = /^([\w.-]+|\[[\da-f:]+\])(?::(\d{1,5}))?$/i.exec(server.trim()) ?? [];
  if (host && Number(port) > 0 && Number(port) < 2 ** 16) return `${host.toLowerCase()}:${port}`;
  throw new SnapferryError('usage', `${JSON.stringify(server)} is not a server.`, 'Write HOST or HOST:PORT.');
}

/** Validates a table name and returns its canonical form, without `default:`. */
export function checkTableName(text: string): string {
  const name = parseTableName(text);
  if (isTableName(name)) return formatTableName(name);
  throw new SnapferryError(
    'usage',
    `${JSON.stringify(text)} is not a legal table name.`,
    'Write TABLE or NAMESPACE:TABLE, in letters, digits, "_", "-" and ".".',
  );
}

export function formatClusterUrl({ scheme, servers, znodeParent = '' }: ClusterAddress): string {
  return `${scheme}://${servers.join(',')}${znodeParent}`;
}

export function formatTableUrl({ cluster, table }: TableRef): string {
  return `${formatClusterUrl(cluster)}/${table}`;
}
