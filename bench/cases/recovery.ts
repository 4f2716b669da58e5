// Putting deleted rows back into a clone of `cells`, and mirroring its backup.

import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { BenchEnvironment } from '../bench-environment.ts';
import { runSnapferry } from '../commands.ts';
import { getWorkerMemory } from '../report.ts';
import { createRoot } from '../roots.ts';
import { COLUMNS, getRowCount } from './rows.ts';

const TABLE = 'cells1';
const KEY_COUNT = 50;
const REGION_COUNT = 8;

/** As in test/lab/BenchData.java, spread over all regions and files. */
function createKeys(scale: number) {
  const step = Math.floor(getRowCount(scale) / REGION_COUNT / KEY_COUNT);
  return Array.from(
    { length: KEY_COUNT },
    (_, index) => `00${index % REGION_COUNT}-user${String(index * step + (index % 3)).padStart(12, '0')}`,
  );
}

async function measureRecovery(environment: BenchEnvironment) {
  const hbase = await environment.getHBase('rows');
  const [backupRoot, mirrorRoot] = [await createRoot(environment, 's3', 'a'), await createRoot(environment, 's3', 'b')];
  const [clone, keyFile] = [`clone_${Date.now()}`, join(environment.directory, 'keys.txt')];
  const keys = createKeys(environment.scale);
  const deleteRows = (time: number) => hbase.client(...keys.map((key) => `delete ${clone} ${key} ${time}`));
  writeFileSync(keyFile, keys.join('\n'));
  await hbase.client(`clone ${TABLE} ${clone}`);
  try {
    await runSnapferry(environment, ['backup', `${hbase.url}/${clone}`, '--to', backupRoot]);
    const undelete = async (...flags: string[]) => {
      await deleteRows(Date.now());
      const args = ['undelete', backupRoot, `${hbase.url}/${clone}`, '--apply', '--json', ...flags];
      const run = await runSnapferry(environment, args);
      assert.equal(run.json.cells, KEY_COUNT * COLUMNS);
      return run;
    };
    const rounds = [];
    for (const _ of [1, 2, 3]) rounds.push(await undelete('--rows', keyFile));
    const listed = rounds.toSorted((a, b) => a.wall - b.wall)[1];
    const whole = await undelete();
    const mirror = await runSnapferry(environment, ['mirror', backupRoot, mirrorRoot, '--json']);
    assert.equal(mirror.json.backups.length, 1);
    return {
      runs: { 'snapferry undelete --rows': listed, 'snapferry undelete': whole, 'snapferry mirror': mirror },
      targets: [
        { what: `seconds for ${KEY_COUNT} keys`, value: listed.wall, atMost: 3 },
        { what: 'seconds for the first round, on a cold region server', value: rounds[0].wall },
        ...getWorkerMemory(whole, 500),
      ],
    };
  } finally {
    await hbase.client(`drop ${clone}`);
  }
}

export const recoveryCases = [{ name: 'recovery', tables: [TABLE], usesHBase: true, run: measureRecovery }];
