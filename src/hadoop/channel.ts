import { connect, type Socket } from 'node:net';
import { SnapferryError } from '../common/errors.ts';
import { ProtocolError } from './frames.ts';

/** A receiver copies what it keeps before it returns, so all sockets of a thread share one buffer. */
const RECEIVE_BUFFER = Buffer.allocUnsafeSlow(2 ** 19);

export interface Endpoint {
  host: string;
  port: number;
}

export interface Timeouts {
  connectMs: number;
  /** How long the peer may stay silent while a response is due. */
  responseMs: number;
}

/** The message is a clause, such as `ECONNREFUSED`. */
export class NetworkError extends Error {
  readonly wasConnected: boolean;

  constructor(message: string, wasConnected: boolean) {
    super(message);
    this.wasConnected = wasConnected;
  }
}

/** Encrypts or signs a channel's traffic. */
export interface Codec {
  encode(parts: Uint8Array[]): Uint8Array[];
  decode(bytes: Buffer, emit: (bytes: Buffer) => void): void;
  close?(): void;
}

/** A TCP connection whose bytes are pushed to a receiver. It keeps the process alive only while a response is due. */
export class Channel {
  /** The error that closed the channel. */
  failure?: unknown;
  onFailure?: (error: unknown) => void;
  /** `bytes` is valid only during the call. An error that it throws closes the channel. */
  receiver: (bytes: Buffer) => void = rejectBytes;
  codec?: Codec;
  private readonly socket: Socket;
  private readonly timeouts: Timeouts;
  private isConnected = false;
  private responseTimer?: NodeJS.Timeout;

  constructor({ host, port }: Endpoint, timeouts: Timeouts) {
    this.timeouts = timeouts;
    const emit = (bytes: Buffer): void => this.receiver(bytes);
    const callback = (length: number): boolean => {
      this.responseTimer?.refresh();
      try {
        const bytes = RECEIVE_BUFFER.subarray(0, length);
        if (this.codec) this.codec.decode(bytes, emit);
        else emit(bytes);
      } catch (error) {
        this.close(toDecodeFailure(error));
      }
      return true;
    };
    this.socket = connect({ host, port, noDelay: true, onread: { buffer: RECEIVE_BUFFER, callback } })
      .setTimeout(timeouts.connectMs)
      .on('connect', () => {
        this.isConnected = true;
        this.socket.setTimeout(0);
      })
      .on('timeout', () => this.fail(`no connection in ${timeouts.connectMs / 1000} s`))
      .on('error', (error: NodeJS.ErrnoException) => this.fail(error.code ?? error.message))
      .on('end', () => this.fail('closed by the server'))
      .unref();
  }

  /** Sends `parts` without copying them. The caller bounds the bytes in flight. */
  write(parts: Uint8Array[]): void {
    if (this.failure) return;
    this.socket.cork();
    for (const part of this.codec?.encode(parts) ?? parts) this.socket.write(part);
    this.socket.uncork();
  }

  /** While a response is due, silence for `Timeouts.responseMs` closes the channel. */
  setResponseDue(isDue: boolean): void {
    const { responseMs } = this.timeouts;
    if (isDue && !this.failure) {
      this.responseTimer ??= setTimeout(() => this.fail(`no response in ${responseMs / 1000} s`), responseMs);
      return;
    }
    clearTimeout(this.responseTimer);
    this.responseTimer = undefined;
  }

  /** Stops or resumes reading. The response timeout does not run during a pause. */
  setPaused(isPaused: boolean): void {
    if (isPaused) this.socket.pause();
    else this.socket.resume();
    this.setResponseDue(!isPaused);
  }

  /** Sends a request, and passes the response's bytes to `parse` until that returns a value. */
  async exchange<T>(request: Uint8Array[], parse: (bytes: Buffer) => T | undefined, signal?: AbortSignal): Promise<T> {
    signal?.throwIfAborted();
    if (this.failure) throw this.failure;
    const { promise, resolve, reject } = Promise.withResolvers<T>();
    const abort = (): void => this.close(signal?.reason);
    this.onFailure = reject;
    this.receiver = (bytes) => {
      const result = parse(bytes);
      if (result !== undefined) resolve(result);
    };
    signal?.addEventListener('abort', abort);
    this.setResponseDue(true);
    this.write(request);
    try {
      return await promise;
    } finally {
      signal?.removeEventListener('abort', abort);
      this.detach();
    }
  }

  /** Leaves the channel idle: any byte that arrives closes it. */
  detach(): void {
    this.receiver = rejectBytes;
    this.onFailure = undefined;
    this.setResponseDue(false);
  }

  fail(cause: string): void {
    this.close(new NetworkError(cause, this.isConnected));
  }

  close(failure: unknown = CLOSED): void {
    if (this.failure) return;
    this.failure = failure;
    this.setResponseDue(false);
    this.socket.destroy();
    this.codec?.close?.();
    this.onFailure?.(failure);
  }
}

const CLOSED = new NetworkError('closed by the client', true);

/** Parses `host:port`, where an IPv6 host is in brackets. */
export function parseEndpoint(address: string): Endpoint {
  const colonIndex = address.lastIndexOf(':');
  return { host: address.slice(0, colonIndex).replace(/^\[|\]$/g, ''), port: Number(address.slice(colonIndex + 1)) };
}

/** protobufjs throws several built-in error types for invalid input. */
export function toDecodeFailure(error: unknown): Error {
  if (error instanceof SnapferryError || error instanceof ProtocolError) return error;
  return new ProtocolError(`a message cannot be decoded: ${(error as Error).message}`);
}

function rejectBytes(): never {
  throw new ProtocolError('it sent bytes that were not requested');
}
