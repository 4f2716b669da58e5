import { type Command, Option } from 'commander';
import type { RowExportOptions } from '../../client/index.ts';
import type { CellWriteOptions } from '../../client/requests/row-options.ts';
import { addCellWriteFlags } from '../flags/cell-write.ts';
import { CLUSTER_FLAG, type ClusterFlags, resolveTable } from '../flags/cluster.ts';
import { addSideFlags, addStoreFlags, resolveSideRoot } from '../flags/root.ts';
import {
  applyProperties,
  mergeFlags,
  parseCodec,
  parseCompression,
  parseRenames,
  readExportProperties,
  readImportProperties,
} from '../flags/row-properties.ts';
import {
  addRowRunFlags,
  addSliceFlags,
  type BatchFlags,
  buildRowRunOptions,
  PREFIX_FLAG,
  resolveSource,
  SOURCE_HELP,
} from '../flags/rows.ts';
import { addRunFlags } from '../flags/run.ts';
import { parseCount, parseTime, parseVersions } from '../flags/values.ts';
import { startRun } from '../session.ts';

interface RowExportFlags
  extends BatchFlags,
    ClusterFlags,
    Pick<RowExportOptions, 'format' | 'codec' | 'batch' | 'rowRegex'> {
  prefix?: string;
  compress?: RowExportOptions['compression'];
}

interface RowImportFlags extends BatchFlags, ClusterFlags, CellWriteOptions {
  prefix?: string;
  rename?: Record<string, string>;
  filter?: string;
  bulkOutput?: string;
  load?: boolean;
}

export function addRows(program: Command): void {
  const rows = program
    .command('rows')
    .description("export rows to files and import them, like HBase's Export and Import");
  addRowExport(rows);
  addRowImport(rows);
}

function addRowExport(rows: Command): void {
  const command = rows
    .command('export')
    .argument('<source>', SOURCE_HELP)
    .argument('<outdir>', 'a new output directory, in any store')
    .argument('[versions]', 'same as --versions', parseVersions)
    .argument('[starttime]', 'same as --starttime', parseTime)
    .argument('[endtime]', 'same as --endtime', parseTime)
    .argument('[rows]', 'same as --prefix, or with a leading ^ as --row-regex')
    .description("write rows as Export's SequenceFiles, or as JSON Lines")
    .addOption(new Option('--format <format>', 'the file format (default: sequence)').choices(['sequence', 'jsonl']))
    .option('--compress <kind>', 'none, record or block (default: none, or with --codec block)', parseCompression)
    .option('--codec <name>', 'deflate (the default), gzip, snappy, lz4 or zstd', parseCodec)
    .option('--batch <cells>', 'maximum number of cells per record', parseCount)
    .option(...PREFIX_FLAG)
    .option('--row-regex <regex>', 'select only rows whose key contains a match')
    .option(...CLUSTER_FLAG)
    .addHelpText(
      'after',
      "\nExamples:\n  snapferry rows export 's3://backup/hbase#nightly' hdfs://prod/exports/orders --versions all --raw" +
        '\n  snapferry rows export hbase://master:16000/orders ./user42 --prefix user42 --format jsonl',
    );
  addSideFlags(addRowRunFlags(command), { from: 'snapshot', to: 'output' }).action(
    async (
      text: string,
      outputDirectory: string,
      versions?: number,
      starttime?: string,
      endtime?: string,
      match?: string,
    ) => {
      const rowFilter = match?.startsWith('^') ? { rowRegex: match.slice(1) } : { prefix: match };
      const flags = mergeFlags(applyProperties(command.opts<RowExportFlags>(), readExportProperties), {
        versions,
        starttime,
        endtime,
        ...rowFilter,
      });
      const { prefix, rowRegex, format, compress: compression, codec, batch } = flags;
      const source = /#|^(?!hbase(\+zk)?:).*\//i.test(text)
        ? resolveSource(text, flags)
        : resolveTable(text, flags, 'from');
      const output = resolveSideRoot(outputDirectory, flags, 'to');
      const options = { ...buildRowRunOptions(flags), prefix, rowRegex, format, compression, codec, batch };
      (await import('../../client/requests/row-scan.ts')).buildRowExportRequest(source, output, options);
      await startRun(flags, (ferry) => ferry.exportRows(source, output, options));
    },
  );
}

function addRowImport(rows: Command): void {
  const command = rows
    .command('import')
    .argument('<table>', 'NAMESPACE:TABLE, or hbase://MASTER:16000/TABLE')
    .argument('<indir>', "a directory of Export's files or of JSON Lines, or one such file")
    .description('import row files into a table, or convert them to HFiles for it')
    .option('--rename <old:new,...>', 'rename column families', parseRenames)
    .option('--bulk-output <dir>', 'write HFiles to this new directory instead of writing to the table')
    .option('--load', 'bulk load those HFiles afterwards')
    .option('--filter <name>', 'a cell filter registered with startWorker; it keeps, drops or changes each cell')
    .option(...PREFIX_FLAG)
    .option('--mappers <count>', 'maximum number of partitions in flight, across all workers', parseCount)
    .option(...CLUSTER_FLAG)
    .addHelpText(
      'after',
      '\nExamples:\n  snapferry rows import hbase://master:16000/orders ./user42' +
        '\n  snapferry rows import orders_v2 hdfs://prod/exports/orders --rename d:o --bulk-output hdfs://prod/tmp/hfiles --load',
    );
  addCellWriteFlags(command);
  addSideFlags(addRunFlags(addStoreFlags(addSliceFlags(command))), { from: 'input', to: 'HFiles' }).action(
    async (text: string, inputDirectory: string, parsedFlags: RowImportFlags) => {
      const flags = applyProperties(parsedFlags, readImportProperties);
      const { prefix, rename: renames, filter, load, carryLabels, safetySnapshot } = flags;
      const [table, input] = [resolveTable(text, flags, 'to'), resolveSideRoot(inputDirectory, flags, 'from')];
      const bulkOutput = flags.bulkOutput === undefined ? undefined : resolveSideRoot(flags.bulkOutput, flags, 'to');
      const { versions: _versions, raw: _raw, asOf: _asOf, ...slice } = buildRowRunOptions(flags);
      const options = { ...slice, prefix, renames, filter, bulkOutput, load, carryLabels, safetySnapshot };
      (await import('../../client/requests/row-import.ts')).buildRowImportRequest(table, input, options);
      await startRun(flags, (ferry) => ferry.importRows(table, input, options));
    },
  );
}
