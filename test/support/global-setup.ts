import './environment.ts';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startServerBroker } from './server-broker.ts';

export default async function setUpRun(project) {
  const broker = process.env.TEST_SERVERS ? undefined : await startServerBroker();
  const scratch = mkdtempSync(join(tmpdir(), 'snapferry-test-'));
  project.provide('brokerUrl', process.env.TEST_SERVERS ?? broker.url);
  project.provide('scratch', scratch);
  return async () => {
    await broker?.stop();
    rmSync(scratch, { recursive: true, force: true });
  };
}
