import { type Command, Option } from 'commander';
import {
  addRowRunFlags,
  buildRowRunOptions,
  type RowRunFlags,
  resolveSource,
  SOURCE_HELP,
  startRowRun,
} from '../flags/rows.ts';
import { parseCount } from '../flags/values.ts';

interface CountFlags extends RowRunFlags {
  range?: string;
  expectedCount?: number;
  countDeleteMarkers?: boolean;
}

export function addCount(program: Command): void {
  const command = program
    .command('count')
    .argument('<source>', SOURCE_HELP)
    .argument('[columns...]', 'count only rows with a cell in one of these columns: family or family:qualifier')
    .description('count rows and cells, like RowCounter')
    .option('--range <a,b;c,d>', 'count only these row ranges', (text, previous?: string) =>
      previous ? `${previous};${text}` : text,
    )
    .option('--expected-count <rows>', 'exit 3 if the row count differs', parseCount)
    .option('--count-delete-markers', 'also count delete markers by type, and deleted rows')
    .addOption(new Option('--expectedCount <rows>').argParser(parseCount).hideHelp())
    .addOption(new Option('--countDeleteMarkers').hideHelp())
    .addHelpText('after', "\nExample:\n  snapferry count 's3://backup/hbase#nightly' --expectedCount=1200000");
  addRowRunFlags(command).action((text: string, columns: string[], flags: CountFlags) => {
    const source = resolveSource(text, flags);
    const options = {
      ...buildRowRunOptions(flags),
      families: [...(flags.families ?? []), ...columns],
      ranges: flags.range,
      expectedCount: flags.expectedCount,
      countDeleteMarkers: flags.countDeleteMarkers,
    };
    return startRowRun(
      flags,
      ({ buildCountRequest }) => buildCountRequest(source, options),
      (ferry) => ferry.count(source, options),
    );
  });
}
