import { hash } from 'node:crypto';
import pMap from 'p-map';
import { hadoop } from '../../../generated/hadoop.js';
import { DelimitedReader, ProtocolError } from '../../../hadoop/frames.ts';
import { getDigestPadding } from '../checksum.ts';
import { type FileBlock, locateFile, tryReplicas } from './located-file.ts';
import { toNumber } from './methods.ts';
import type { Session } from './session.ts';
import { decodeResponse, encodeOperation, OPCODE } from './transfer-protocol.ts';

const BLOCK_CONCURRENCY = 8;

/** Returns HDFS's default file checksum in the format of WebHDFS. Undefined for an empty, open or encoded file. */
export async function getFileChecksum(session: Session, path: string): Promise<string | undefined> {
  const { blocks, openBlock, isEncoded } = await locateFile(session, path);
  if (openBlock || isEncoded) return undefined;
  const checksums = await pMap(
    blocks,
    (block) => tryReplicas(session, block.located, (node) => getBlockChecksum(session, block, node)),
    { concurrency: BLOCK_CONCURRENCY },
  );
  const [first] = checksums;
  if (!first) return undefined;
  const value = Buffer.alloc(32);
  value.writeUInt32BE(first.bytesPerCrc);
  value.writeBigUInt64BE(BigInt(checksums.length > 1 ? toNumber(first.crcCount) : 0), 4);
  const digests = Buffer.concat([...checksums.map(({ md5 }) => md5), getDigestPadding(checksums.length)]);
  value.set(hash('md5', digests, 'buffer'), 12);
  return value.toHex();
}

async function getBlockChecksum(
  session: Session,
  { located: { block, token }, start, end }: FileBlock,
  node: hadoop.DataNode,
): Promise<hadoop.BlockChecksum> {
  const { channel } = await session.connect(node, token, false);
  const request = hadoop.BlockChecksumRequest.encodeDelimited({
    header: { block: { ...block, length: end - start }, token },
  });
  const responses = new DelimitedReader();
  const parse = (bytes: Buffer): hadoop.BlockResponse | undefined => {
    const next = responses.read(bytes);
    return next && decodeResponse(next.message);
  };
  try {
    const { blockChecksum } = await channel.exchange(
      [encodeOperation(OPCODE.checksum, request)],
      parse,
      session.signal,
    );
    if (!blockChecksum) throw new ProtocolError('its response has no checksum');
    return blockChecksum;
  } finally {
    channel.close();
  }
}
