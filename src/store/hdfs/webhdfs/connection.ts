import { readFileSync } from 'node:fs';
import { SnapferryError } from '../../../common/errors.ts';
import { parseJson } from '../../../common/parse-json.ts';
import { getProxyEnv } from '../../../common/proxy.ts';
import { getKerberosIdentity, type KerberosIdentity } from '../../../hadoop/kerberos/identity.ts';
import { parseHadoopDuration, type SiteSettings } from '../../../hadoop/site-files.ts';
import type { Body } from '../../store.ts';
import type { HdfsAddress } from '../address.ts';
import { hasReason } from '../errors.ts';
import { FailedDataNodes } from './failed-datanodes.ts';
import { type Call, type Exchange, type Redirect, type Request, Transport } from './http.ts';
import { createRemoteError } from './http-errors.ts';
import { type Credentials, Login } from './login.ts';
import { DataNodeRedirectCache } from './redirect-cache.ts';

const IDENTITY_VARIABLES = /^(HADOOP_(USER_NAME|TOKEN)|KRB5|SNAPFERRY_KNOX)/;
const REDIRECTED_OPERATIONS: unknown[] = ['OPEN', 'CREATE', 'APPEND', 'GETFILECHECKSUM'];
/** An active NameNode becomes an Observer only by way of standby, which takes an operator longer than this. */
const ACTIVE_CHECK_INTERVAL_MS = 5000;
/** A write that changes nothing: it has no times to set, and no such file exists. */
const NO_OP_WRITE = { method: 'PUT', path: '/.snapferry-active-check', query: { op: 'SETTIMES' } };

const connections = new Map<string, HdfsConnection>();

/** The connections, login and active NameNode of one file system, which all stores of a process share. */
export class HdfsConnection {
  private readonly address: HdfsAddress;
  private readonly transport: Transport;
  private readonly timeoutMs: number;
  /** Unknown until the first rename. HttpFS ignores the options. */
  honoursRenameOptions?: boolean;
  /** Operations that the server has rejected as unsupported, as Ozone's gateway does. */
  readonly unsupportedOperations = new Set<'LISTSTATUS_BATCH' | 'GETFILECHECKSUM'>();
  isOzone?: boolean;
  defaultBlockSize?: number;
  private activeIndex = 0;
  private readonly login: Login;
  private readonly redirectCache = new DataNodeRedirectCache();
  private readonly failedDataNodes = new FailedDataNodes();
  private confirmedActive?: { index: number; expiresAt: number };

  static getShared(address: HdfsAddress, settings: SiteSettings): HdfsConnection {
    const [caFile, timeoutMs] = [settings.get('snapferry.tls.ca'), getReadTimeout(settings)];
    const identity = Object.entries(process.env).filter(([name]) => IDENTITY_VARIABLES.test(name));
    const kerberos = getKerberosIdentity(settings);
    const proxyEnv = address.endpoints[0]?.startsWith('https:') ? getProxyEnv() : {};
    const key = JSON.stringify([address.endpoints, address.aliases, caFile, timeoutMs, identity, kerberos, proxyEnv]);
    const connection =
      connections.get(key) ??
      new HdfsConnection(address, new Transport(caFile && readCa(caFile), proxyEnv), timeoutMs, kerberos);
    connections.set(key, connection);
    return connection;
  }

  private constructor(address: HdfsAddress, transport: Transport, timeoutMs: number, identity: KerberosIdentity) {
    this.address = address;
    this.transport = transport;
    this.timeoutMs = timeoutMs;
    this.login = new Login(address, identity, async (method, query, credentials) => {
      const call = { method, path: '/', query, action: 'log in to HDFS' };
      return this.decodeJson(call, await this.sendToActive(call, credentials));
    });
  }

  /** The token that requests use, once the cluster has required a login. */
  async getDelegationToken(): Promise<string | undefined> {
    return (await this.login.getCredentials()).query.delegation;
  }

