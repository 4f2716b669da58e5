// The `snapshot` and `list` commands for HDFS directories and Ozone buckets.
import type { RootOption } from '../../client/index.ts';
import { splitSource } from '../../client/roots.ts';
import { SnapferryError } from '../../common/errors.ts';
import { isClusterUrl } from '../../hbase/rpc/address.ts';
import { isHdfsName } from '../flags/names.ts';
import { type RootFlags, resolveRoot } from '../flags/root.ts';
import { formatColumns, formatZonedTime, print, printJson } from '../output/print.ts';

const TABLE_FLAGS = { skipFlush: '--skip-flush', ttl: '--ttl', cluster: '--cluster', detach: '--detach' };

type Flags = RootFlags & Partial<Record<keyof typeof TABLE_FLAGS, unknown>>;

const loadClient = () => import('../../client/directory-snapshots.ts');

/** Table and snapshot names contain no slash. With `--cluster`, a bare word is never a named root. */
export function isDirectory(text: string, { cluster }: { cluster?: string }): boolean {
  if (cluster === undefined && isHdfsName(text.replace(/#.*/s, ''))) return true;
  return /^([a-z0-9]+:|\.{0,2})\//i.test(text) && !isClusterUrl(text);
}

export async function runCreateDirectorySnapshot(text: string, name: string | undefined, flags: Flags): Promise<void> {
  for (const [key, flag] of Object.entries(TABLE_FLAGS))
    if (key in flags) throw new SnapferryError('usage', `${flag} applies only to tables, but ${text} is a directory.`);
  const snapshot = await (await loadClient()).createDirectorySnapshot(await resolveRoot(text, flags), name);
  if (flags.json) printJson(snapshot);
  else print(`Took snapshot ${snapshot.name}: ${snapshot.url}`);
}

export async function runDeleteDirectorySnapshot(text: string, flags: Flags): Promise<void> {
  if (!text.includes('#')) throw new SnapferryError('usage', `The snapshot name is missing. Write ${text}#NAME`);
  const { url, name } = splitSource(text);
  await (await loadClient()).deleteDirectorySnapshot(await resolveRoot(url, flags), name);
  if (flags.json) printJson({ deleted: { name } });
  else print(`Deleted snapshot ${name} of ${url}.`);
}

export async function printDirectorySnapshots(directory: RootOption, json: boolean | undefined): Promise<void> {
  const snapshots = await (await loadClient()).listDirectorySnapshots(directory);
  const rows = snapshots.map(({ name, creationTime, url }) => [name, formatZonedTime(creationTime), url]);
  if (json) printJson({ snapshots, damaged: [] });
  else print(formatColumns([['SNAPSHOT', 'CREATED', 'PATH'], ...rows]));
}
