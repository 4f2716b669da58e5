import { existsSync, mkdtempSync, readdirSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { startHBase } from '../support/lab.ts';
import { provisionTools } from '../support/provision.ts';

const [output, seed, randomCases = '2', cases = '.*'] = process.argv.slice(2);
if (!seed || (existsSync(output) && readdirSync(output).length > 0)) {
  console.error('usage: write-corpus EMPTY-OUTDIR SEED [RANDOM-CASES=2] [CASE-REGEX]');
  process.exit(2);
}

await provisionTools(['lab-classes']);
const directory = mkdtempSync(join(tmpdir(), 'snapferry-corpus-'));
console.log(`logs: ${directory}`);
const hbase = await startHBase(directory, {
  benchmark: true,
  settings: {
    'hbase.client.pause': 20,
    'hbase.client.retries.number': 40,
    'hbase.regionserver.msginterval': 200,
    'hbase.procedure.remote.dispatcher.delay.msec': 10,
    'hbase.catalogjanitor.interval': 86_400_000,
    'hbase.hstore.compactionThreshold': 50,
    'hbase.hstore.compaction.max': 100,
    'hbase.hstore.blockingStoreFiles': 200,
    'hbase.crypto.keyprovider': 'org.apache.hadoop.hbase.io.crypto.KeyStoreKeyProvider',
    'hbase.crypto.master.key.name': 'hbase',
    'hbase.crypto.keyprovider.parameters': `jceks://${directory}/master-key.jceks?password=test-only`,
  },
});
try {
  const args = ['-Duser.timezone=UTC', 'WriteCorpus', resolve(output), seed, randomCases, cases];
  const { code, stdout, stderr } = await hbase.run(args);
  writeFileSync(join(directory, 'writer.log'), stderr);
  process.stdout.write(stdout);
  process.exitCode = code ?? 1;
} finally {
  await hbase.stop();
}
