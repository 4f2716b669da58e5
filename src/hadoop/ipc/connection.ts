import { randomBytes } from 'node:crypto';
import protobuf from 'protobufjs/minimal.js';
import { hadoop } from '../../generated/hadoop.js';
import { Channel, type Endpoint, type Timeouts, toDecodeFailure } from '../channel.ts';
import { encodeFrame, FrameReader, ProtocolError } from '../frames.ts';
import { type SecurityLayer, wrapInTokens } from '../sasl/protection.ts';

/** The magic, the version, the service class and the SASL protocol. An unsecured server negotiates `SIMPLE`. */
const PREAMBLE = Buffer.from('hrpc\x09\x00\xdf', 'latin1');
const CONTEXT_CALL_ID = -3;
const SASL_CALL_ID = -33;
const PROTOBUF_RPC_KIND = 2;
const STATUS = { success: 0, fatal: 2 };
export const SASL_STATE = { success: 0, negotiate: 1, initiate: 2, challenge: 3, response: 4, wrap: 5 };
/** With a call id, it is the key of the NameNode's retry cache. */
const CLIENT_ID = randomBytes(16);

let callCount = 0;

export interface Method<Request, Reply> {
  name: string;
  request: { encodeDelimited(message: Request, writer?: protobuf.Writer): protobuf.Writer };
  reply: { decodeDelimited(reader: protobuf.Reader): Reply };
}

/** A call that is repeated with the same `id` is executed once, even across a failover. */
export interface CallIdentity {
  id: number;
  retryCount: number;
}

export interface SaslTransport {
  exchange(message: hadoop.SaslMessage.$Properties): Promise<hadoop.SaslMessage>;
  send(message: hadoop.SaslMessage.$Properties): void;
}

/** `user` is set under simple authentication. */
export type Authenticator = (transport: SaslTransport) => Promise<{ user?: string; layer?: SecurityLayer }>;

/** A Java exception returned by a server. */
export class RemoteException extends Error {
  /** The simple class name. */
  readonly exception: string;

  constructor(className: string, message: string) {
    super(message);
    this.exception = className.replace(/^.*[.$]/, '');
  }
}

interface PendingCall {
  resolve(reader: protobuf.Reader): void;
  reject(error: unknown): void;
}

export function createCallIdentity(): CallIdentity {
  return { id: callCount++ % 2 ** 31, retryCount: 0 };
}

/** A multiplexed connection to one protocol of a Hadoop RPC server. It closes on any connection error. */
export class IpcConnection {
  /** Set once the handshake has succeeded. */
  isReady = false;
  private readonly channel: Channel;
  private readonly protocol: string;
  private readonly responseMs: number;
  private readonly ready: Promise<void>;
  private readonly pendingCalls = new Map<number, PendingCall>();
  private readonly queuedFrames: Buffer[] = [];

  constructor(endpoint: Endpoint, protocol: string, timeouts: Timeouts, authenticate: Authenticator) {
    this.protocol = protocol;
    this.responseMs = timeouts.responseMs;
    this.channel = new Channel(endpoint, timeouts);
    const responses = new FrameReader((frame) => this.handleResponse(frame));
    this.channel.receiver = (bytes) => responses.push(bytes);
    this.channel.onFailure = (error) => {
      for (const { reject } of this.pendingCalls.values()) reject(error);
    };
    this.ready = this.performHandshake(authenticate).catch((error) => this.channel.close(error));
  }

  get isClosed(): boolean {
    return this.channel.failure !== undefined;
  }

  async call<Request, Reply>(
    method: Method<Request, Reply>,
    request: Request,
    signal?: AbortSignal,
    identity = createCallIdentity(),
  ): Promise<Reply> {
    const writer = encodeRequestHeader(identity);
    hadoop.MethodHeader.encodeDelimited(
      { methodName: method.name, protocol: this.protocol, protocolVersion: 1 },
      writer,
    );
    const frame = encodeFrame(method.request.encodeDelimited(request, writer).finish());
    return this.request(identity.id, frame, method.reply, signal);
  }

  close(): void {
    this.channel.close();
  }

