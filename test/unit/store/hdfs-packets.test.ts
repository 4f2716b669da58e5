// Seeded fuzz tests of the parsers of HDFS's protocols. The cluster tests check their formats against real servers.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { crc32, crc32c } from 'node:zlib';
import * as fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { hadoop } from '../../../src/generated/hadoop.js';
import { NetworkError, toDecodeFailure } from '../../../src/hadoop/channel.ts';
import { encodeFrame, encodeInt32, ProtocolError } from '../../../src/hadoop/frames.ts';
import { IpcConnection, RemoteException } from '../../../src/hadoop/ipc/connection.ts';
import { NAMENODE } from '../../../src/store/hdfs/rpc/methods.ts';
import { PacketReader } from '../../../src/store/hdfs/rpc/packet-reader.ts';
import { encodePacket, PipelineStream } from '../../../src/store/hdfs/rpc/pipeline-stream.ts';
import { createSeededRandom } from '../../support/directories.ts';
import { applyMutations, mutationsArbitrary, pieceLengthsArbitrary, pushInPieces } from '../../support/fuzzing.ts';

const random = createSeededRandom(1);
const BLOCK = Buffer.alloc(6000).map(() => random(256));
const NO_DATA = { pieces: [], crcs: [], length: 0 };

const readArbitrary = fc.record({
  checksum: fc.constantFrom(
    { type: 2, bytesPerChecksum: 512 },
    { type: 2, bytesPerChecksum: 100 },
    { type: 1, bytesPerChecksum: 512 },
  ),
  start: fc.nat(BLOCK.length - 1),
  length: fc.integer({ min: 1, max: BLOCK.length }),
  chunksPerPacket: fc.integer({ min: 1, max: 5 }),
  bufferBytes: fc.integer({ min: 1, max: 8000 }),
});

/** The packets in which a DataNode sends a range, and a function that parses such a stream. */
function prepareRead({ checksum, start, length, chunksPerPacket, bufferBytes }) {
  const chunkBytes = checksum.bytesPerChecksum;
  const end = Math.min(BLOCK.length, start + length);
  const [chunkOffset, sentEnd] = [
    start - (start % chunkBytes),
    Math.min(BLOCK.length, Math.ceil(end / chunkBytes) * chunkBytes),
  ];
  const packets = [];
  for (let offset = chunkOffset; offset < sentEnd; offset += chunksPerPacket * chunkBytes) {
    const data = BLOCK.subarray(offset, Math.min(sentEnd, offset + chunksPerPacket * chunkBytes));
    const crcs = Array.from({ length: Math.ceil(data.length / chunkBytes) }, (_, index) =>
      encodeInt32(
        (checksum.type === 1 ? crc32 : crc32c)(data.subarray(index * chunkBytes, (index + 1) * chunkBytes)) | 0,
      ),
    );
    packets.push(encodePacket(packets.length, offset, { pieces: [data], crcs, length: data.length }, false));
  }
  packets.push(encodePacket(packets.length, sentEnd, NO_DATA, true));

  function parse(stream, pieceLengths) {
    const [buffers, range] = [[], { start, end, blockLength: BLOCK.length, bufferBytes }];
    const reader = new PacketReader({ checksum, chunkOffset }, range, (buffer) => buffers.push(buffer));
    let error: Error | undefined;
    try {
      pushInPieces(stream, pieceLengths, (piece) => reader.push(piece));
    } catch (failure) {
      error = toDecodeFailure(failure);
    }
    return { bytes: Buffer.concat(buffers), isComplete: reader.isComplete, error };
  }
  return { stream: Buffer.concat(packets.flatMap(({ parts }) => parts)), expected: BLOCK.subarray(start, end), parse };
}

