import { SnapferryError } from '../../../common/errors.ts';
import type { hadoop } from '../../../generated/hadoop.js';
import type { Method } from '../../../hadoop/ipc/connection.ts';
import type { SiteSettings } from '../../../hadoop/site-files.ts';
import type { HdfsAddress } from '../address.ts';
import { hasReason } from '../errors.ts';
import { type ClientSettings, readClientSettings } from './client-settings.ts';
import { DataNodes } from './datanodes.ts';
import { NAMENODE } from './methods.ts';
import { type CallContext, NameNode, WEB_PORTS_ADVICE } from './namenode.ts';

const IDENTITY_VARIABLES = /^(HADOOP_(USER_NAME|TOKEN)|KRB5)/;

/** The connections and login of one file system, which all stores of a process share. */
export interface Cluster {
  settings: ClientSettings;
  nameNode: NameNode;
  dataNodes: DataNodes;
  defaults?: hadoop.ServerDefaults;
}

const clusters = new Map<string, Cluster>();

export function getSharedCluster(address: HdfsAddress, siteSettings: SiteSettings): Cluster {
  if (address.rpcAddresses.length === 0) {
    throw new SnapferryError(
      'usage',
      `The name service of ${address.url} has no dfs.namenode.rpc-address.`,
      `Add that setting, or write ${address.url.replace('hdfs', 'webhdfs')}.`,
    );
  }
  const settings = readClientSettings(siteSettings);
  const identity = Object.keys(process.env)
    .filter((name) => IDENTITY_VARIABLES.test(name))
    .map((name) => [name, process.env[name]]);
  return clusters.getOrInsertComputed(JSON.stringify([address.aliases, settings, identity]), () => {
    const nameNode = new NameNode(address, settings);
    return { settings, nameNode, dataNodes: new DataNodes(nameNode, settings) };
  });
}

/** The calls of one store operation. */
export class Session implements CallContext {
  readonly cluster: Cluster;
  readonly action: string;
  readonly signal?: AbortSignal;
  private readonly isWebReachable: () => Promise<boolean>;

  constructor(cluster: Cluster, { action, signal }: CallContext, isWebReachable: () => Promise<boolean>) {
    this.cluster = cluster;
    this.action = action;
    this.signal = signal;
    this.isWebReachable = isWebReachable;
  }

  async call<Request, Reply>(method: Method<Request, Reply>, request: Request): Promise<Reply> {
    const { nameNode } = this.cluster;
    try {
      return await nameNode.call(method, request, this);
    } catch (error) {
      if (!hasReason(error, 'Unreachable') || !(await this.isWebReachable())) throw error;
    }
    // The second call rules out a NameNode that has started meanwhile.
    return nameNode.call(method, request, this).catch((error) => {
      if (!hasReason(error, 'Unreachable')) throw error;
      const message = `Cannot ${this.action}: the RPC port ${nameNode.activeServer} is unreachable, and WebHDFS responds.`;
      throw new SnapferryError('usage', message, WEB_PORTS_ADVICE);
    });
  }

  callPersistently<Request, Reply>(method: Method<Request, Reply>, request: Request): Promise<Reply> {
    return this.cluster.nameNode.call(method, request, {
      action: this.action,
      signal: this.signal,
      isPersistent: true,
    });
  }

  async getServerDefaults(): Promise<hadoop.ServerDefaults> {
    this.cluster.defaults ??= (await this.call(NAMENODE.getServerDefaults, {})).defaults;
    return this.cluster.defaults;
  }

  async connect(node: hadoop.DataNode, token: hadoop.Token, mayReuse: boolean): ReturnType<DataNodes['connect']> {
    const encrypts = Boolean((await this.getServerDefaults()).encryptsDataTransfer);
    return this.cluster.dataNodes.connect(node, token, { encrypts, mayReuse }, this);
  }
}
