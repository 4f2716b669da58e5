import { type Command, Option } from 'commander';
import { parseHexKey } from '../../rows/scan/keys.ts';
import { resolveSideRoot } from '../flags/root.ts';
import {
  addBatchFlags,
  type BatchFlags,
  buildRowRunOptions,
  resolveSource,
  SOURCE_HELP,
  startRowRun,
} from '../flags/rows.ts';
import { parseCount } from '../flags/values.ts';

interface HashFlags extends BatchFlags {
  numhashfiles?: number;
  scanbatch?: number;
  startrow?: Buffer;
  stoprow?: Buffer;
}

export function addHash(program: Command): void {
  const createHexKeyFlag = (flag: string, alias: string, conflictingKey: string): Option =>
    new Option(`--${flag} <hex>`, `same as --${alias}, in hex as HashTable accepts it`)
      .argParser((text) => Buffer.from(parseHexKey(text), 'hex'))
      .conflicts(conflictingKey);
  const command = program
    .command('hash')
    .argument('<source>', SOURCE_HELP)
    .argument('<outdir>', 'a new output directory, in any store')
    .description("write row hashes in HashTable's format, for compare, sync or SyncTable")
    .option('--numhashfiles <count>', 'number of hash files (default: one per 100 regions)', parseCount)
    .option('--scanbatch <cells>', 'the scan batch size, written to the manifest for SyncTable', parseCount)
    .addOption(createHexKeyFlag('startrow', 'start-row', 'startRow'))
    .addOption(createHexKeyFlag('stoprow', 'stop-row', 'stopRow'))
    .addHelpText('after', "\nExample:\n  snapferry hash 's3://backup/hbase#nightly' hdfs://prod/hashes/nightly");
  addBatchFlags(command, { from: 'source', to: 'output' }).action(
    (text: string, outputDirectory: string, flags: HashFlags) => {
      const [source, output] = [resolveSource(text, flags), resolveSideRoot(outputDirectory, flags, 'to')];
      const options = {
        ...buildRowRunOptions(flags),
        startRow: flags.startrow ?? flags.startRow,
        stopRow: flags.stoprow ?? flags.stopRow,
        batchSize: flags.batchsize,
        ignoreTimestamps: flags.ignoreTimestamps,
        numHashFiles: flags.numhashfiles,
        scanBatch: flags.scanbatch,
      };
      return startRowRun(
        flags,
        ({ buildHashRequest }) => buildHashRequest(source, output, options),
        (ferry) => ferry.hash(source, output, options),
      );
    },
  );
}
