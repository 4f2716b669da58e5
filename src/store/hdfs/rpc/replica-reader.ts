import { hadoop } from '../../../generated/hadoop.js';
import { NetworkError } from '../../../hadoop/channel.ts';
import { DelimitedReader, ProtocolError } from '../../../hadoop/frames.ts';
import { type BlockRange, PacketReader } from './packet-reader.ts';
import type { Session } from './session.ts';
import { decodeResponse, encodeOperation, OPCODE, STATUS } from './transfer-protocol.ts';

const CLIENT_NAME = 'snapferry';
/** After this status the DataNode accepts another operation on the connection. */
const READ_SUCCEEDED = hadoop.ReadStatus.encodeDelimited({ status: STATUS.checksumOk }).finish();

/** Yields a verified range of one replica. */
export async function* readReplica(
  session: Session,
  located: hadoop.LocatedBlock,
  node: hadoop.DataNode,
  range: BlockRange,
  mayReuse = true,
): AsyncGenerator<Buffer> {
  const { signal, cluster } = session;
  const { channel, isReused } = await session.connect(node, located.token, mayReuse);
  const [responses, buffers] = [new DelimitedReader(), [] as Buffer[]];
  let packets: PacketReader | undefined;
  let isReleased = false;
  let notify = (): void => {};

  function receive(bytes: Buffer): void {
    if (packets) packets.push(bytes);
    else {
      const next = responses.read(bytes);
      if (!next) return;
      const { readInfo } = decodeResponse(next.message);
      if (!readInfo) throw new ProtocolError('its response has no checksum type');
      cluster.dataNodes.recordResponse(node);
      packets = new PacketReader(readInfo, range, (buffer) => buffers.push(buffer));
      packets.push(next.rest);
    }
    if (packets.isComplete) {
      isReleased = true;
      channel.write([READ_SUCCEEDED]);
      cluster.dataNodes.release(node, channel);
    } else if (buffers.length > 0) channel.setPaused(true);
    if (buffers.length > 0) notify();
  }

  const abort = (): void => void (isReleased || channel.close(signal?.reason));
  signal?.addEventListener('abort', abort);
  channel.receiver = receive;
  channel.onFailure = () => notify();
  const header = { base: { block: located.block, token: located.token }, clientName: CLIENT_NAME };
  const request = { header, offset: range.start, length: range.end - range.start };
  channel.write([encodeOperation(OPCODE.read, hadoop.ReadBlockRequest.encodeDelimited(request))]);
  channel.setResponseDue(true);
  try {
    while (!isReleased || buffers.length > 0) {
      signal?.throwIfAborted();
      const buffer = buffers.shift();
      if (!isReleased && !channel.failure && buffers.length === 0) channel.setPaused(false);
      if (buffer) yield buffer;
      else if (channel.failure) throw channel.failure;
      else await new Promise<void>((resolve) => (notify = resolve));
    }
  } catch (error) {
    // The DataNode may have closed an idle connection.
    if (!isReused || packets || !(error instanceof NetworkError)) throw error;
    yield* readReplica(session, located, node, range, false);
  } finally {
    signal?.removeEventListener('abort', abort);
    if (!isReleased) channel.close();
  }
}