test('a read returns its range for any packet size, checksum and split of the stream', async () => {
  const property = fc.asyncProperty(readArbitrary, pieceLengthsArbitrary, (read, pieceLengths) => {
    const { stream, expected, parse } = prepareRead(read);
    const { bytes, ...state } = parse(stream, pieceLengths);
    expect([state, bytes.equals(expected)]).toEqual([{ isComplete: true, error: undefined }, true]);
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

test('a mutated read never returns a wrong byte, and completes only with all of them', async () => {
  const messages = new Set();
  const property = fc.asyncProperty(
    readArbitrary,
    mutationsArbitrary,
    pieceLengthsArbitrary,
    (read, mutations, pieceLengths) => {
      const { stream, expected, parse } = prepareRead(read);
      const { bytes, isComplete, error } = parse(applyMutations(stream, mutations), pieceLengths);
      expect(bytes.equals(expected.subarray(0, isComplete ? undefined : bytes.length))).toBe(true);
      messages.add(error?.message);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 3000 });
  for (const pattern of [/fail their CRCs/, /inconsistent lengths/, /expected offset/, /cannot be decoded/])
    expect([...messages].join('\n')).toMatch(pattern);
});

test('a mutated stream of acknowledgements confirms packets only in order', async () => {
  const responses = [
    hadoop.BlockResponse.encodeDelimited({ status: 0 }),
    ...[0, -1, 1, 2].map((sequenceNumber) => hadoop.PipelineAck.encodeDelimited({ sequenceNumber, statuses: [0, 0] })),
  ];
  const stream = Buffer.concat(responses.map((writer) => writer.finish()));
  const nodes = [1, 2].map((transferPort) => ({ id: { ipAddress: '127.0.0.1', transferPort } }));
  function getAcknowledged(bytes, pieceLengths) {
    const [channel, acknowledged] = [{ write() {}, setResponseDue() {} }, []];
    const pipeline = new PipelineStream(channel, nodes, ({ sequenceNumber }) => acknowledged.push(sequenceNumber));
    pipeline.send([0, 1, 2].map((sequenceNumber) => encodePacket(sequenceNumber, 0, NO_DATA, false)));
    try {
      pushInPieces(bytes, pieceLengths, channel.receiver);
    } catch (error) {
      expect(toDecodeFailure(error).nodeIndex ?? 0).toBeLessThan(nodes.length);
    }
    return acknowledged;
  }
  const property = fc.asyncProperty(mutationsArbitrary, pieceLengthsArbitrary, (mutations, pieceLengths) => {
    expect(getAcknowledged(stream, pieceLengths)).toEqual([0, 1, 2]);
    const acknowledged = getAcknowledged(applyMutations(stream, mutations), pieceLengths);
    expect(acknowledged).toEqual([0, 1, 2].slice(0, acknowledged.length));
  });
  await fc.assert(property, { seed: 1, numRuns: 1000 });
});

test('a call with a mutated response settles with a reply or a known error', async () => {
  const status = {
    type: 2,
    name: 'f',
    length: 1,
    permission: { mode: 0o644 },
    owner: 'a',
    group: 'b',
    modificationTime: 1,
  };
  const response = encodeFrame(
    hadoop.RpcResponseHeader.encodeDelimited({ callId: 7, status: 0 }).finish(),
    hadoop.StatusReply.encodeDelimited({ status }).finish(),
  );
  let nextResponse = response;
  const server = createServer((socket) =>
    socket.on('error', () => {}).on('data', (bytes) => bytes.includes('getFileInfo') && socket.end(nextResponse)),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close());
  async function call(bytes) {
    nextResponse = bytes;
    const [endpoint, timeouts] = [
      { host: '127.0.0.1', port: server.address().port },
      { connectMs: 60_000, responseMs: 60_000 },
    ];
    const connection = new IpcConnection(endpoint, 'protocol', timeouts, async () => ({ user: 'a' }));
    return connection
      .call(NAMENODE.getFileInfo, { path: '/f' }, undefined, { id: 7, retryCount: 0 })
      .finally(() => connection.close());
  }
  expect((await call(response)).status.name).toBe('f');
  const property = fc.asyncProperty(mutationsArbitrary, async (mutations) => {
    const outcome = await call(applyMutations(response, mutations)).catch((error) => error);
    expect([hadoop.StatusReply, NetworkError, ProtocolError, RemoteException]).toContain(outcome.constructor);
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});
