import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { waitUntil } from '../../support/processes.ts';
import { S3_KEYS } from '../../support/s3-servers.ts';

/** History payloads are base64, in which a text has one of three encodings, depending on its offset. */
function getEncodings(secret) {
  const encoded = [0, 1, 2].map((offset) => Buffer.from(secret.slice(offset)).toString('base64').slice(0, -4));
  return [secret, ...encoded];
}

async function fetchHistories({ client, taskQueue }) {
  const texts = [];
  for await (const { workflowId, history } of client.workflow
    .list({ query: `TaskQueue="${taskQueue}"` })
    .intoHistories())
    texts.push([`the history of ${workflowId}`, JSON.stringify(history)]);
  return texts.length > 0 && texts;
}

async function readMetadataFiles({ backupRoot, mirror }) {
  const texts = [];
  for (const { path } of await backupRoot.list('.snapferry/')) texts.push([path, await backupRoot.read(path)]);
  for (const entry of readdirSync(join(mirror, '.snapferry'), { recursive: true, withFileTypes: true }))
    if (entry.isFile()) texts.push([`the mirror's ${entry.name}`, readFileSync(join(entry.parentPath, entry.name))]);
  expect(texts.map(([path]) => path)).toContainEqual(expect.stringMatching(/drills\/.*report\.html$/));
  return texts;
}

export async function expectNoSecrets(environment) {
  const texts = [
    ...environment.processes.map(({ pid, stdout, stderr }) => [`the output of process ${pid}`, stdout + stderr]),
    // Temporal may just have restarted.
    ...(await waitUntil('the histories', () => fetchHistories(environment))),
    ...(await readMetadataFiles(environment)),
  ];
  const secrets = Object.values(S3_KEYS).flatMap(getEncodings);
  const leaks = texts.filter(([, text]) => secrets.some((secret) => text.includes(secret)));
  expect(leaks.map(([location]) => location)).toEqual([]);
}
