import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import protobuf from 'protobufjs/minimal.js';
import { onTestFinished } from 'vitest';
import { hbase } from '../../src/generated/hbase.js';
import { encodeFrame, FrameReader } from '../../src/hadoop/frames.ts';
import { findFreePort } from './processes.ts';

const PREAMBLE_BYTES = 6;

/**
 * Proxies a real master. `intercept(method, phase)` is called `before` each call reaches the master and `after` it has
 * responded. It returns true to drop the connection, or the class of an exception to respond with.
 */
export async function startMasterProxy(url, intercept) {
  const port = await findFreePort();
  const server = createServer((client) => {
    const master = connect(Number(url.split(':').at(-1)), '127.0.0.1');
    const methods = new Map();
    const disconnect = () => [client, master].map((socket) => socket.destroy());
    for (const socket of [client, master]) socket.on('error', disconnect).on('close', disconnect);
    const reply = (header, body = []) =>
      client.write(encodeFrame(hbase.ResponseHeader.encodeDelimited(header).finish(), ...body));

    let isGreeted = false;
    const requests = new FrameReader(async (frame) => {
      const { callId, methodName } = isGreeted
        ? hbase.RequestHeader.decodeDelimited(protobuf.Reader.create(frame))
        : {};
      isGreeted = true;
      methods.set(callId, methodName);
      const fault = methodName && (await intercept(methodName, 'before'));
      if (fault === true) disconnect();
      else if (fault) reply({ callId, exception: { className: fault, stackTrace: `${fault}: injected` } });
      else master.write(encodeFrame(frame));
    });
    const replies = new FrameReader(async (frame) => {
      const { callId } = hbase.ResponseHeader.decodeDelimited(protobuf.Reader.create(frame));
      const here = hbase.ServerReply.encodeDelimited({ server: { hostName: '127.0.0.1', port } }).finish();
      if (await intercept(methods.get(callId), 'after')) disconnect();
      else if (methods.get(callId) === 'GetActiveMaster') reply({ callId }, [here]);
      else client.write(encodeFrame(frame));
    });
    client.once('data', (first) => {
      master.write(first.subarray(0, PREAMBLE_BYTES));
      requests.push(first.subarray(PREAMBLE_BYTES));
      client.on('data', (chunk) => requests.push(chunk));
    });
    master.on('data', (chunk) => replies.push(chunk));
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return `hbase://127.0.0.1:${port}`;
}
