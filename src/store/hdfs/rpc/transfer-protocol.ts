// The requests and responses of the data transfer protocol.
import type protobuf from 'protobufjs/minimal.js';
import { hadoop } from '../../../generated/hadoop.js';
import { NetworkError } from '../../../hadoop/channel.ts';
import { ProtocolError } from '../../../hadoop/frames.ts';

const PROTOCOL_VERSION = 28;
export const OPCODE = { write: 80, read: 81, checksum: 85 };
export const STATUS = { success: 0, checksumError: 2, tokenError: 5, checksumOk: 6 };
export const CHECKSUM_TYPE = { none: 0, crc32: 1, crc32c: 2 };
/** A packet starts with the length of its payload, and with that of its header. */
export const PACKET_PREFIX_BYTES = 6;
/** The payload's length includes its own field. */
export const PAYLOAD_LENGTH_BYTES = 4;

const STATUS_NAMES = [
  'SUCCESS',
  'ERROR',
  'ERROR_CHECKSUM',
  'ERROR_INVALID',
  'ERROR_EXISTS',
  'ERROR_ACCESS_TOKEN',
  'CHECKSUM_OK',
  'ERROR_UNSUPPORTED',
  'OOB_RESTART',
];

/** A DataNode's error response. The message is a clause. */
export class StatusError extends ProtocolError {
  readonly status: number;
  /** The position of the failed DataNode in a write pipeline. */
  readonly nodeIndex: number;

  constructor(status: number, detail?: string | null, nodeIndex = 0) {
    // A stack trace may follow.
    super([STATUS_NAMES[status] ?? `status ${status}`, detail?.split('\n')[0]].filter(Boolean).join(': '));
    this.status = status;
    this.nodeIndex = nodeIndex;
  }
}

/** The bytes of a replica do not match its stored checksums. */
export class ChecksumError extends ProtocolError {}

export type NodeFailure = NetworkError | ProtocolError;

/** Whether another DataNode might succeed. */
export function isNodeFailure(error: unknown): error is NodeFailure {
  return error instanceof NetworkError || error instanceof ProtocolError;
}

export function encodeOperation(opcode: number, request: protobuf.Writer): Uint8Array {
  return Buffer.concat([Buffer.of(0, PROTOCOL_VERSION, opcode), request.finish()]);
}

/** Throws unless the response reports success. `nodes` is a write's pipeline. */
export function decodeResponse(message: Buffer, nodes: hadoop.DataNode[] = []): hadoop.BlockResponse {
  const response = hadoop.BlockResponse.decode(message);
  if (response.status === STATUS.success) return response;
  const nodeIndex = nodes.findIndex((node) => formatNode(node) === response.firstBadLink);
  throw new StatusError(response.status, response.message, Math.max(0, nodeIndex));
}

export function formatNode({ id }: hadoop.DataNode): string {
  return `${id.ipAddress}:${id.transferPort}`;
}
