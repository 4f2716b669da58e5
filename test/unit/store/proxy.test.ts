import { once } from 'node:events';
import { createServer } from 'node:http';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { getProxyEnv } from '../../../src/common/proxy.ts';
import { sendAlert } from '../../../src/operations/schedule/webhook.ts';
import { openBareStore } from '../../../src/store/open.ts';
import { parseRoot } from '../../../src/store/registry.ts';
import { findFreePort } from '../../support/processes.ts';

afterEach(() => vi.unstubAllEnvs());

/** Records and rejects each CONNECT. Nothing listens on `target`. */
async function startTunnelProxy() {
  const requests = [];
  const server = createServer().on('connect', ({ url, headers }, socket) => {
    requests.push({ url, authorization: headers['proxy-authorization'] });
    socket.end('HTTP/1.1 407 Proxy Authentication Required\r\n\r\n');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close());
  return { requests, port: server.address().port, target: `127.0.0.1:${await findFreePort()}` };
}

const listRoot = async (url, settings) => (await openBareStore(parseRoot(url, settings))).list('');
const CLIENTS = [
  ['S3', (target) => listRoot('s3://bucket/p', { s3: { endpoint: `https://${target}` } })],
  ['WebHDFS', (target) => listRoot(`swebhdfs://${target}/p`)],
  ['a webhook', (target) => sendAlert({ url: `https://${target}/hook` }, {}, new AbortController().signal)],
];

test.for(CLIENTS)('%s uses HTTPS_PROXY, and its error omits the password', async ([, call]) => {
  const { requests, port, target } = await startTunnelProxy();
  vi.stubEnv('HTTPS_PROXY', `user:hunter2@127.0.0.1:${port}`);
  const { message } = await call(target).catch((error) => error);
  expect(requests).toEqual([{ url: target, authorization: `Basic ${btoa('user:hunter2')}` }]);
  expect(message).toMatch(/proxy|tunnel/i);
  expect(message).not.toContain('hunter2');
});

test.for(CLIENTS)('%s bypasses the proxy for NO_PROXY', async ([, call]) => {
  const { requests, port, target } = await startTunnelProxy();
  vi.stubEnv('HTTPS_PROXY', `http://127.0.0.1:${port}`);
  vi.stubEnv('NO_PROXY', 'example.test, 127.0.0.0/8');
  await expect(call(target)).rejects.toThrow(/ECONNREFUSED/);
  expect(requests).toEqual([]);
});

test('S3 uses fs.s3a.proxy.host and port', async () => {
  const { requests, port, target } = await startTunnelProxy();
  const hadoop = { 'fs.s3a.proxy.host': '127.0.0.1', 'fs.s3a.bucket.bucket.proxy.port': String(port) };
  const listing = listRoot('s3://bucket/p', { s3: { endpoint: `https://${target}` }, hadoop });
  await expect(listing).rejects.toMatchObject({ kind: 'denied' });
  expect(requests).toMatchObject([{ url: target }]);
});

test('proxy variables are read as curl reads them', () => {
  const { no_proxy } = getProxyEnv({ no_proxy: 'corp.test,*,10.1.2.3/16 10.0.0.1,h:80' });
  expect(no_proxy).toBe('.corp.test,*,10.1.0.0-10.1.255.255,10.0.0.1,h:80');
  expect(() => getProxyEnv({ HTTPS_PROXY: 'socks5://proxy.test' })).toThrow(/HTTPS_PROXY is not/);
});
