import type { Command } from 'commander';
import type { InspectedFile } from '../../client/index.ts';
import { splitSource } from '../../client/roots.ts';
import { SnapferryError } from '../../common/errors.ts';
import { addFileError, createFileErrors, describeFileErrors } from '../../common/transfer-stats.ts';
import { addRootFlags, type RootFlags, resolveRoot } from '../flags/root.ts';
import { formatSnapshotInfo, type InfoSections } from '../output/info.ts';
import { print, printJson } from '../output/print.ts';
import { printTableSnapshots } from './list.ts';

interface InfoFlags extends RootFlags, InfoSections {
  snapshot?: string;
  remoteDir?: string;
  listSnapshots?: boolean;
}

export function addInfo(program: Command): void {
  const command = program
    .command('info')
    .argument('[source]', 'ROOT#NAME, instead of -remote-dir and -snapshot')
    .description("describe a snapshot; accepts SnapshotInfo's flags")
    .option('--snapshot <name>', "the snapshot's name")
    .option('--remote-dir <root>', "the snapshot's root (default: hbase.rootdir)")
    .option('--list-snapshots', 'list the snapshots instead')
    .option('--files', 'list each file; implies -stats')
    .option('--stats', 'count files and bytes')
    .option('--schema', 'show the table descriptor')
    .option('--size-in-bytes', 'print exact sizes')
    .addHelpText('after', '\nExample:\n  snapferry info -snapshot nightly -remote-dir s3://backup/hbase -stats');
  addRootFlags(command).action(async (source: string | undefined, flags: InfoFlags) => {
    if (flags.listSnapshots)
      return printTableSnapshots(await resolveRoot(source ?? flags.remoteDir, flags), flags.json);
    const { url, name } =
      source && !flags.snapshot ? splitSource(source) : { url: source ?? flags.remoteDir, name: flags.snapshot };
    if (name === undefined)
      throw new SnapferryError(
        'usage',
        'No snapshot is specified.',
        'Specify ROOT#NAME, -snapshot NAME or -list-snapshots.',
      );

    const files: InspectedFile[] = [];
    const fileErrors = createFileErrors();
    const { snapshotInfo } = await import('../../client/root-snapshots.ts');
    const info = await snapshotInfo(await resolveRoot(url, flags), name, (file) => {
      if (flags.files) files.push(file);
      if (file.state === 'missing' || file.state === 'wrong-size')
        addFileError(fileErrors, { path: file.path, reason: file.state });
    });
    if (flags.json) printJson({ ...info, files: flags.files && files, problems: fileErrors.first });
    else print(formatSnapshotInfo(info, files, flags));
    if (fileErrors.count > 0) {
      throw new SnapferryError(
        'damaged',
        `BAD SNAPSHOT ${name}:\n${describeFileErrors(fileErrors)}`,
        'Export it again from its source to repair it.',
      );
    }
  });
}
