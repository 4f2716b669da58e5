// A TCP proxy that adds 30 ms to every round trip, including connection setup. Arguments: HOST:PORT:TARGET_PORT[:ALIAS] ...
// ALIAS marks a NameNode, and replaces the DataNode's address in its responses.
import { connect, createServer } from 'node:net';
import { createResponseRewriter, LOOPBACK } from '../test/support/hdfs-addresses.ts';

const ONE_WAY_MS = 15;
/** Simulates a TCP window. */
const MAX_BYTES_IN_FLIGHT = 4 * 2 ** 20;
const routes = process.argv.slice(2).map((route) => route.split(':'));

function forward(from, to, alias) {
  let bytesInFlight = 0;
  function send(chunk) {
    bytesInFlight += chunk.length;
    if (bytesInFlight > MAX_BYTES_IN_FLIGHT) from.pause();
    const onWritten = () => {
      bytesInFlight -= chunk.length;
      if (bytesInFlight <= MAX_BYTES_IN_FLIGHT) from.resume();
    };
    setTimeout(() => to.write(chunk, onWritten), ONE_WAY_MS);
  }
  from.on('data', alias ? createResponseRewriter(alias, send) : send);
  from.on('end', () => setTimeout(() => to.end(), ONE_WAY_MS));
  from.on('error', () => setTimeout(() => to.destroy(), ONE_WAY_MS));
}

const options = { allowHalfOpen: true, noDelay: true };
for (const [host, port, target, alias] of routes) {
  createServer(options, (client) => {
    client.on('error', () => {});
    setTimeout(() => {
      if (client.destroyed) return;
      const server = connect({ ...options, port: Number(target), host: LOOPBACK });
      forward(client, server);
      forward(server, client, alias);
    }, 2 * ONE_WAY_MS);
  }).listen(Number(port), host, () => console.log(`Listening on ${port}`));
}
