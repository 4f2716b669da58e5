import { setTimeout as sleep } from 'node:timers/promises';
import { NetworkError } from '../../../hadoop/channel.ts';
import { ProtocolError } from '../../../hadoop/frames.ts';
import {
  type CallIdentity,
  createCallIdentity,
  type IpcConnection,
  type Method,
  RemoteException,
} from '../../../hadoop/ipc/connection.ts';
import { reportWait } from '../../wait-reporter.ts';
import type { HdfsAddress } from '../address.ts';
import { createExceptionError, HdfsError, hasReason, NAME_SERVICE_HINT } from '../errors.ts';
import type { ClientSettings } from './client-settings.ts';
import { Login } from './login.ts';

export const WEB_PORTS_ADVICE =
  "hdfs:// uses the NameNode's RPC port and the DataNodes' transfer ports. If only the web ports are open, write webhdfs://HOST:WEB_PORT/PATH or swebhdfs://HOST:WEB_PORT/PATH.";
/** Long enough for a failover. */
const PERSISTENT_TIMEOUT_MS = 60_000;
const MAX_DELAY_MS = 1000;
const TRANSIENT_REASONS = ['Standby', 'Network', 'Unreachable', 'RetriableException', 'NotReplicatedYetException'];

export interface CallContext {
  /** What the call is part of, such as `read hdfs://prod/file`. */
  action: string;
  signal?: AbortSignal;
  /** Waits for a failover to end. For calls on an open file, which the caller could repeat only with all its data. */
  isPersistent?: boolean;
}

/** The active NameNode of a file system, over one multiplexed connection. */
export class NameNode {
  readonly login: Login;
  private readonly servers: string[];
  private readonly connections = new Map<string, IpcConnection>();
  private activeIndex = 0;
  private hasConnected = false;

  constructor(address: HdfsAddress, settings: ClientSettings) {
    this.servers = address.rpcAddresses;
    this.login = new Login(address, settings);
  }

  get activeServer(): string {
    return this.servers[this.activeIndex] as string;
  }

  async call<Request, Reply>(method: Method<Request, Reply>, request: Request, context: CallContext): Promise<Reply> {
    const [identity, startedAt] = [createCallIdentity(), performance.now()];
    for (let delayMs = 5; ; delayMs = Math.min(2 * delayMs, MAX_DELAY_MS)) {
      try {
        return await this.callActive(method, request, context, identity);
      } catch (error) {
        const mayRetry = context.isPersistent && performance.now() - startedAt < PERSISTENT_TIMEOUT_MS;
        if (!mayRetry || !hasReason(error, ...TRANSIENT_REASONS)) throw error;
        if (delayMs === MAX_DELAY_MS) reportWait(`Retrying. ${error.message}`);
      }
      await sleep(delayMs);
    }
  }

  /** Tries each NameNode once, starting with the one that responded last. An Observer responds as a standby. */
  private async callActive<Request, Reply>(
    method: Method<Request, Reply>,
    request: Request,
    { action, signal }: CallContext,
    identity: CallIdentity,
  ): Promise<Reply> {
    let [index, failureCount, loginCount] = [this.activeIndex, 0, 0];
    for (; ; identity.retryCount++) {
      signal?.throwIfAborted();
      const server = this.servers[index] as string;
      const connection = this.getConnection(server);
      try {
        const reply = await connection.call(method, request, signal, identity);
        [this.activeIndex, this.hasConnected] = [index, true];
        void this.login.renewTokenIfDue(server);
        return reply;
      } catch (cause) {
        signal?.throwIfAborted();
        if (!connection.isReady && loginCount++ < 2 && this.login.recordRejection(cause)) continue;
        const error = this.translateError(action, server, cause, connection.isReady);
        if (!hasReason(error, 'Standby', 'Network', 'Unreachable')) throw error;
        index = (index + 1) % this.servers.length;
        if (++failureCount < this.servers.length) continue;
        identity.retryCount++;
        throw error;
      }
    }
  }

  private getConnection(server: string): IpcConnection {
    const existing = this.connections.get(server);
    if (existing && !existing.isClosed) return existing;
    const connection = this.login.connect(server);
    this.connections.set(server, connection);
    return connection;
  }

  private translateError(action: string, server: string, error: unknown, wasReady: boolean): unknown {
    if (error instanceof RemoteException) {
      this.hasConnected = true;
      return createExceptionError(action, error.exception, error.message.split('\n')[0] ?? '');
    }
    if (error instanceof ProtocolError && !wasReady && !this.hasConnected) {
      const message = `Cannot ${action}: ${server} does not use Hadoop's RPC protocol.`;
      return new HdfsError(
        'usage',
        message,
        'NotRpc',
        `For a web port, write webhdfs://${server}/PATH or swebhdfs://.`,
      );
    }
    if (!(error instanceof NetworkError || error instanceof ProtocolError)) return error;
    const message = `Cannot ${action}: the connection to the NameNode ${server} failed (${error.message}).`;
    if (error.message === 'ENOTFOUND') return new HdfsError('unavailable', message, 'Network', NAME_SERVICE_HINT);
    if (this.hasConnected || wasReady) return new HdfsError('unavailable', message, 'Network');
    return new HdfsError('unavailable', `${message} ${WEB_PORTS_ADVICE}`, 'Unreachable');
  }
}
