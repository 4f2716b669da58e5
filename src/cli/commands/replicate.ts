import type { Command } from 'commander';
import { addEncryptionFlags, type EncryptionFlags, resolveDestination } from '../flags/copy.ts';
import { HadoopProperties } from '../flags/hadoop-properties.ts';
import { addStoreFlags, type RootFlags } from '../flags/root.ts';
import { addRunFlags, buildRunOptions, type RunFlags } from '../flags/run.ts';
import { parseCount } from '../flags/values.ts';
import { startRun } from '../session.ts';

interface ReplicateFlags extends RunFlags, RootFlags, EncryptionFlags {
  delete?: boolean;
  overwrite?: boolean;
  checksum?: boolean;
}

export function addReplicate(program: Command): void {
  const command = program
    .command('replicate')
    .argument('<source>', 'an HDFS directory or an Ozone bucket, or a directory within one')
    .argument('<destination>', 'a directory in any store')
    .summary('incrementally replicate an HDFS directory or an Ozone bucket')
    .description(
      'Takes a snapshot of the source and updates the destination to match it. The first run copies everything; later runs copy only changes. After a crash or Ctrl-C, the same command resumes the run.',
    )
    .option('--delete', 'delete replica files that no longer exist in the source')
    .option('--overwrite', 'also replace (and with --delete, remove) files that no replication wrote')
    .option('--checksum', 'compare every file by content, ignoring what earlier runs recorded')
    .option('--mappers <count>', 'maximum number of files in flight, across all workers', parseCount)
    .addHelpText('after', '\nExample:\n  snapferry replicate hdfs://prod/data/events s3://backup/events --delete');
  addRunFlags(addStoreFlags(addEncryptionFlags(command))).action(
    async (from: string, to: string, flags: ReplicateFlags) => {
      const properties = new HadoopProperties(flags.D);
      const [source, destination] = [
        properties.resolveRoot('from', from, {}),
        resolveDestination(to, flags, properties),
      ];
      const { overwrite, checksum } = flags;
      const options = { ...buildRunOptions(flags), delete: flags.delete, overwrite, checksum };
      (await import('../../client/requests/replicate.ts')).buildReplicateRequest(source, destination, options);
      await startRun(flags, (ferry) => ferry.replicate(source, destination, options));
    },
  );
}
