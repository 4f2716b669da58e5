// Two clusters can have tables of the same name, so backups are grouped by source cluster and table.
import { SnapferryError } from '../common/errors.ts';
import { parseRoot } from '../store/registry.ts';
import { formatRootUrl } from '../store/root.ts';
import type { BackupRecord, SourceCluster } from './record.ts';

interface GroupedBackup {
  table: string;
  /** Absent for a snapshot without a record. */
  sourceCluster?: SourceCluster;
}

export function getClusterKey({ id, root }: SourceCluster): string {
  return id ?? root;
}

export function getGroupKey({ table, sourceCluster }: GroupedBackup): string {
  return sourceCluster ? `${table} ${getClusterKey(sourceCluster)}` : table;
}

/** Returns a function that computes a backup's table, with its cluster if `backups` have that table from several. */
export function createTableLabeler(backups: GroupedBackup[]): (backup: GroupedBackup) => string {
  const clusterByTable = indexUnambiguous(
    backups.flatMap(({ table, sourceCluster }) => (sourceCluster ? [[table, sourceCluster]] : [])),
  );
  return ({ table, sourceCluster }) =>
    sourceCluster && !clusterByTable.get(table) ? `${table} of ${describeCluster(sourceCluster)}` : table;
}

function describeCluster({ id, root }: SourceCluster): string {
  return id ? `${id} (${root})` : root;
}

/**
 * Returns a function that computes the cluster of each of a root's `records`. A record of 0.1.0 has only the URL that it was
 * exported from. It belongs to the cluster that later records show at that URL, if they show exactly one.
 */
export function createClusterResolver(records: BackupRecord[]): (record: BackupRecord) => SourceCluster {
  const identified = records.flatMap(({ sourceCluster }) => (sourceCluster?.id ? [sourceCluster] : []));
  const clusterByRoot = indexUnambiguous(identified.map((cluster) => [cluster.root, cluster]));
  const addId = (cluster: SourceCluster): SourceCluster =>
    cluster.id ? cluster : (clusterByRoot.get(cluster.root) ?? cluster);
  // For copies of another backup root, whose URL is no cluster's.
  const clusterBySource = indexUnambiguous(
    records.flatMap(({ source, table, sourceCluster }) =>
      sourceCluster ? [[`${table} ${source}`, addId(sourceCluster)]] : [],
    ),
  );
  return ({ source, table, sourceCluster }) =>
    addId(sourceCluster ?? clusterBySource.get(`${table} ${source}`) ?? { root: source });
}

/** `selector` is a cluster's id or its root. Fails unless it selects exactly one cluster among those of `backups`. */
export function filterByCluster<Backup extends GroupedBackup>(backups: Backup[], selector?: string): Backup[] {
  if (selector === undefined) return backups;
  const clusters = backups.flatMap(({ sourceCluster }) => sourceCluster ?? []);
  let matches = clusters.filter((cluster) => getClusterKey(cluster) === selector);
  if (matches.length === 0) matches = clusters.filter(({ root }) => root === selector);
  if (matches.length === 0) {
    const url = formatRootUrl(parseRoot(selector));
    matches = clusters.filter(({ root }) => root === url);
  }
  const [key, ...otherKeys] = new Set(matches.map(getClusterKey));
  if (key !== undefined && otherKeys.length === 0)
    return backups.filter(({ sourceCluster }) => sourceCluster && getClusterKey(sourceCluster) === key);
  throw new SnapferryError(
    'usage',
    `--source-cluster ${selector} matches ${key === undefined ? 'no backup' : `${otherKeys.length + 1} clusters`}.`,
    clusters.length > 0 ? describeChoices(clusters) : undefined,
  );
}

/** Fails if `backups` come from several clusters. `subject` names what has them. */
export function checkSingleCluster(backups: GroupedBackup[], subject: string): void {
  const clusters = backups.flatMap(({ sourceCluster }) => sourceCluster ?? []);
  const clusterCount = new Set(clusters.map(getClusterKey)).size;
  if (clusterCount > 1)
    throw new SnapferryError(
      'usage',
      `${subject} has backups from ${clusterCount} clusters.`,
      describeChoices(clusters),
    );
}

function describeChoices(clusters: SourceCluster[]): string {
  const choices = new Map(clusters.map((cluster) => [getClusterKey(cluster), `  ${describeCluster(cluster)}`]));
  return `Pass the id or the root of one of these as --source-cluster:\n${[...choices.values()].join('\n')}`;
}

/** A key with several clusters maps to undefined. */
function indexUnambiguous(entries: [key: string, cluster: SourceCluster][]): Map<string, SourceCluster | undefined> {
  const index = new Map<string, SourceCluster | undefined>();
  for (const [key, cluster] of entries) {
    const previous = index.has(key) ? index.get(key) : cluster;
    index.set(key, previous && getClusterKey(previous) === getClusterKey(cluster) ? cluster : undefined);
  }
  return index;
}
