import { once } from 'node:events';
import { connect } from 'node:net';
import { SnapferryError } from '../../../common/errors.ts';
import type { hadoop } from '../../../generated/hadoop.js';
import { Channel, type Endpoint, NetworkError } from '../../../hadoop/channel.ts';
import { HdfsError } from '../errors.ts';
import { type ClientSettings, createProtectionPolicy } from './client-settings.ts';
import { NAMENODE, toNumber } from './methods.ts';
import { type CallContext, type NameNode, WEB_PORTS_ADVICE } from './namenode.ts';
import { formatNode, isNodeFailure, type NodeFailure, STATUS, StatusError } from './transfer-protocol.ts';
import { getBlockTokenCredentials, getKeyCredentials, secureChannel } from './transfer-sasl.ts';

/** A DataNode keeps an idle connection for 4 s. */
const IDLE_TIMEOUT_MS = 3000;
/** A NameNode keeps offering a dead DataNode until it misses its heartbeats, for 10.5 minutes by default. */
const EXCLUSION_MS = 5 * 60_000;
const FIRST_UNPRIVILEGED_PORT = 1024;

interface IdleChannel {
  channel: Channel;
  /** False for one that was opened in advance. */
  hasHandshake: boolean;
  timer: NodeJS.Timeout;
}

/** The connections to a cluster's DataNodes, and the record of those that have failed. */
export class DataNodes {
  private readonly nameNode: NameNode;
  private readonly settings: ClientSettings;
  private readonly idleChannels = new Map<string, IdleChannel[]>();
  private readonly failedNodes = new Map<string, { node: hadoop.DataNode; expiresAt: number }>();
  private encryptionKey?: Promise<hadoop.EncryptionKey | null>;
  private hasResponded = false;
  /** The first DataNode of the last pipeline, and whether the pipeline before that had the same. */
  private lastTarget?: { node: hadoop.DataNode; isRepeated: boolean };

  constructor(nameNode: NameNode, settings: ClientSettings) {
    this.nameNode = nameNode;
    this.settings = settings;
  }

  /** If the handshake fails, the returned channel is closed with the cause. A reused one may be stale. */
  async connect(
    node: hadoop.DataNode,
    token: hadoop.Token,
    { encrypts, mayReuse }: { encrypts: boolean; mayReuse: boolean },
    context: CallContext,
  ): Promise<{ channel: Channel; isReused: boolean }> {
    const key = encrypts ? await this.getEncryptionKey(context) : undefined;
    const idle = mayReuse ? this.takeIdleChannel(node) : undefined;
    const channel = idle?.channel ?? this.openChannel(node);
    if (!idle?.hasHandshake && (key || this.requiresSasl(node))) {
      const setting = key
        ? { key: 'dfs.encrypt.data.transfer', allowed: ['privacy'] }
        : this.settings.transferProtection;
      const credentials = key ? getKeyCredentials(key) : getBlockTokenCredentials(token);
      const policy = createProtectionPolicy(setting, formatNode(node));
      await secureChannel(channel, credentials, policy, context.signal).catch((error) => channel.close(error));
    }
    return { channel, isReused: idle !== undefined };
  }

  /** Keeps a channel on which a read has ended. */
  release(node: hadoop.DataNode, channel: Channel, hasHandshake = true): void {
    channel.detach();
    const channels = this.idleChannels.getOrInsertComputed(formatNode(node), () => []);
    const timer = setTimeout(() => {
      channels.splice(channels.indexOf(idle), 1);
      channel.close();
    }, IDLE_TIMEOUT_MS).unref();
    const idle = { channel, hasHandshake, timer };
    channels.push(idle);
  }

  /** Connects while the NameNode creates a file, if its pipelines have been starting at one DataNode. */
  connectInAdvance(): void {
    if (this.lastTarget?.isRepeated) this.release(this.lastTarget.node, this.openChannel(this.lastTarget.node), false);
  }

  recordTarget(node: hadoop.DataNode): void {
    this.lastTarget = { node, isRepeated: this.lastTarget?.node.id.uuid === node.id.uuid };
  }

  recordResponse(node: hadoop.DataNode): void {
    this.hasResponded = true;
    this.failedNodes.delete(node.id.uuid);
  }

