import type { hadoop } from '../../../generated/hadoop.js';
import { NetworkError } from '../../../hadoop/channel.ts';
import { releaseBuffers } from '../../release-buffers.ts';
import { hasReason } from '../errors.ts';
import { createMissingBlockError } from './located-file.ts';
import { NAMENODE, toNumber } from './methods.ts';
import {
  encodePacket,
  encodeWriteRequest,
  type Packet,
  type PacketData,
  PipelineStream,
  STAGE,
} from './pipeline-stream.ts';
import type { Session } from './session.ts';
import { isNodeFailure, type NodeFailure, StatusError } from './transfer-protocol.ts';

const MiB = 2 ** 20;
/** The unacknowledged bytes of all blocks that a process is writing, and the bounds of one block's share. */
const WINDOW_BYTES = { total: 48 * MiB, min: 2 * MiB, max: 16 * MiB };
const MAX_FAILURES = 6;
const NO_DATA: PacketData = { pieces: [], crcs: [], length: 0 };

let openBlockCount = 0;

/** Identifies a file that this process has open. */
export interface OpenFile {
  path: string;
  fileId: number;
  clientName: string;
  blockSize: number;
}

/**
 * Writes one block through a pipeline of DataNodes, the last of which verifies the CRCs. After a failure, a block of
 * which nothing was acknowledged is sent again to other nodes. Any other continues on the remaining ones.
 */
export class BlockWriter {
  private readonly session: Session;
  private readonly file: OpenFile;
  private readonly previous?: hadoop.Block.$Properties;
  private located?: hadoop.LocatedBlock;
  private stream?: PipelineStream;
  private unackedPackets: Packet[] = [];
  /** All packets, for as long as the block can be sent again. */
  private allPackets?: Packet[];
  private packetCount = 0;
  private sentBytes: number;
  private ackedBytes: number;
  private state: 'open' | 'closing' | 'finalized' = 'open';
  /** Set for an existing block until its pipeline is set up. */
  private isAppendPending: boolean;
  private minNodeCount = 1;
  private readonly failures: { node: hadoop.DataNode; failure: NodeFailure; isExcluded: boolean }[] = [];
  private isDisposed = false;

  /** Continues the block `existing`, or else adds a block after `previous`. */
  constructor(session: Session, file: OpenFile, previous?: hadoop.Block.$Properties, existing?: hadoop.LocatedBlock) {
    this.session = session;
    this.file = file;
    this.previous = previous;
    this.allPackets = existing ? undefined : [];
    this.isAppendPending = existing !== undefined;
    this.sentBytes = toNumber(existing?.block.length ?? 0);
    this.ackedBytes = this.sentBytes;
    if (existing) this.setLocation(existing);
    openBlockCount++;
  }

  /** Resolves when the window has room for more. */
  send(data: PacketData): Promise<void> {
    this.enqueue([this.createPacket(data, false)]);
    const { total, min, max } = WINDOW_BYTES;
    return this.waitUntil(
      () => this.sentBytes - this.ackedBytes < Math.max(min, Math.min(max, total / openBlockCount)),
    );
  }

  /** Resolves when every DataNode has all bytes. */
  flush(): Promise<void> {
    return this.waitUntil(() => this.unackedPackets.length === 0);
  }

  /** Sends the block's last bytes, and returns the block once its replicas are finalized. */
  async finish(data: PacketData): Promise<hadoop.Block.$Properties> {
    const packets = data.length > 0 ? [this.createPacket(data, false)] : [];
    // Recovery cannot handle some replicas being finalized while others lack data, unless it starts the block again.
    if (!this.allPackets) {
      this.enqueue(packets.splice(0));
      await this.flush();
    }
    this.state = 'closing';
    this.enqueue([...packets, this.createPacket(data.length > 0 ? NO_DATA : data, true)]);
    await this.waitUntil(() => false);
    this.dispose();
    for (const node of this.located?.nodes ?? []) this.session.cluster.dataNodes.recordResponse(node);
    return this.getBlock();
  }

