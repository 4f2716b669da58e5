import { setTimeout as sleep } from 'node:timers/promises';
import { hasKind, ignoreErrorKinds, SnapferryError } from '../../common/errors.ts';
import { getKerberosIdentity } from '../../hadoop/kerberos/identity.ts';
import { SiteSettings } from '../../hadoop/site-files.ts';
import { type ClusterAddress, formatClusterUrl, usesZooKeeper } from './address.ts';
import { Connection, type Method, type ReplyWithCells } from './connection.ts';
import { isException } from './errors.ts';
import { openRegistry, type Registry, resolveServers } from './registry.ts';
import type { KerberosSettings } from './sasl.ts';

type ServerRole = 'master' | 'regionserver';

/** Connections and cached lookups, shared within a process by all clients of one address. */
interface SharedState {
  connections: Map<string, Connection>;
  /** By server: the role whose Kerberos principal it has accepted. */
  registryRoles: Map<string, ServerRole>;
  usesKerberos?: boolean;
  master?: string;
  meta?: string;
}

/** A cluster that has never responded is more likely a mistyped address than an outage. */
const INITIAL_TIMEOUT_MS = 2000;
/** Long enough for a region to move or a server to restart. */
const OUTAGE_TIMEOUT_MS = 120_000;
const MAX_BACKOFF_MS = 2000;

const sharedStates = new Map<string, SharedState>();

/** RPC client for one cluster. It does not need to be closed. */
export class Cluster {
  readonly address: ClusterAddress;
  readonly signal?: AbortSignal;
  /** Called with the reason for each long wait. */
  private readonly onWaiting?: (reason: string) => void;
  readonly url: string;
  readonly settings: SiteSettings;
  private readonly registry: Registry;
  private readonly isZooKeeperRegistry: boolean;
  private readonly shared: SharedState;
  private hasResponded = false;

  constructor(address: ClusterAddress, signal?: AbortSignal, onWaiting?: (reason: string) => void) {
    this.address = address;
    this.signal = signal;
    this.onWaiting = onWaiting;
    this.settings = new SiteSettings(address.settings);
    const resolved = resolveServers(address, this.settings);
    this.url = formatClusterUrl(resolved);
    this.isZooKeeperRegistry = usesZooKeeper(resolved);
    this.registry = openRegistry(resolved, this.settings, (server, method) => this.callRegistry(server, method));
    const key = JSON.stringify([this.url, address.settings]);
    this.shared = sharedStates.get(key) ?? { connections: new Map(), registryRoles: new Map() };
    sharedStates.set(key, this.shared);
  }

  /** Valid after the first successful call. */
  get usesKerberos(): boolean {
    return this.getKerberosSettings('regionserver') !== undefined;
  }

  /** The cluster id, which is independent of the address and is stored in the root's `hbase.id`. */
  getId(): Promise<string> {
    return this.runWithRetries(() => this.lookUp('getClusterId', 'id'));
  }

  /** Does not retry: before resending a mutation, the caller must check whether it was applied. */
  async callMaster<Request, Reply>(method: Method<Request, Reply>, request: Request): Promise<ReplyWithCells<Reply>> {
    this.shared.master ??= await this.lookUp('getMaster', 'active master');
    return this.call(this.shared.master, method, request);
  }

  async getMetaServer(): Promise<string> {
    this.shared.meta ??= await this.lookUp('getMetaServer', 'server for hbase:meta');
    return this.shared.meta;
  }

  /** Does not retry. */
  async call<Request, Reply>(
    server: string,
    method: Method<Request, Reply>,
    request: Request,
    cells?: Uint8Array,
    role: ServerRole = method.service === 'MasterService' ? 'master' : 'regionserver',
  ): Promise<ReplyWithCells<Reply>> {
    const { shared, signal } = this;
    const kerberos = this.getKerberosSettings(role);
    const key = `${server} ${method.service} ${kerberos && role}`;
    const existing = shared.connections.get(key);
    const connection = existing && !existing.failure ? existing : new Connection(server, method.service, kerberos);
    shared.connections.set(key, connection);
    try {
      const reply = await connection.call(method, request, { cells, signal });
      this.hasResponded = true;
      return reply;
    } catch (error) {
      if (
        kerberos ||
        !isException(error, 'AccessDeniedException') ||
        !/Authentication is required/.test(error.remoteMessage)
      )
        throw error;
      shared.usesKerberos = true;
      return this.call(server, method, request, cells, role);
    }
  }

  /** Retries `operation` on transient errors, clearing the cached master and meta locations each time. */
  async runWithRetries<T>(operation: () => Promise<T>): Promise<T> {
    let firstFailureTime: number | undefined;
    for (let backoffMs = 20; ; backoffMs = Math.min(2 * backoffMs, MAX_BACKOFF_MS)) {
      try {
        return await operation();
      } catch (error) {
        if (!hasKind(error, 'unavailable')) throw error;
        this.shared.master = undefined;
        this.shared.meta = undefined;
        firstFailureTime ??= performance.now();
        if (performance.now() - firstFailureTime > (this.hasResponded ? OUTAGE_TIMEOUT_MS : INITIAL_TIMEOUT_MS))
          throw error;
        if (backoffMs === MAX_BACKOFF_MS) this.onWaiting?.(`Waiting to try again. ${error.message}`);
        await this.sleep(backoffMs);
      }
    }
  }

  async sleep(ms: number): Promise<void> {
    await sleep(ms, undefined, { signal: this.signal }).catch(() => this.signal?.throwIfAborted());
  }

  reportWait(reason: string): void {
    this.onWaiting?.(reason);
  }

  /** Masters and region servers both serve the registry, and an address does not identify the server's principal. */
  private async callRegistry<Reply>(server: string, method: Method<object, Reply>): Promise<ReplyWithCells<Reply>> {
    const role = this.shared.registryRoles.get(server) ?? 'master';
    try {
      return await this.call(server, method, {}, undefined, role);
    } catch (error) {
      const otherRole = role === 'master' ? 'regionserver' : 'master';
      if (
        !hasKind(error, 'denied') ||
        this.getKerberosSettings(role)?.principal === this.getKerberosSettings(otherRole)?.principal
      )
        throw error;
      const reply = await ignoreErrorKinds(this.call(server, method, {}, undefined, otherRole), 'denied');
      if (!reply) throw error;
      this.shared.registryRoles.set(server, otherRole);
      return reply;
    }
  }

  private getKerberosSettings(role: ServerRole): KerberosSettings | undefined {
    const { settings } = this;
    const isConfigured = settings.get('hbase.security.authentication')?.toLowerCase() === 'kerberos';
    if (!isConfigured && !this.shared.usesKerberos) return undefined;
    return {
      identity: getKerberosIdentity(settings),
      principal: settings.get(`hbase.${role}.kerberos.principal`),
      protections: settings.getList('hbase.rpc.protection').map((name) => name.toLowerCase()),
    };
  }

  private async lookUp(entry: keyof Registry, description: string): Promise<string> {
    const found = await this.registry[entry]();
    // ZooKeeper lists a dead master until its session expires, which is an outage and not a mistyped address.
    this.hasResponded ||= found !== undefined;
    if (found) return found;
    const hint = this.isZooKeeperRegistry ? 'If the cluster is running, check zookeeper.znode.parent.' : undefined;
    throw new SnapferryError('unavailable', `${this.url} has no ${description}.`, hint);
  }
}