  recordFailure(node: hadoop.DataNode): void {
    this.failedNodes.set(node.id.uuid, { node, expiresAt: performance.now() + EXCLUSION_MS });
    this.lastTarget = undefined;
  }

  /** Returns true if a DataNode has rejected the token or key. The next connection then fetches a new key. */
  discardRejectedKey(failure: NodeFailure): boolean {
    const isRejected = failure instanceof StatusError && failure.status === STATUS.tokenError;
    if (isRejected) this.encryptionKey = undefined;
    return isRejected;
  }

  getFailedNodes(): hadoop.DataNode[] {
    for (const [uuid, { expiresAt }] of this.failedNodes)
      if (expiresAt < performance.now()) this.failedNodes.delete(uuid);
    return [...this.failedNodes.values()].map(({ node }) => node);
  }

  /** Keeps the NameNode's order by distance, with the failed nodes last. */
  sortReplicas(nodes: hadoop.DataNode[]): hadoop.DataNode[] {
    if (this.failedNodes.size === 0) return nodes;
    const failedIds = new Set(this.getFailedNodes().map(({ id }) => id.uuid));
    return nodes.toSorted((a, b) => Number(failedIds.has(a.id.uuid)) - Number(failedIds.has(b.id.uuid)));
  }

  getEndpoint({ id }: hadoop.DataNode, port: number): Endpoint {
    return { host: this.settings.usesHostNames ? id.hostName : id.ipAddress, port };
  }

  /** Creates the error for an operation whose last DataNode has failed. */
  async createError(action: string, node: hadoop.DataNode, failure: NodeFailure): Promise<SnapferryError> {
    const message = `Cannot ${action}: the DataNode ${formatNode(node)} failed (${failure.message}).`;
    if (this.hasResponded || !(failure instanceof NetworkError) || failure.wasConnected)
      return new HdfsError('unavailable', message, 'DataNode');
    const { httpsPort, httpPort, transferPort } = node.id;
    // The second check rules out a DataNode that has started meanwhile.
    if ((await this.isPortOpen(node, httpsPort || httpPort)) && !(await this.isPortOpen(node, transferPort)))
      return new SnapferryError('usage', `${message} Its web port is open.`, WEB_PORTS_ADVICE);
    return new HdfsError('unavailable', message, 'DataNode', 'Check firewalls and dfs.client.use.datanode.hostname.');
  }

  private async isPortOpen(node: hadoop.DataNode, port: number): Promise<boolean> {
    const socket = connect(this.getEndpoint(node, port));
    const signal = AbortSignal.timeout(this.settings.dataNodeTimeouts.connectMs);
    const isOpen = await once(socket, 'connect', { signal }).then(Boolean, () => false);
    socket.destroy();
    return isOpen;
  }

  private openChannel(node: hadoop.DataNode): Channel {
    return new Channel(this.getEndpoint(node, node.id.transferPort), this.settings.dataNodeTimeouts);
  }

  private takeIdleChannel(node: hadoop.DataNode): IdleChannel | undefined {
    const channels = this.idleChannels.get(formatNode(node));
    for (let idle = channels?.pop(); idle; idle = channels?.pop()) {
      clearTimeout(idle.timer);
      if (!isNodeFailure(idle.channel.failure)) return idle;
    }
    return undefined;
  }

  /** Only root can listen on a privileged port, which Hadoop takes as proof of a DataNode's identity. */
  private requiresSasl({ id }: hadoop.DataNode): boolean {
    if (!this.nameNode.login.isSecure || id.transferPort < FIRST_UNPRIVILEGED_PORT) return false;
    return this.settings.transferProtection.allowed.length > 0 || !this.settings.ignoresSecurePorts;
  }

  private async getEncryptionKey({ action }: CallContext): Promise<hadoop.EncryptionKey | null> {
    const cached = await this.encryptionKey?.catch(() => null);
    if (cached && toNumber(cached.expiryTime) > Date.now()) return cached;
    this.encryptionKey = this.nameNode.call(NAMENODE.getEncryptionKey, {}, { action }).then(({ key }) => key);
    return this.encryptionKey;
  }
}
