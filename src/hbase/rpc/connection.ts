import { connect, type Socket } from 'node:net';
import protobuf from 'protobufjs/minimal.js';
import { type ErrorKind, SnapferryError } from '../../common/errors.ts';
import { hbase } from '../../generated/hbase.js';
import { encodeFrame, FrameReader, ProtocolError } from '../../hadoop/frames.ts';
import { getSimpleAuthUser } from '../../hadoop/kerberos/identity.ts';
import type { SecurityLayer } from '../../hadoop/sasl/protection.ts';
import { createRemoteError } from './errors.ts';
import type { KerberosSettings } from './sasl.ts';

export type Service = 'ClientMetaService' | 'MasterService' | 'ClientService' | 'AdminService';

/** An RPC method with its request and reply message types. */
export interface Method<Request, Reply> {
  service: Service;
  name: string;
  request: { encodeDelimited(message: Request): protobuf.Writer };
  reply: { decodeDelimited(reader: protobuf.Reader): Reply };
}

interface CallOptions {
  /** Cell block in the format of key-values.ts. */
  cells?: Uint8Array;
  signal?: AbortSignal;
}

export type ReplyWithCells<Reply> = Reply & { cells: Buffer };

interface PendingCall {
  resolve(reply: { reader: protobuf.Reader; cells: Buffer }): void;
  reject(error: unknown): void;
}

const CODEC = 'org.apache.hadoop.hbase.codec.KeyValueCodecWithTags';
const PREAMBLES = { simple: Buffer.from('HBas\0P'), kerberos: Buffer.from('HBas\0Q') };
const CONNECT_TIMEOUT_MS = 5000;
/** Servers send a scan heartbeat after half of this timeout. */
const CALL_TIMEOUT_MS = 60_000;
const READ_BYTES = 2 ** 20;

/** A multiplexed connection to one service of one server. It closes on any connection error and when idle. */
export class Connection {
  readonly server: string;
  /** The error that closed the connection. */
  failure?: unknown;
  private readonly socket: Socket;
  private readonly ready: Promise<void>;
  private readonly pendingCalls = new Map<number, PendingCall>();
  private callCount = 0;
  private securityLayer?: SecurityLayer;
  /** Bytes received during the SASL handshake. */
  private handshakeBytes = Buffer.alloc(0);
  private onHandshakeData?: () => void;
  private receive = (chunk: Buffer): void => {
    this.handshakeBytes = Buffer.concat([this.handshakeBytes, chunk]);
    this.onHandshakeData?.();
  };

  constructor(server: string, service: Service, kerberos?: KerberosSettings) {
    this.server = server;
    const colonIndex = server.lastIndexOf(':');
    const host = server.slice(0, colonIndex).replace(/^\[|\]$/g, '');
    const buffer = Buffer.allocUnsafeSlow(service === 'ClientService' ? READ_BYTES : READ_BYTES / 16);
    const callback = (length: number): boolean => {
      try {
        this.receive(buffer.subarray(0, length));
      } catch (error) {
        const { kind = 'refused', message, hint } = error as SnapferryError;
        if (error instanceof ProtocolError) this.failWrongProtocol();
        else this.fail(kind, message, hint);
      }
      return true;
    };
    const port = Number(server.slice(colonIndex + 1));
    this.socket = connect({ host, port, noDelay: true, onread: { buffer, callback } })
      .setTimeout(CONNECT_TIMEOUT_MS)
      .on('connect', () => this.socket.setTimeout(CALL_TIMEOUT_MS))
      .on('timeout', () => this.fail('unavailable', 'timed out'))
      .on('error', (error: NodeJS.ErrnoException) => this.fail('unavailable', error.code ?? error.message))
      .on('close', () => this.fail('unavailable', 'the server closed the connection'));
    this.ready = this.performHandshake(host, service, kerberos).catch((error) => this.close(error));
  }

