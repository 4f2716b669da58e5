import { SnapferryError } from '../../common/errors.ts';
import { SiteSettings } from '../../hadoop/site-files.ts';
import { getDefaultFileSystem } from '../hadoop-paths.ts';
import type { Root } from '../root.ts';

const API_PATH = '/webhdfs/v1';
const PORTS = { rpc: 8020, http: 9870, https: 9871 };

type Protocol = 'http' | 'https';
type NameNode = Partial<Record<keyof typeof PORTS, string>>;

/** One file system as the site files describe it. */
interface Service {
  /** A name service, or the RPC address of a single NameNode. */
  name: string;
  nameNodes: NameNode[];
}

export interface HdfsAddress {
  /** The canonical URL: equal for all spellings of a root that the settings can resolve. */
  url: string;
  /** The base URL of WebHDFS on each NameNode, or on a gateway. Empty for a NameNode that no setting describes. */
  endpoints: string[];
  /** The `host:port` of each NameNode's RPC server, where known. */
  rpcAddresses: string[];
  /** The root's path in the file system. */
  path: string;
  /** The name service and RPC addresses, where known. Delegation tokens name their cluster by these. */
  aliases: string[];
}

export function resolveAddress(root: Root, settings = new SiteSettings(root.hadoop)): HdfsAddress {
  const isRpc = root.scheme === 'hdfs';
  const isSecure = isRpc
    ? settings.get('dfs.http.policy')?.toUpperCase().includes('HTTPS')
    : root.scheme === 'swebhdfs';
  const protocol = isSecure ? 'https' : 'http';
  const authority = root.authority || getDefaultAuthority(root, settings);
  const [, prefix = '', path = root.path] = (!isRpc && /^(.*?)\/webhdfs\/v1(?=\/|$)(.*)$/s.exec(root.path)) || [];

  const services = getConfiguredServices(settings);
  const kind = isRpc || !root.authority ? 'rpc' : protocol;
  const named = services.find(({ name }) => name === authority);
  const givenAddress = named ? '' : addDefaultPort(authority, PORTS[kind]);
  const hasAddress = (service: Service) =>
    service.nameNodes.some((node) => (kind === 'rpc' ? node.rpc : getWebAddress(node, protocol)) === givenAddress);
  const service =
    named ?? services.find(hasAddress) ?? (kind === 'rpc' ? buildUnlistedService(givenAddress, settings) : undefined);

  if (!service || prefix) {
    const host = addDefaultPort(authority, isSecure && prefix ? 443 : PORTS[protocol]);
    const url = `${root.scheme}://${host}${prefix && prefix + API_PATH}${path || '/'}`;
    return {
      url,
      endpoints: [`${protocol}://${host}${prefix}${API_PATH}`],
      rpcAddresses: [],
      path: path || '/',
      aliases: [],
    };
  }
  const rpcAddresses = service.nameNodes.flatMap((node) => node.rpc ?? []);
  const webNodes = service.nameNodes.filter((node) => services.includes(service) || node[protocol]);
  return {
    url: `hdfs://${service.name}${path || '/'}`,
    endpoints: webNodes.map((node) => `${protocol}://${getWebAddress(node, protocol)}${API_PATH}`),
    rpcAddresses,
    path: path || '/',
    aliases: [service.name, ...rpcAddresses],
  };
}

/** The URL of the file system, to which an absolute path can be appended. */
export function getOrigin({ url, path }: HdfsAddress): string {
  return url.slice(0, -path.length);
}

function getDefaultAuthority(root: Root, settings: SiteSettings): string {
  const authority = getDefaultNameNode(settings);
  if (authority) return authority;
  throw new SnapferryError(
    'usage',
    `${root.scheme}://${root.path} names no NameNode, and fs.defaultFS names no HDFS.`,
    'Set HADOOP_CONF_DIR for the worker, or write hdfs://HOST:PORT/PATH.',
  );
}

function getDefaultNameNode(settings: SiteSettings): string | undefined {
  return /^hdfs:\/\/([^/]+)/i.exec(getDefaultFileSystem(settings))?.[1];
}

function getConfiguredServices(settings: SiteSettings): Service[] {
  const services = settings.getList('dfs.nameservices').flatMap((name) => {
    const ids = settings.getList(`dfs.ha.namenodes.${name}`);
    const suffixes = ids.length > 0 ? ids.map((id) => `.${name}.${id}`) : [`.${name}`];
    const nameNodes = suffixes
      .map((suffix) => readNameNode(settings, suffix))
      .filter((n) => n.rpc ?? n.http ?? n.https);
    return nameNodes.length > 0 ? { name, nameNodes } : [];
  });
  const single = readNameNode(settings, '');
  const fallback = getDefaultNameNode(settings);
  if (fallback && !services.some(({ name }) => name === fallback)) single.rpc ??= addDefaultPort(fallback, PORTS.rpc);
  if (!single.rpc) return services;
  // An address that comes with the root is that of the root's NameNode, which need not be the worker's default one.
  const isOverridden = (protocol: Protocol) => `dfs.namenode.${protocol}-address` in settings.overrides;
  if (isOverridden('http') || isOverridden('https')) return services;
  return [...services, { name: single.rpc, nameNodes: [single] }];
}

/** A NameNode that the settings do not list uses their web address only if it is a wildcard or on the same host. */
function buildUnlistedService(rpc: string, settings: SiteSettings): Service {
  const node = readNameNode(settings, '');
  for (const protocol of ['http', 'https'] as const) {
    const address = node[protocol];
    const isOwn = address && (isWildcard(address) || getHost(address) === getHost(rpc));
    if (!isOwn && !(`dfs.namenode.${protocol}-address` in settings.overrides)) node[protocol] = undefined;
  }
  return { name: rpc, nameNodes: [{ ...node, rpc }] };
}

function readNameNode(settings: SiteSettings, suffix: string): NameNode {
  const address = (kind: keyof typeof PORTS) => {
    const value = settings.get(`dfs.namenode.${kind}-address${suffix}`);
    return value && addDefaultPort(value.replace(/^\w+:\/\/|\/$/g, ''), PORTS[kind]);
  };
  return { rpc: address('rpc'), http: address('http'), https: address('https') };
}

function getWebAddress(node: NameNode, protocol: Protocol): string {
  const address = node[protocol] ?? `0.0.0.0:${PORTS[protocol]}`;
  const known = node.rpc ?? node.http ?? node.https ?? address;
  return isWildcard(address) ? address.replace(getHost(address), getHost(known)) : address;
}

function addDefaultPort(authority: string, port: number): string {
  const url = URL.parse(`hdfs://${authority}`);
  if (url?.hostname && url.href === `hdfs://${url.host}`) return `${url.hostname.toLowerCase()}:${url.port || port}`;
  throw new SnapferryError('usage', `${authority} is neither a host and port nor a known HDFS name service.`);
}

export function getHost(address: string): string {
  return address.replace(/:\d+$/, '');
}

function isWildcard(address: string): boolean {
  return ['0.0.0.0', '[::]'].includes(getHost(address));
}