  private async request<Reply>(
    callId: number,
    frame: Buffer,
    reply: Method<never, Reply>['reply'],
    signal?: AbortSignal,
  ): Promise<Reply> {
    signal?.throwIfAborted();
    if (this.channel.failure) throw this.channel.failure;
    const pendingCall = Promise.withResolvers<protobuf.Reader>();
    const abort = (): void => pendingCall.reject(signal?.reason);
    // The channel's timeout is not enough: other calls can keep it active while this one is lost.
    const timer = setTimeout(() => this.channel.fail(`no response in ${this.responseMs / 1000} s`), this.responseMs);
    signal?.addEventListener('abort', abort);
    this.pendingCalls.set(callId, pendingCall);
    if (callId === SASL_CALL_ID) this.channel.write([frame]);
    else if (this.isReady) this.enqueue(frame);
    else this.ready.then(() => this.pendingCalls.has(callId) && this.enqueue(frame));
    try {
      return decodeReply(reply, await pendingCall.promise);
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener('abort', abort);
      this.pendingCalls.delete(callId);
    }
  }

  /** The calls of one turn of the event loop share a system call. */
  private enqueue(frame: Buffer): void {
    if (this.queuedFrames.push(frame) > 1) return;
    setImmediate(() => {
      try {
        this.channel.write([Buffer.concat(this.queuedFrames.splice(0))]);
      } catch (error) {
        // The Kerberos context has expired.
        this.channel.close(error);
      }
    });
  }

  private async performHandshake(authenticate: Authenticator): Promise<void> {
    const { channel, protocol } = this;
    channel.write([PREAMBLE]);
    const { user, layer } = await authenticate({
      exchange: (message) => this.request(SASL_CALL_ID, encodeSaslFrame(message), hadoop.SaslMessage),
      send: (message) => channel.write([encodeSaslFrame(message)]),
    });
    if (channel.failure) return layer?.close();
    if (layer) this.addSecurityLayer(layer);
    const context = { user: user ? { effectiveUser: user } : undefined, protocol };
    const writer = encodeRequestHeader({ id: CONTEXT_CALL_ID, retryCount: -1 });
    channel.write([encodeFrame(hadoop.ConnectionContext.encodeDelimited(context, writer).finish())]);
    this.isReady = true;
  }

  private addSecurityLayer(layer: SecurityLayer): void {
    const wrappers = new FrameReader((frame) => {
      const reader = protobuf.Reader.create(frame);
      const isWrapper = hadoop.RpcResponseHeader.decodeDelimited(reader).callId === SASL_CALL_ID;
      const token = isWrapper ? hadoop.SaslMessage.decodeDelimited(reader).token : undefined;
      if (!token) throw new ProtocolError('a response lacks the negotiated protection');
      this.channel.receiver(layer.unwrap(token as Buffer));
    });
    this.channel.codec = {
      encode: (parts) => wrapInTokens(layer, parts).map((token) => encodeSaslFrame({ state: SASL_STATE.wrap, token })),
      decode: (bytes) => wrappers.push(bytes),
      close: () => layer.close(),
    };
  }

  private handleResponse(frame: Buffer): void {
    const reader = protobuf.Reader.create(frame);
    const { callId, status, exceptionClassName, errorMessage } = hadoop.RpcResponseHeader.decodeDelimited(reader);
    const pendingCall = this.pendingCalls.get(callId);
    if (status === STATUS.success) {
      pendingCall?.resolve(reader);
      return;
    }
    const error = new RemoteException(exceptionClassName ?? 'Exception', errorMessage ?? '');
    if (status === STATUS.fatal) this.channel.close(error);
    else pendingCall?.reject(error);
  }
}

function encodeRequestHeader({ id: callId, retryCount }: CallIdentity): protobuf.Writer {
  const header = { rpcKind: PROTOBUF_RPC_KIND, rpcOp: 0, callId, clientId: CLIENT_ID, retryCount };
  return hadoop.RpcRequestHeader.encodeDelimited(header);
}

function encodeSaslFrame(message: hadoop.SaslMessage.$Properties): Buffer {
  const writer = encodeRequestHeader({ id: SASL_CALL_ID, retryCount: -1 });
  return encodeFrame(hadoop.SaslMessage.encodeDelimited(message, writer).finish());
}

function decodeReply<Reply>(type: Method<never, Reply>['reply'], reader: protobuf.Reader): Reply {
  try {
    return type.decodeDelimited(reader);
  } catch (error) {
    throw toDecodeFailure(error);
  }
}
