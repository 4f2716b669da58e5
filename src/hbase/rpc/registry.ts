import { hasKind, SnapferryError } from '../../common/errors.ts';
import { hbase } from '../../generated/hbase.js';
import type { SiteSettings } from '../../hadoop/site-files.ts';
import { type ClusterAddress, normalizeServer, REGISTRY_KINDS, usesZooKeeper } from './address.ts';
import type { Method } from './connection.ts';
import { REGISTRY } from './methods.ts';

/** HBase's connection registry. Each lookup returns undefined while the cluster has no value for it. */
export interface Registry {
  getMaster(): Promise<string | undefined>;
  getMetaServer(): Promise<string | undefined>;
  getClusterId(): Promise<string | undefined>;
}

const ZK_REGISTRY = 'ZKConnectionRegistry';
const MASTER_PORT = REGISTRY_KINDS.hbase.defaultPort;
const ZK_PORT = REGISTRY_KINDS['hbase+zk'].defaultPort;
const ZK_PORT_KEY = 'hbase.zookeeper.property.clientPort';
/** From hbase-default.xml. */
const DEFAULT_QUORUM = '127.0.0.1';

type RegistryCall = <Reply>(server: string, method: Method<object, Reply>) => Promise<Reply>;

/** The keys that list a cluster's servers, in order of precedence, each with the keys of its port. */
const SERVER_KEYS = [
  { key: 'hbase.masters', registry: 'MasterRegistry', portKeys: ['hbase.master.port'], port: MASTER_PORT },
  {
    key: 'hbase.client.bootstrap.servers',
    registry: 'RpcConnectionRegistry',
    portKeys: ['hbase.regionserver.port'],
    port: 16020,
  },
  {
    key: 'hbase.client.zookeeper.quorum',
    registry: ZK_REGISTRY,
    portKeys: ['hbase.client.zookeeper.property.clientPort', ZK_PORT_KEY],
    port: ZK_PORT,
  },
  { key: 'hbase.zookeeper.quorum', registry: ZK_REGISTRY, portKeys: [ZK_PORT_KEY], port: ZK_PORT },
];

/** Fills in `servers` from the settings. A run's own settings take precedence over every key of the site files. */
export function resolveServers(address: ClusterAddress, settings: SiteSettings): ClusterAddress {
  if (address.servers.length > 0) return address;
  const isOverridden = (key: string): boolean => Boolean(settings.overrides[key]);
  const listed = SERVER_KEYS.filter(({ registry }) => !usesZooKeeper(address) || registry === ZK_REGISTRY).filter(
    ({ key }) => settings.get(key) || (key === 'hbase.zookeeper.quorum' && settings.hasHBaseSite),
  );
  const preferences: ((entry: (typeof SERVER_KEYS)[number]) => boolean)[] = [
    ({ key }) => isOverridden(key),
    ({ portKeys }) => portKeys.some(isOverridden),
    ({ registry }) => registry === ZK_REGISTRY && isOverridden('zookeeper.znode.parent'),
    ({ registry }) => settings.get('hbase.client.registry.impl')?.endsWith(registry) ?? false,
  ];
  const candidates = preferences.reduce((rest, prefers) => (rest.some(prefers) ? rest.filter(prefers) : rest), listed);
  const isQuorum = candidates[0]?.registry === ZK_REGISTRY;
  const selected = isQuorum ? candidates.slice(0, 1) : candidates.filter(({ registry }) => registry !== ZK_REGISTRY);
  const servers = selected.flatMap(({ key, portKeys, port }) => {
    const configuredPort = portKeys.map((name) => settings.get(name)).find(Boolean);
    const hosts = settings.get(key) ? settings.getList(key) : [DEFAULT_QUORUM];
    return hosts.map((host) => normalizeServer(host, Number(configuredPort ?? port)));
  });
  if (servers.length > 0) return { ...address, scheme: isQuorum ? 'hbase+zk' : 'hbase', servers };
  throw new SnapferryError(
    'usage',
    'No cluster is specified, and the site files set neither hbase.zookeeper.quorum nor hbase.masters.',
    'Specify it as hbase://MASTER:16000, or set HBASE_CONF_DIR.',
  );
}

export function openRegistry(address: ClusterAddress, settings: SiteSettings, call: RegistryCall): Registry {
  if (settings.get('hbase.client.netty.tls.enabled')?.toLowerCase() === 'true') {
    throw new SnapferryError(
      'refused',
      'hbase.client.netty.tls.enabled is true, but snapferry does not support TLS for HBase RPC.',
      'If the servers accept plaintext or use SASL privacy, pass -Dhbase.client.netty.tls.enabled=false.',
    );
  }
  if (!usesZooKeeper(address)) return createRpcRegistry([...address.servers], call);
  const parent = address.znodeParent ?? settings.get('zookeeper.znode.parent') ?? '/hbase';
  return createZooKeeperRegistry(address.servers, parent);
}

function createRpcRegistry(servers: string[], call: RegistryCall): Registry {
  /** Tries each server, because a standby or starting server replies from a cache that may be empty. */
  async function queryAnyServer<Reply>(
    method: Method<object, Reply>,
    extract: (reply: Reply) => string | null | undefined,
  ): Promise<string | undefined> {
    const failures: unknown[] = [];
    for (const server of [...servers]) {
      try {
        const found = extract(await call(server, method));
        if (found) return found;
      } catch (error) {
        if (!hasKind(error, 'unavailable')) throw error;
        failures.push(error);
      }
      servers.push(...servers.splice(servers.indexOf(server), 1));
    }
    if (failures.length === servers.length) throw failures.at(-1);
    return undefined;
  }
  return {
    getMaster: () => queryAnyServer(REGISTRY.activeMaster, ({ server }) => formatServerName(server)),
    getMetaServer: () =>
      queryAnyServer(REGISTRY.metaLocations, ({ locations }) =>
        formatServerName(locations.find(({ regionInfo }) => !regionInfo.replicaId)?.server),
      ),
    getClusterId: () => queryAnyServer(REGISTRY.clusterId, ({ clusterId }) => clusterId),
  };
}

function createZooKeeperRegistry(quorum: string[], parent: string): Registry {
  async function read<Message>(node: string, type: { decode(bytes: Buffer): Message }): Promise<Message | undefined> {
    const bytes = await (await import('./zookeeper.ts')).readZNode(quorum, `${parent}/${node}`);
    return bytes && type.decode(bytes);
  }
  return {
    getMaster: async () => formatServerName((await read('master', hbase.ServerReply))?.server),
    getMetaServer: async () => formatServerName((await read('meta-region-server', hbase.ServerReply))?.server),
    getClusterId: async () => (await read('hbaseid', hbase.ClusterIdReply))?.clusterId ?? undefined,
  };
}

function formatServerName(server: hbase.ServerName.$Properties | null | undefined): string | undefined {
  return server ? `${server.hostName}:${server.port}` : undefined;
}
