import type { Command } from 'commander';
import type { RootOption, SnapshotListing } from '../../client/index.ts';
import { toRoot } from '../../client/roots.ts';
import { hasKind, SnapferryError } from '../../common/errors.ts';
import { isClusterUrl } from '../../hbase/rpc/address.ts';
import { hasCapability } from '../../store/registry.ts';
import { resolveCluster } from '../flags/cluster.ts';
import { isClusterName } from '../flags/names.ts';
import { addRootFlags, type RootFlags, resolveRoot } from '../flags/root.ts';
import { formatSnapshotList } from '../output/info.ts';
import { formatSnapshotTable } from '../output/list.ts';
import { print, printJson, printNotice } from '../output/print.ts';
import { printDirectorySnapshots } from './directory-snapshots.ts';

export function addList(program: Command): void {
  addRootFlags(program.command('list').argument('[root]', 'a path or URL, or a cluster (default: hbase.rootdir)'))
    .description('list the snapshots in a root, on a cluster, or of an HDFS directory or Ozone bucket')
    .option('--directory', "list the directory's own snapshots, even if it contains table snapshots")
    .addHelpText('after', '\nExample:\n  snapferry list s3://backup/hbase')
    .action(async (url: string | undefined, flags: RootFlags & { directory?: boolean }) => {
      if (url === undefined || !(isClusterUrl(url) || isClusterName(url)))
        return (flags.directory ? printDirectorySnapshots : printSnapshots)(await resolveRoot(url, flags), flags.json);
      const { listClusterSnapshots } = await import('../../client/cluster-snapshots.ts');
      const snapshots = await listClusterSnapshots(resolveCluster(flags, 'from', url));
      return flags.json ? printJson({ snapshots, damaged: [] }) : print(formatSnapshotTable(snapshots));
    });
}

/** In the format of HBase's SnapshotInfo. */
export async function printTableSnapshots(root: RootOption, json: boolean | undefined): Promise<void> {
  printListing(await listTableSnapshots(root), json, formatSnapshotList);
}

async function printSnapshots(root: RootOption, json: boolean | undefined): Promise<void> {
  const listing = await listTableSnapshots(root);
  if (listing.snapshots.length + listing.damaged.length === 0 && hasCapability(toRoot(root), 'directorySnapshots')) {
    try {
      return await printDirectorySnapshots(root, json);
    } catch (error) {
      if (!hasKind(error, 'refused', 'usage')) throw error;
      printNotice(`No table snapshots found, and ${error.message}\n${error.hint ?? ''}`.trim());
    }
  }
  const { assessSnapshots } = await import('../../client/root-snapshots.ts');
  const snapshots = await assessSnapshots(root, listing.snapshots).catch((error) => {
    // The names are still of use to someone who may read only the snapshots' directories.
    if (!hasKind(error, 'denied', 'refused', 'undecodable')) throw error;
    printNotice(`Warning: States and sizes are not shown. ${error.message}`);
    return listing.snapshots;
  });
  printListing({ ...listing, snapshots }, json, formatSnapshotTable);
}

async function listTableSnapshots(root: RootOption): Promise<SnapshotListing> {
  return (await import('../../client/root-snapshots.ts')).listSnapshots(root);
}

function printListing(listing: SnapshotListing, json: boolean | undefined, format: typeof formatSnapshotList): void {
  if (json) printJson(listing);
  else print(format(listing.snapshots));
  if (listing.damaged.length > 0)
    throw new SnapferryError('damaged', listing.damaged.map(({ reason }) => reason).join('\n'));
}