  /** Returns the response's JSON, or `{}` for an empty body. */
  async requestJson<T>(call: Call, redirect?: Redirect): Promise<T> {
    return this.decodeJson(call, await (redirect ? this.followRedirect(call, redirect) : this.sendGet(call)));
  }

  async *requestStream(call: Call, chunkBytes?: number): AsyncGenerator<Buffer> {
    const exchange = await this.sendGet(call);
    try {
      yield* exchange.readChunks(chunkBytes);
    } catch (error) {
      await this.recordDataNodeFailure(exchange.request.url, error);
      throw error;
    }
  }

  /** Sends a body to the DataNode that the NameNode selects, and returns that redirect. */
  async sendBody(call: Call, body: Body): Promise<Redirect> {
    const { exchange, redirect } = await this.resolveRedirect(call);
    await exchange?.readText();
    if (!redirect)
      throw new SnapferryError('usage', `Cannot ${call.action}: the server did not redirect to a DataNode.`);
    await (await this.followRedirect(call, redirect, body)).readText();
    return redirect;
  }

  private async sendGet(call: Call): Promise<Exchange> {
    const { exchange, redirect } = await this.resolveRedirect(call);
    if (!redirect) return exchange as Exchange;
    await exchange?.readText();
    return this.followRedirect(call, redirect);
  }

  private async resolveRedirect(call: Call): Promise<{ exchange?: Exchange; redirect?: Redirect }> {
    const redirect = this.redirectCache.get(call);
    if (redirect) return { redirect };
    const result = await this.sendWithExclusions(call);
    if (result.redirect) this.redirectCache.set(call, result.redirect);
    return result;
  }

  private async followRedirect(call: Call, redirect: Redirect, body?: Body): Promise<Exchange> {
    try {
      const exchange = await this.transport.send({ ...this.buildRequest(call), ...redirect, body });
      if (exchange.location) throw createRemoteError(call.action, redirect.url, 307, await exchange.readText());
      return exchange;
    } catch (error) {
      await this.recordDataNodeFailure(redirect.url, error);
      // The token expired after the redirect. The retry gets a new one.
      throw hasReason(error, 'InvalidToken') ? new SnapferryError('unavailable', error.message) : error;
    }
  }

  private async recordDataNodeFailure(url: URL, error: unknown): Promise<void> {
    this.redirectCache.clear();
    const isDataNode = url.searchParams.has('namenoderpcaddress');
    if (isDataNode && hasReason(error, 'Network')) await this.failedDataNodes.add(url.hostname);
  }

  private async sendWithExclusions(call: Call): Promise<{ exchange: Exchange; redirect?: Redirect }> {
    const excludedatanodes = REDIRECTED_OPERATIONS.includes(call.query.op) && this.failedDataNodes.getParameter();
    if (!excludedatanodes) return this.sendWithLogin(call);
    try {
      return await this.sendWithLogin({ ...call, query: { ...call.query, excludedatanodes } });
    } catch (error) {
      if (!hasReason(error, 'IOException')) throw error;
      // No other DataNode can serve the call, and the excluded ones may have recovered.
      const result = await this.sendWithLogin(call);
      this.failedDataNodes.clear();
      return result;
    }
  }

  private async sendWithLogin(call: Call): Promise<{ exchange: Exchange; redirect?: Redirect }> {
    // Simple authentication may be replaced by an expired token, and that by a new one.
    for (let loginCount = 0; ; loginCount++) {
      call.signal?.throwIfAborted();
      const credentials = await this.login.getCredentials();
      try {
        const exchange = await this.sendToActive(call, credentials);
        return { exchange, redirect: exchange.location && (await this.validateRedirect(call, exchange, credentials)) };
      } catch (error) {
        if (loginCount === 2) throw error;
        await this.login.replaceCredentials(credentials, error);
      }
    }
  }

