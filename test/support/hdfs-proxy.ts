// A TCP proxy in front of a real, unsecured HDFS with one DataNode, for injecting faults into its own protocols.
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { onTestFinished } from 'vitest';
import { createResponseRewriter, findDataNodePorts, LOOPBACK, replaceAddress } from './hdfs-addresses.ts';

/**
 * The DataNode appears at another loopback address of the same length. `onData(chunk, direction, socket)` may change a
 * chunk of the data transfer protocol, or destroy its socket. `ports` are the DataNode's ports that are open.
 */
export async function startHdfsProxy({ url, webUrl }, { ports = ['xferPort'] } = {}) {
  const proxy = { authority: '', methods: [], connectionCount: 0, bytesSent: 0, onData() {} };
  const alias = `127.0.${randomInt(10)}.${randomInt(2, 10)}`;
  const sockets = new Set();

  async function listen(host, port, targetPort, forward) {
    const server = createServer({ noDelay: true }, (client) => {
      const upstream = connect({ host: LOOPBACK, port: targetPort, noDelay: true });
      for (const [socket, peer] of [
        [client, upstream],
        [upstream, client],
      ]) {
        sockets.add(socket);
        socket.on('error', () => {}).on('close', () => peer.destroySoon());
      }
      forward(client, upstream);
    });
    await once(server.listen(port, host), 'listening');
    onTestFinished(() => {
      server.close();
      for (const socket of sockets) socket.destroy();
    });
    return server.address().port;
  }

  const nameNodePort = await listen(LOOPBACK, 0, Number(new URL(url).port), (client, upstream) => {
    upstream.on(
      'data',
      createResponseRewriter(alias, (frame) => client.write(frame)),
    );
    client.on('data', (chunk) => {
      const text = chunk.toString('latin1');
      for (const [, method] of text.matchAll(/([a-z]\w+)\W+org\.apache\.hadoop\.hdfs/g)) proxy.methods.push(method);
      upstream.write(replaceAddress(chunk, alias, LOOPBACK));
    });
  });
  proxy.authority = `localhost:${nameNodePort}`;

  const dataNode = await findDataNodePorts(webUrl);
  for (const name of ports) {
    await listen(alias, dataNode[name], dataNode[name], (client, upstream) => {
      proxy.connectionCount++;
      client.on('data', (chunk) => {
        proxy.bytesSent += chunk.length;
        proxy.onData(chunk, 'sent', client);
        if (!client.destroyed) upstream.write(chunk);
      });
      upstream.on('data', (chunk) => {
        proxy.onData(chunk, 'received', client);
        client.write(chunk);
      });
    });
  }
  return proxy;
}