  sendHeartbeat(): void {
    this.stream?.sendHeartbeat();
  }

  dispose(reason?: unknown): void {
    if (!this.isDisposed) openBlockCount--;
    this.isDisposed = true;
    this.stream?.channel.close(reason);
  }

  private createPacket(data: PacketData, isLast: boolean): Packet {
    const packet = encodePacket(this.packetCount++, this.sentBytes, data, isLast);
    this.sentBytes = packet.end;
    return packet;
  }

  private enqueue(packets: Packet[]): void {
    this.unackedPackets.push(...packets);
    this.allPackets?.push(...packets);
    this.stream?.send(packets);
  }

  private readonly handleAck = (packet: Packet): void => {
    this.unackedPackets.shift();
    this.ackedBytes = packet.end;
    if (packet.isLast) this.state = 'finalized';
    else if (this.state === 'open') this.allPackets = undefined;
    const unneeded = this.allPackets ? (packet.isLast ? this.allPackets : []) : [packet];
    releaseBuffers(unneeded.flatMap(({ disposables }) => disposables));
  };

  /** Sets up and recovers the pipeline until `condition` holds or the block is finalized. */
  private async waitUntil(condition: () => boolean): Promise<void> {
    while (this.state !== 'finalized') {
      this.session.signal?.throwIfAborted();
      const { stream } = this;
      if (!stream) await (this.allPackets ? this.openNewBlock() : this.reopenBlock());
      else if (stream.channel.failure) await this.handleFailure(stream);
      else if (condition()) return;
      else await stream.waitForChange();
    }
  }

  private async openNewBlock(): Promise<void> {
    const located = await this.addBlock();
    this.setLocation(located);
    this.session.cluster.dataNodes.recordTarget(located.nodes[0] as hadoop.DataNode);
    // Packets that follow the request at once save a round trip, but a rejection may then be lost to a TCP reset.
    const isEager = this.failures.length === 0;
    const stream = await this.connect(STAGE.create, 0, isEager);
    if (!isEager) stream.send(this.unackedPackets);
  }

  /** A new generation stamp fences the replicas on the nodes that have left the pipeline. */
  private async reopenBlock(): Promise<void> {
    const { session } = this;
    const [located, oldBlock, { clientName }] = [this.located as hadoop.LocatedBlock, this.getBlock(), this.file];
    const { block: updated } = await session.callPersistently(NAMENODE.updateBlock, { block: oldBlock, clientName });
    const { generationStamp } = updated.block;
    located.token = updated.token;
    const stage = this.getReopenStage();
    const stream = await this.connect(stage, generationStamp, false);
    if (!stream.isAccepted) return;
    const { storageIds } = located;
    const [newBlock, nodes] = [{ ...oldBlock, generationStamp }, located.nodes.map(({ id }) => id)];
    await session.callPersistently(NAMENODE.updatePipeline, { clientName, oldBlock, newBlock, nodes, storageIds });
    located.block.generationStamp = generationStamp;
    this.isAppendPending = false;
    if (stage === STAGE.closeRecovery) this.state = 'finalized';
    else stream.send(this.unackedPackets);
  }

  private getReopenStage(): number {
    if (this.isAppendPending) return this.failures.length > 0 ? STAGE.appendRecovery : STAGE.append;
    return this.state === 'closing' ? STAGE.closeRecovery : STAGE.streamingRecovery;
  }

