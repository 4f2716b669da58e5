import { lookup } from 'node:dns';
import http, { type ClientRequest, type IncomingMessage } from 'node:http';
import https from 'node:https';
import type { LookupFunction } from 'node:net';
import type { ProxyEnv } from '../../../common/proxy.ts';
import { readLargeChunks } from '../../large-chunks.ts';
import { type Body, getChunks } from '../../store.ts';
import { createNetworkError, createRemoteError } from './http-errors.ts';

const CONNECT_TIMEOUT_MS = 10_000;
/** Hadoop's servers close idle connections after one minute. */
const KEEP_ALIVE_MS = 30_000;
/** With Node's default high-water mark of 16 KiB, reading the source and sending would not overlap. */
const WRITE_BUFFER_BYTES = 2 ** 20;
const DNS_CACHE_MS = 5000;

export interface Request {
  method: string;
  url: URL;
  /** Completes "Cannot …" in errors. They never contain the URL, whose query is secret. */
  action: string;
  authorization?: string;
  body?: Body;
  signal?: AbortSignal;
  /** The maximum time without activity from the server. */
  timeoutMs: number;
}

interface Agents {
  plain: http.Agent;
  secure: https.Agent;
}

/** Uses node:http because DataNodes send an unrequested `100 Continue`, which fetch treats as an error. */
export class Transport {
  private readonly requestAgents: Agents;
  private readonly uploadAgents: Agents;

  constructor(ca: string | undefined, proxyEnv: ProxyEnv) {
    const common = { keepAlive: true, timeout: KEEP_ALIVE_MS, lookup: createCachingLookup(), ca };
    const createAgents = (options: https.AgentOptions): Agents => ({
      plain: new http.Agent(options),
      // Only HTTPS is proxied: over HTTP the proxy would see the data and the delegation tokens.
      secure: new https.Agent({ ...options, proxyEnv }),
    });
    this.requestAgents = createAgents(common);
    this.uploadAgents = createAgents({ ...common, highWaterMark: WRITE_BUFFER_BYTES } as https.AgentOptions);
  }

  /** Returns a success or a redirect, whose body the caller must read. */
  async send(request: Request): Promise<Exchange> {
    request.signal?.throwIfAborted();
    const { url, method, body, authorization } = request;
    // The first header satisfies Hadoop's optional guard against cross-site requests.
    const headers: http.OutgoingHttpHeaders = { 'x-xsrf-header': '""' };
    if (authorization) headers.authorization = authorization;
    if (body) headers['content-type'] = 'application/octet-stream';
    if (body instanceof Uint8Array) headers['content-length'] = body.length;
    const { plain, secure } = body ? this.uploadAgents : this.requestAgents;
    const [client, agent] = url.protocol === 'https:' ? [https, secure] : [http, plain];
    const exchange = new Exchange(request, client.request(url, { method, headers, agent }));
    await exchange.run();
    return exchange;
  }
}

/** A DataNode closes the connection after each request, so without a cache every file would cost several DNS queries. */
function createCachingLookup(): LookupFunction {
  type LookupResult = Parameters<Parameters<LookupFunction>[2]>;
  const cache = new Map<string, Promise<LookupResult>>();
  return (host, options, callback) => {
    const key = `${host} ${options.all}`;
    let result = cache.get(key);
    if (!result) {
      result = new Promise<LookupResult>((resolve) => lookup(host, options, (...found) => resolve(found)));
      cache.set(key, result);
      result.then(([error]) => setTimeout(() => cache.delete(key), error ? 0 : DNS_CACHE_MS).unref());
    }
    result.then((found) => callback(...found));
  };
}

export class Exchange {
  readonly request: Request;
  private readonly outgoing: ClientRequest;
  /** Set for a redirect. */
  location?: URL;
  private response?: IncomingMessage;
  private readonly responded: Promise<void>;
  private readonly timer: NodeJS.Timeout;
  /** The timeout is suspended while a throttled source or a slow consumer delays the exchange. */
  private isWaitingForCaller = false;
  private failure?: Error;

