import { expect, test } from 'vitest';
import { openBareStore, openStore } from '../../../src/store/open.ts';
import { readBytes } from '../../../src/store/reading.ts';
import { parseRoot } from '../../../src/store/registry.ts';
import { createUnusedRoot } from '../../support/roots.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { startHttpServer } from '../../support/webhdfs.ts';

await requireServers('hdfs');

const bytes = Buffer.from('bytes');
const nameNode = new URL(getServer('hdfs').webUrl).host;

async function writeFile() {
  const root = createUnusedRoot('webhdfs');
  await (await openStore(root)).write('f', bytes);
  return root.path;
}

test('a failed DataNode is excluded, and used again when the NameNode has no other', async () => {
  const path = await writeFile();
  const deadDataNode = await startHttpServer((request) => request.socket.destroy());
  const requests = [];
  // The first redirect leads to a dead port on the host of the only DataNode.
  const authority = await startHttpServer(async (request, response) => {
    const url = new URL(request.url, `http://${nameNode}`);
    const reply = await fetch(url, { redirect: 'manual' });
    const location = URL.parse(reply.headers.get('location'));
    if (requests.length === 0) location.host = deadDataNode;
    requests.push([url.searchParams.get('excludedatanodes'), reply.status]);
    response.writeHead(reply.status, location ? { location: location.href } : {}).end(await reply.text());
  });
  expect(await readBytes(await openStore(parseRoot(`webhdfs://${authority}${path}`)), 'f')).toEqual(bytes);
  expect(requests).toEqual([
    [null, 307],
    ['localhost,127.0.0.1', 403],
    [null, 307],
  ]);
});

test('reads skip an Observer NameNode, whose namespace lags', async () => {
  const path = await writeFile();
  const observer = await startHttpServer(({ method }, response) => {
    const [status, exception, message] =
      method === 'GET'
        ? [404, 'FileNotFoundException', 'File does not exist']
        : [403, 'StandbyException', 'Operation category WRITE is not supported in state observer'];
    response.writeHead(status).end(JSON.stringify({ RemoteException: { exception, message } }));
  });
  const hadoop = {
    'dfs.nameservices': 'observed',
    'dfs.ha.namenodes.observed': 'a,b',
    'dfs.namenode.http-address.observed.a': observer,
    'dfs.namenode.http-address.observed.b': nameNode,
  };
  const store = await openBareStore(parseRoot(`webhdfs://observed${path}`, { hadoop }));
  expect(await store.stat('f')).toMatchObject({ size: bytes.length });
});