  /** Unless `isEager`, it waits until the pipeline has accepted the request or has failed. */
  private async connect(
    stage: number,
    generationStamp: hadoop.Block['generationStamp'],
    isEager: boolean,
  ): Promise<PipelineStream> {
    const located = this.located as hadoop.LocatedBlock;
    const { channel } = await this.session.connect(located.nodes[0] as hadoop.DataNode, located.token, isEager);
    if (this.isDisposed) channel.close(this.session.signal?.reason);
    const stream = new PipelineStream(channel, located.nodes, this.handleAck);
    this.stream = stream;
    const { ackedBytes, sentBytes } =
      stage === STAGE.create
        ? { ackedBytes: 0, sentBytes: 0 }
        : { ackedBytes: this.ackedBytes, sentBytes: this.sentBytes };
    const request = encodeWriteRequest({ ...this.file, located, stage, generationStamp, ackedBytes, sentBytes });
    stream.send(isEager ? this.unackedPackets : [], request);
    while (!isEager && !stream.isAccepted && !channel.failure) await stream.waitForChange();
    return stream;
  }

  private async addBlock(): Promise<hadoop.LocatedBlock> {
    const { session, file, previous } = this;
    const request = async (excludedNodes: hadoop.DataNode[]): Promise<hadoop.LocatedBlock> =>
      (await session.callPersistently(NAMENODE.addBlock, { ...file, previous, excludedNodes })).block;
    const failedNodes = session.cluster.dataNodes.getFailedNodes();
    const ownExclusions = this.failures.filter(({ isExcluded }) => isExcluded).map(({ node }) => node);
    // The NameNode reports a lack of nodes as a plain IOException. Those that failed for other blocks may have recovered.
    for (const excludedNodes of failedNodes.length > 0 ? [[...failedNodes, ...ownExclusions]] : []) {
      try {
        return await request(excludedNodes);
      } catch (error) {
        if (!hasReason(error, 'IOException')) throw error;
      }
    }
    return request(ownExclusions).catch(async (error) => {
      throw ownExclusions.length > 0 && hasReason(error, 'IOException') ? await this.createError() : error;
    });
  }

  private async handleFailure({ channel: { failure }, isAccepted }: PipelineStream): Promise<void> {
    if (!isNodeFailure(failure) || this.isDisposed) throw failure;
    const { session, allPackets } = this;
    const located = this.located as hadoop.LocatedBlock;
    const nodeIndex = failure instanceof StatusError ? failure.nodeIndex : 0;
    const node = located.nodes[nodeIndex] as hadoop.DataNode;
    // The first connection may have been stale, or reset because of a node further down the pipeline.
    const isUncertain =
      this.failures.length === 0 && !isAccepted && failure instanceof NetworkError && failure.wasConnected;
    const isExcluded = !isUncertain && !session.cluster.dataNodes.discardRejectedKey(failure);
    const hasFailedBefore = this.failures.some((earlier) => earlier.node === node);
    this.failures.push({ node, failure, isExcluded });
    this.stream = undefined;
    const mayDrop = allPackets || located.nodes.length > this.minNodeCount;
    if (isExcluded && mayDrop) session.cluster.dataNodes.recordFailure(node);
    if (this.failures.length >= MAX_FAILURES || (!mayDrop && hasFailedBefore)) throw await this.createError();
    if (allPackets) {
      await session.callPersistently(NAMENODE.abandonBlock, { ...this.file, block: located.block });
      [this.unackedPackets, this.ackedBytes] = [[...allPackets], 0];
    } else if (isExcluded && mayDrop) {
      for (const list of [located.nodes, located.storageTypes, located.storageIds]) list.splice(nodeIndex, 1);
    }
  }

  /** As in Hadoop, a pipeline of three or more nodes must keep more than half of them. The NameNode restores the rest. */
  private setLocation(located: hadoop.LocatedBlock): void {
    if (located.nodes.length === 0) throw createMissingBlockError(this.session, located);
    this.located = located;
    this.minNodeCount = located.nodes.length < 3 ? 1 : Math.floor(located.nodes.length / 2) + 1;
  }

  private getBlock(): hadoop.Block.$Properties {
    return { ...(this.located as hadoop.LocatedBlock).block, length: this.ackedBytes };
  }

  private createError(): Promise<Error> {
    const { node, failure } = this.failures.at(-1) as BlockWriter['failures'][number];
    return this.session.cluster.dataNodes.createError(this.session.action, node, failure);
  }
}
