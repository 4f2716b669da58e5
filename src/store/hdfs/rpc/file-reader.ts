import { SnapferryError } from '../../../common/errors.ts';
import type { hadoop } from '../../../generated/hadoop.js';
import { NetworkError } from '../../../hadoop/channel.ts';
import { CHUNK_BYTES } from '../../large-chunks.ts';
import type { Range } from '../../store.ts';
import { createMissingBlockError, type FileBlock, locateFile, measureOpenBlock } from './located-file.ts';
import { toNumber } from './methods.ts';
import { readReplica } from './replica-reader.ts';
import type { Session } from './session.ts';
import { ChecksumError, isNodeFailure, type NodeFailure } from './transfer-protocol.ts';

/** Yields a file's verified bytes. `readEncoded` reads an erasure-coded or encrypted file instead. */
export async function* readFile(
  session: Session,
  path: string,
  { offset, length, chunkBytes = CHUNK_BYTES }: Range,
  readEncoded: () => AsyncIterable<Uint8Array>,
): AsyncGenerator<Uint8Array> {
  const { blocks, openBlock, isEncoded } = await locateFile(session, path, offset, length);
  if (isEncoded) return yield* readEncoded();
  const end = offset + (length ?? Number.POSITIVE_INFINITY);
  if (openBlock && end > toNumber(openBlock.offset)) blocks.push(await measureOpenBlock(session, openBlock));
  let position = offset;
  for (const block of blocks) {
    const blockEnd = Math.min(end, block.end);
    if (position >= blockEnd) continue;
    if (block.start > position)
      throw new SnapferryError('unavailable', `Cannot ${session.action}: no block holds offset ${position}.`);
    yield* readBlock(session, path, block, position, blockEnd, chunkBytes);
    position = blockEnd;
  }
}

/** Continues on the next replica after a failure. When all have failed, it fetches new locations and a new token. */
async function* readBlock(
  session: Session,
  path: string,
  block: FileBlock,
  start: number,
  end: number,
  bufferBytes: number,
): AsyncGenerator<Buffer> {
  const { dataNodes } = session.cluster;
  const range = {
    start: start - block.start,
    end: end - block.start,
    blockLength: block.end - block.start,
    bufferBytes,
  };
  let { located } = block;
  for (let isRetry = false; ; isRetry = true) {
    const [roundStart, failures] = [range.start, new Map<hadoop.DataNode, NodeFailure>()];
    for (const node of dataNodes.sortReplicas(located.nodes)) {
      try {
        for await (const buffer of readReplica(session, located, node, { ...range })) {
          range.start += buffer.length;
          yield buffer;
        }
        return;
      } catch (error) {
        if (!isNodeFailure(error)) throw error;
        if (range.start === range.end) return;
        // A missing or corrupt replica says nothing about the node's others.
        if (error instanceof NetworkError) dataNodes.recordFailure(node);
        else dataNodes.discardRejectedKey(error);
        failures.set(node, error);
      }
    }
    if (isRetry && range.start === roundStart) throw await createReadError(session, path, located, failures);
    located = await relocateBlock(session, path, block);
  }
}

async function relocateBlock(session: Session, path: string, block: FileBlock): Promise<hadoop.LocatedBlock> {
  const { blocks, openBlock } = await locateFile(session, path, block.start, 1);
  const located = blocks[0]?.located ?? openBlock;
  if (located && String(located.block.blockId) === String(block.located.block.blockId)) return located;
  throw new SnapferryError('unavailable', `Cannot ${session.action}: the file was replaced during the read.`);
}

async function createReadError(
  session: Session,
  path: string,
  located: hadoop.LocatedBlock,
  failures: Map<hadoop.DataNode, NodeFailure>,
): Promise<SnapferryError> {
  if (failures.size === 0) return createMissingBlockError(session, located);
  const transient = failures.entries().find(([, failure]) => !(failure instanceof ChecksumError));
  if (transient) return session.cluster.dataNodes.createError(session.action, ...transient);
  return new SnapferryError(
    'damaged',
    `Cannot ${session.action}: every replica of the block at offset ${located.offset} fails its HDFS checksums.`,
    `Check the file with hdfs fsck ${path}`,
  );
}
