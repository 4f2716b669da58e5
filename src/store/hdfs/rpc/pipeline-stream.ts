import { CRC_CHUNK_BYTES } from '../../../common/chunk-crcs.ts';
import { hadoop } from '../../../generated/hadoop.js';
import type { Channel } from '../../../hadoop/channel.ts';
import { DelimitedReader, ProtocolError } from '../../../hadoop/frames.ts';
import { toNumber } from './methods.ts';
import {
  CHECKSUM_TYPE,
  decodeResponse,
  encodeOperation,
  OPCODE,
  PACKET_PREFIX_BYTES,
  PAYLOAD_LENGTH_BYTES,
  STATUS,
  StatusError,
} from './transfer-protocol.ts';

export const STAGE = { append: 0, appendRecovery: 1, streamingRecovery: 3, closeRecovery: 5, create: 6 };
const HEARTBEAT_SEQUENCE_NUMBER = -1;
const HEARTBEAT = encodePacket(HEARTBEAT_SEQUENCE_NUMBER, 0, { pieces: [], crcs: [], length: 0 }, false);

/** Consecutive bytes of a block, with the CRC of each chunk. */
export interface PacketData {
  pieces: Uint8Array[];
  crcs: Buffer[];
  length: number;
  /** Buffers that only this packet and earlier ones use, and that may be freed with them. */
  disposables?: Uint8Array[];
}

export interface Packet {
  sequenceNumber: number;
  /** The block's length after this packet. */
  end: number;
  isLast: boolean;
  parts: Uint8Array[];
  disposables: Uint8Array[];
}

export interface PipelineSetup {
  located: hadoop.LocatedBlock;
  clientName: string;
  stage: number;
  /** The DataNodes reserve this much space. */
  blockSize: number;
  generationStamp: hadoop.Block['generationStamp'];
  /** The least and the most bytes that a replica may have. */
  ackedBytes: number;
  sentBytes: number;
}

export function encodePacket(sequenceNumber: number, offset: number, data: PacketData, isLast: boolean): Packet {
  const header = hadoop.PacketHeader.encode({ offset, sequenceNumber, isLast, dataLength: data.length }).finish();
  const head = Buffer.concat([Buffer.allocUnsafe(PACKET_PREFIX_BYTES), header, ...data.crcs]);
  const crcBytes = head.length - PACKET_PREFIX_BYTES - header.length;
  head.writeUInt32BE(PAYLOAD_LENGTH_BYTES + crcBytes + data.length);
  head.writeUInt16BE(header.length, PAYLOAD_LENGTH_BYTES);
  return {
    sequenceNumber,
    end: offset + data.length,
    isLast,
    parts: [head, ...data.pieces],
    disposables: data.disposables ?? [],
  };
}

export function encodeWriteRequest(setup: PipelineSetup): Uint8Array {
  const { block, token, nodes, storageTypes, storageIds } = setup.located;
  const request = hadoop.WriteBlockRequest.encodeDelimited({
    header: { base: { block: { ...block, length: setup.blockSize }, token }, clientName: setup.clientName },
    targets: nodes.slice(1),
    stage: setup.stage,
    pipelineSize: nodes.length,
    minBytesReceived: setup.ackedBytes,
    maxBytesReceived: setup.sentBytes,
    generationStamp: setup.generationStamp,
    checksum: { type: CHECKSUM_TYPE.crc32c, bytesPerChecksum: CRC_CHUNK_BYTES },
    storageType: storageTypes[0],
    targetStorageTypes: storageTypes.slice(1),
    storageId: storageIds[0],
    targetStorageIds: storageIds.slice(1),
  });
  return encodeOperation(OPCODE.write, request);
}

/** One connection to a write pipeline. It sends packets and matches them with their acknowledgements. */
export class PipelineStream {
  readonly channel: Channel;
  /** Whether all DataNodes have accepted the request. */
  isAccepted = false;
  private readonly nodes: hadoop.DataNode[];
  private readonly onAck: (packet: Packet) => void;
  private readonly sentPackets: Packet[] = [];
  private notify = (): void => {};

  constructor(channel: Channel, nodes: hadoop.DataNode[], onAck: (packet: Packet) => void) {
    this.channel = channel;
    this.nodes = nodes;
    this.onAck = onAck;
    const messages = new DelimitedReader();
    channel.onFailure = () => this.notify();
    channel.receiver = (bytes) => {
      for (let next = messages.read(bytes); next; next = next.rest.length > 0 ? messages.read(next.rest) : undefined)
        this.handleMessage(next.message);
      channel.setResponseDue(!this.isAccepted || this.sentPackets.length > 0);
      this.notify();
    };
  }

  /** `request` is for the first call. Packets may follow it at once. */
  send(packets: Packet[], request?: Uint8Array): void {
    const parts = packets.flatMap((packet) => packet.parts);
    if (request) parts.unshift(request);
    if (parts.length === 0) return;
    this.sentPackets.push(...packets);
    this.channel.write(parts);
    this.channel.setResponseDue(true);
  }

  /** A DataNode closes a pipeline that is silent for a minute. */
  sendHeartbeat(): void {
    if (this.isAccepted && this.sentPackets.length === 0) this.channel.write(HEARTBEAT.parts);
  }

  /** Resolves after the next response or the channel's failure. */
  waitForChange(): Promise<void> {
    return new Promise((resolve) => {
      this.notify = resolve;
    });
  }

  private handleMessage(message: Buffer): void {
    if (!this.isAccepted) {
      decodeResponse(message, this.nodes);
      this.isAccepted = true;
      return;
    }
    const { sequenceNumber, statuses } = hadoop.PipelineAck.decode(message);
    const failedIndex = statuses.findLastIndex((status) => status !== STATUS.success);
    if (failedIndex >= 0)
      throw new StatusError(statuses[failedIndex] as number, null, Math.min(failedIndex, this.nodes.length - 1));
    if (toNumber(sequenceNumber) === HEARTBEAT_SEQUENCE_NUMBER) return;
    const packet = this.sentPackets.shift();
    if (packet?.sequenceNumber !== toNumber(sequenceNumber) || statuses.length !== this.nodes.length)
      throw new ProtocolError(`${statuses.length} nodes acknowledged packet ${sequenceNumber} out of order`);
    this.onAck(packet);
  }
}
