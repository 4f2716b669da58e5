import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import { createTempDirectory } from './roots.ts';

export const NEW_YEAR = '0 0 1 1 *';

/** Returns a function that writes a new snapferry.yaml and returns its path. */
export function createConfigWriter() {
  const path = join(createTempDirectory(), 'snapferry.yaml');
  return (content) => {
    writeFileSync(path, stringify(content));
    return path;
  };
}

/** Collects alerts. It responds with each of `statuses`, and then with 200. */
export async function startWebhook(...statuses) {
  const received = [];
  const server = createServer(async (request, response) => {
    received.push({ ...(await json(request)), authorization: request.headers.authorization });
    response.writeHead(statuses.shift() ?? 200).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { received, url: `http://127.0.0.1:${server.address().port}/hook` };
}

export async function getLastSuccessAge(port, name) {
  const text = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
  return Number(
    new RegExp(`^snapferry_last_success_age_seconds\\{.*\\bname="${name}".*\\} (\\d+)$`, 'm').exec(text)?.[1],
  );
}