  constructor(request: Request, outgoing: ClientRequest) {
    this.request = request;
    this.outgoing = outgoing;
    const abort = () => this.fail(new Error('aborted'));
    this.timer = setTimeout(
      () => this.isWaitingForCaller || this.timeOut(request.timeoutMs),
      request.timeoutMs,
    ).unref();
    request.signal?.addEventListener('abort', abort);
    outgoing.once('socket', (socket) => {
      if (!socket.connecting) return;
      const timer = setTimeout(() => socket.connecting && this.timeOut(CONNECT_TIMEOUT_MS), CONNECT_TIMEOUT_MS);
      outgoing.once('close', () => clearTimeout(timer));
    });
    outgoing.once('close', () => {
      clearTimeout(this.timer);
      request.signal?.removeEventListener('abort', abort);
    });
    this.responded = new Promise((resolve) => {
      outgoing.on('error', (error) => {
        this.failure ??= error;
        resolve();
      });
      outgoing.once('response', (response) => {
        this.response = response;
        resolve();
      });
    });
  }

  async run(): Promise<void> {
    try {
      await this.sendBody();
    } finally {
      // End the request even if its source fails, so that the DataNode closes the file before the next call.
      this.setWaitingForCaller(false);
      this.outgoing.end();
      await this.responded;
    }
    if (!this.response) throw this.translateError(this.failure);
    const { statusCode = 0, headers } = this.response;
    const { action, url } = this.request;
    if (statusCode === 307) this.location = URL.parse(headers.location ?? '', url.href) ?? undefined;
    if (statusCode >= 300 && !this.location) throw createRemoteError(action, url, statusCode, await this.readText());
  }

  async *readChunks(chunkBytes?: number): AsyncGenerator<Buffer> {
    try {
      for await (const chunk of readLargeChunks(this.response as IncomingMessage, chunkBytes, () =>
        this.timer.refresh(),
      )) {
        this.request.signal?.throwIfAborted();
        this.setWaitingForCaller(true);
        yield chunk;
        this.setWaitingForCaller(false);
      }
    } catch (error) {
      throw this.translateError(this.failure ?? error);
    }
  }

  /** Uses events, which cost half as much as async iteration for short responses. */
  readText(): Promise<string> {
    return new Promise((resolve, reject) => {
      const response = this.response as IncomingMessage;
      const fail = (error: unknown) => reject(this.translateError(this.failure ?? error));
      if (response.destroyed) return fail(new Error('closed early'));
      let text = '';
      response.setEncoding('utf8').on('data', (piece) => {
        text += piece;
        this.timer.refresh();
      });
      response.on('end', () => resolve(text)).on('error', fail);
    });
  }

  private async sendBody(): Promise<void> {
    const { body } = this.request;
    if (!body) return;
    this.setWaitingForCaller(true);
    for await (const chunk of getChunks(body)) {
      this.request.signal?.throwIfAborted();
      // A response before the end of the body is a rejection.
      if (this.response || this.failure) return;
      this.setWaitingForCaller(false);
      this.corkSocket();
      if (!this.outgoing.write(chunk)) await this.waitForDrain();
      this.setWaitingForCaller(true);
    }
  }

  /** Sends the chunks of one event loop iteration in one system call. */
  private corkSocket(): void {
    const { socket } = this.outgoing;
    if (!socket || socket.writableCorked) return;
    socket.cork();
    setImmediate(() => socket.uncork());
  }

  private waitForDrain(): Promise<void> {
    const events = ['drain', 'response', 'error', 'close'];
    return new Promise((resolve) => {
      const done = () => {
        for (const event of events) this.outgoing.off(event, done);
        resolve();
      };
      for (const event of events) this.outgoing.on(event, done);
    });
  }

  private setWaitingForCaller(isWaiting: boolean): void {
    this.isWaitingForCaller = isWaiting;
    if (!isWaiting) this.timer.refresh();
  }

  private timeOut(milliseconds: number): void {
    this.fail(new Error(`no response in ${milliseconds / 1000} s`));
  }

  private fail(error: Error): void {
    this.failure ??= error;
    this.outgoing.destroy(error);
  }

  private translateError(error: unknown): unknown {
    const { signal, action, url } = this.request;
    return signal?.aborted ? signal.reason : createNetworkError(action, url, error as Error);
  }
}

export interface Call {
  method: string;
  /** Absolute in the file system. */
  path: string;
  query: Record<string, string | number | boolean | undefined>;
  action: string;
  signal?: AbortSignal;
  /** Added to the timeout. */
  extraMs?: number;
  /** Any DataNode may serve the request. */
  isSmall?: boolean;
}

/** A NameNode's redirect to a DataNode. It contains a token. */
export interface Redirect {
  url: URL;
  authorization?: string;
}