  async call<Request, Reply>(
    method: Method<Request, Reply>,
    request: Request,
    { cells = Buffer.alloc(0), signal }: CallOptions = {},
  ): Promise<ReplyWithCells<Reply>> {
    signal?.throwIfAborted();
    const callId = ++this.callCount % 2 ** 31;
    const header = hbase.RequestHeader.encodeDelimited({
      callId,
      methodName: method.name,
      requestParam: true,
      cellBlockMeta: cells.length > 0 ? { length: cells.length } : undefined,
      timeout: CALL_TIMEOUT_MS,
    });
    const frame = encodeFrame(header.finish(), method.request.encodeDelimited(request).finish(), cells);
    const abort = (): void => this.pendingCalls.get(callId)?.reject(signal?.reason);
    // The socket timeout is not enough: other calls can keep the socket active while this one is lost.
    const timer = setTimeout(() => this.fail('unavailable', 'timed out'), CALL_TIMEOUT_MS + CONNECT_TIMEOUT_MS);
    signal?.addEventListener('abort', abort);
    this.socket.ref();
    try {
      const reply = await new Promise<Parameters<PendingCall['resolve']>[0]>((resolve, reject) => {
        this.pendingCalls.set(callId, { resolve, reject });
        this.ready
          .then(() => (this.failure ? reject(this.failure) : this.pendingCalls.has(callId) && this.send(frame)))
          .catch(reject);
      });
      return Object.assign(method.reply.decodeDelimited(reply.reader) as Reply & object, { cells: reply.cells });
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener('abort', abort);
      this.pendingCalls.delete(callId);
      if (this.pendingCalls.size === 0) this.socket.unref();
    }
  }

  private async performHandshake(host: string, serviceName: Service, kerberos?: KerberosSettings): Promise<void> {
    this.socket.write(PREAMBLES[kerberos ? 'kerberos' : 'simple']);
    if (kerberos) {
      const write = (bytes: Buffer): unknown => this.socket.write(bytes);
      const handshake = { server: this.server, host, write, read: (length: number) => this.readHandshake(length) };
      this.securityLayer = await (await import('./sasl.ts')).authenticate(handshake, kerberos);
    }
    const { securityLayer } = this;
    const frames = new FrameReader((frame) => this.handleResponse(frame));
    const outer = securityLayer ? new FrameReader((token) => frames.push(securityLayer.unwrap(token))) : frames;
    this.receive = (chunk) => outer.push(chunk);

    const user = kerberos ? undefined : { effectiveUser: getSimpleAuthUser() };
    this.send(encodeFrame(hbase.ConnectionHeader.encode({ user, serviceName, cellBlockCodecClass: CODEC }).finish()));
  }

  private async readHandshake(length: number): Promise<Buffer> {
    while (this.handshakeBytes.length < length) {
      if (this.failure) throw this.failure;
      await new Promise<void>((resolve) => {
        this.onHandshakeData = resolve;
      });
    }
    const bytes = this.handshakeBytes.subarray(0, length);
    this.handshakeBytes = this.handshakeBytes.subarray(length);
    return bytes;
  }

  private send(frame: Buffer): void {
    this.socket.write(this.securityLayer ? encodeFrame(this.securityLayer.wrap(frame)) : frame);
  }

  private handleResponse(frame: Buffer): void {
    const reader = protobuf.Reader.create(frame);
    const { callId, exception, cellBlockMeta } = hbase.ResponseHeader.decodeDelimited(reader);
    const error = exception && createRemoteError(this.server, exception.className ?? '', exception.stackTrace ?? '');
    const pendingCall = this.pendingCalls.get(callId ?? -1);
    // A connection-level exception has no valid call id.
    if (error && (callId ?? Infinity) >= 2 ** 31) this.close(error);
    else if (error) pendingCall?.reject(error);
    else pendingCall?.resolve({ reader, cells: frame.subarray(frame.length - (cellBlockMeta?.length ?? 0)) });
  }

  private fail(kind: ErrorKind, cause: string, hint?: string): void {
    this.close(new SnapferryError(kind, `Cannot reach HBase at ${this.server}: ${cause}.`, hint));
  }

  private failWrongProtocol(): void {
    this.fail('refused', "it does not use HBase's RPC protocol", 'Specify its RPC port, such as 16000.');
  }

  private close(failure: unknown): void {
    if (failure instanceof ProtocolError) this.failWrongProtocol();
    if (this.failure) return;
    this.failure = failure;
    this.socket.destroy();
    this.securityLayer?.close();
    this.onHandshakeData?.();
    for (const { reject } of this.pendingCalls.values()) reject(failure);
  }
}
