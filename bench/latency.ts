// The benchmark's servers behind a proxy with a round-trip time of 30 ms.

import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { findDataNodePorts, LOOPBACK } from '../test/support/hdfs-addresses.ts';
import { findFreePort, startServer } from '../test/support/processes.ts';

const DATANODE_ALIAS = '127.0.0.2';

async function startProxy(directory: string, name: string, routes: (string | number)[][]) {
  const log = join(directory, `far-${name}.log`);
  rmSync(log, { force: true });
  const ready = () => routes.every(([, port]) => readFileSync(log, 'utf8').includes(`Listening on ${port}`));
  const script = join(import.meta.dirname, 'latency-proxy.js');
  return startServer(process.execPath, [script, ...routes.map((route) => route.join(':'))], { log, ready });
}

export async function startS3Proxy(directory: string, { endpoint }) {
  const port = await findFreePort();
  const { stop } = await startProxy(directory, 's3', [[LOOPBACK, port, new URL(endpoint).port]]);
  return { endpoint: `http://${LOOPBACK}:${port}`, stop };
}

export async function startHdfsProxy(directory: string, { url, webUrl }) {
  const [port, { xferPort }] = [await findFreePort(), await findDataNodePorts(webUrl)];
  const { stop } = await startProxy(directory, 'hdfs', [
    [LOOPBACK, port, new URL(url).port, DATANODE_ALIAS],
    [DATANODE_ALIAS, xferPort, xferPort],
  ]);
  return { url: `hdfs://localhost:${port}`, stop };
}