  private async validateRedirect(call: Call, exchange: Exchange, credentials: Credentials): Promise<Redirect> {
    const [from, url] = [exchange.request.url, exchange.location as URL];
    if (url.protocol !== 'https:' && url.protocol !== from.protocol) {
      await exchange.readText();
      throw new SnapferryError(
        'refused',
        `Cannot ${call.action}: ${from.origin} redirects to ${url.origin}, which is not HTTPS.`,
        'Check dfs.http.policy on the DataNodes.',
      );
    }
    // A gateway redirects to itself. No other server gets the password.
    return {
      url,
      authorization: url.origin === from.origin ? await credentials.authorization?.(url.hostname) : undefined,
    };
  }

  /** Tries each NameNode once, starting with the one that responded last. */
  private async sendToActive(call: Call, credentials: Credentials): Promise<Exchange> {
    const { endpoints } = this.address;
    for (let attemptCount = 1, index = this.activeIndex; ; attemptCount++, index = (index + 1) % endpoints.length) {
      try {
        if (call.method === 'GET' && endpoints.length > 1) await this.confirmActive(index, call, credentials);
        return await this.sendToNameNode(index, call, credentials);
      } catch (error) {
        if (!hasReason(error, 'Standby', 'Network')) throw error;
        this.activeIndex = (index + 1) % endpoints.length;
        if (attemptCount === endpoints.length) throw error;
      }
    }
  }

  /** An Observer answers WebHDFS reads from a stale namespace, but rejects a write as a standby does. */
  private async confirmActive(index: number, call: Call, credentials: Credentials): Promise<void> {
    if (this.confirmedActive?.index === index && this.confirmedActive.expiresAt > performance.now()) return;
    try {
      await (await this.sendToNameNode(index, { ...call, ...NO_OP_WRITE }, credentials)).readText();
    } catch (error) {
      call.signal?.throwIfAborted();
      if (hasReason(error, 'Standby', 'Network', 'Unauthenticated', 'InvalidToken')) throw error;
    }
    this.confirmedActive = { index, expiresAt: performance.now() + ACTIVE_CHECK_INTERVAL_MS };
  }

  private async sendToNameNode(index: number, call: Call, credentials: Credentials): Promise<Exchange> {
    const path = call.path.split('/').map(encodeURIComponent).join('/');
    const query = Object.entries({ ...call.query, ...credentials.query })
      .flatMap(([name, value]) => (value === undefined ? [] : `${name}=${encodeURIComponent(value)}`))
      .join('&');
    const url = new URL(`${this.address.endpoints[index]}${path}?${query}`);
    const authorization = await credentials.authorization?.(url.hostname);
    return this.transport.send({ ...this.buildRequest(call), url, authorization });
  }

  private buildRequest({ method, action, signal, extraMs = 0 }: Call): Omit<Request, 'url'> {
    return { method, action, signal, timeoutMs: this.timeoutMs + extraMs };
  }

  private async decodeJson<T>(call: Call, exchange: Exchange): Promise<T> {
    const response = parseJson<T>((await exchange.readText()) || '{}');
    if (!response) throw createRemoteError(call.action, exchange.request.url, 200, '');
    return response;
  }
}

function getReadTimeout(settings: SiteSettings): number {
  const name = 'dfs.webhdfs.socket.read-timeout';
  return parseHadoopDuration(name, settings.get(name) ?? '60s');
}

function readCa(file: string): string {
  const hint = 'To make a PEM file from a JKS truststore: keytool -list -rfc -keystore truststore.jks > ca.pem';
  let pem: string;
  try {
    pem = readFileSync(file, 'utf8');
  } catch (error) {
    throw new SnapferryError('usage', `Cannot read snapferry.tls.ca: ${(error as Error).message}.`);
  }
  if (pem.includes('-----BEGIN CERTIFICATE-----')) return pem;
  throw new SnapferryError('usage', `snapferry.tls.ca names ${file}, which holds no PEM certificate.`, hint);
}
