import * as fc from 'fast-check';
import protobuf from 'protobufjs/minimal.js';
import { describe, expect, test } from 'vitest';
import { DelimitedReader, encodeFrame, FrameReader, ProtocolError } from '../../../src/hadoop/frames.ts';
import { applyMutations, mutationsArbitrary, pieceLengthsArbitrary, pushInPieces } from '../../support/fuzzing.ts';

const messagesArbitrary = fc.array(fc.uint8Array({ maxLength: 300, size: 'max' }).map((bytes) => Buffer.from(bytes)));

const FORMATS = {
  frames: {
    encode: (message) => encodeFrame(message),
    createParser(onMessage) {
      const reader = new FrameReader(onMessage);
      return (bytes) => reader.push(bytes);
    },
  },
  'delimited messages': {
    encode: (message) => protobuf.Writer.create().bytes(message).finish(),
    createParser(onMessage) {
      const reader = new DelimitedReader();
      return (bytes) => {
        for (let next = reader.read(bytes); next; next = reader.read(next.rest)) onMessage(next.message);
      };
    },
  },
};

describe.for(Object.keys(FORMATS))('%s', (name) => {
  const { encode, createParser } = FORMATS[name];

  test('are parsed however the stream is split', async () => {
    const property = fc.asyncProperty(messagesArbitrary, pieceLengthsArbitrary, (messages, pieceLengths) => {
      const parsed = [];
      pushInPieces(
        Buffer.concat(messages.map(encode)),
        pieceLengths,
        createParser((message) => parsed.push(message)),
      );
      expect(parsed).toEqual(messages);
    });
    await fc.assert(property, { seed: 1, numRuns: 200 });
  });

  test('in a mutated stream are only ever bytes of that stream, or a protocol error', async () => {
    let errorCount = 0;
    const property = fc.asyncProperty(
      messagesArbitrary,
      mutationsArbitrary,
      pieceLengthsArbitrary,
      (messages, mutations, pieceLengths) => {
        const [stream, parsed] = [applyMutations(Buffer.concat(messages.map(encode)), mutations), []];
        try {
          pushInPieces(
            stream,
            pieceLengths,
            createParser((message) => parsed.push(message)),
          );
        } catch (error) {
          expect(error).toBeInstanceOf(ProtocolError);
          errorCount++;
        }
        expect(parsed.every((message) => stream.includes(message))).toBe(true);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 300 });
    expect(errorCount).toBeGreaterThan(0);
  });
});
