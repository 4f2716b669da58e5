import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createSecureServer } from 'node:http2';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { createTempDirectory } from './roots.ts';
import { getProgramPath } from './tools.ts';

const UNAUTHENTICATED = 16;

/** Adds TLS with a private CA, and an API key, to a real Temporal service. Its development server has neither. */
export async function startTlsGateway(address, apiKey) {
  const cwd = createTempDirectory();
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2';
  const leaf = '-addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE -CA ca.pem -CAkey ca.key';
  for (const rest of [
    '-subj /CN=ca -keyout ca.key -out ca.pem',
    `-subj /CN=localhost -keyout key.pem -out cert.pem ${leaf}`,
  ]) {
    execFileSync(getProgramPath('openssl'), `${request} ${rest}`.split(' '), { cwd, stdio: 'ignore' });
  }

  const service = connect(`http://${address}`);
  const server = createSecureServer({
    key: readFileSync(join(cwd, 'key.pem')),
    cert: readFileSync(join(cwd, 'cert.pem')),
  });
  server.on('stream', (incoming, headers) => {
    incoming.on('error', () => {});
    if (headers.authorization !== `Bearer ${apiKey}`) {
      return incoming.respond(
        { 'content-type': 'application/grpc', 'grpc-status': UNAUTHENTICATED, 'grpc-message': 'wrong key' },
        { endStream: true },
      );
    }
    const upstream = service.request({ ...headers, ':scheme': 'http' }).on('error', () => incoming.destroy());
    let trailers = {};
    upstream.on('trailers', (given) => {
      trailers = given;
    });
    upstream.on('response', (reply) => {
      if (incoming.destroyed) return;
      if (reply['grpc-status']) return incoming.respond(reply, { endStream: true });
      incoming.respond(reply, { waitForTrailers: true });
      upstream.pipe(incoming.on('wantTrailers', () => incoming.sendTrailers(trailers)));
    });
    incoming.on('close', () => upstream.close()).pipe(upstream);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    service.destroy();
  });
  return { address: `127.0.0.1:${server.address().port}`, ca: join(cwd, 'ca.pem') };
}
