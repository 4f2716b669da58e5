// Converts the policies and drills of snapferry.yaml to schedule definitions.

import type { ClusterAddress } from '../hbase/rpc/address.ts';
import { ARCHIVE_CLASSES } from '../operations/backup/types.ts';
import type { DrillJob } from '../operations/drill/types.ts';
import type { DirectoryPolicyJob, PolicyDestination, PolicyJob } from '../operations/policy/types.ts';
import { QUARTERLY } from '../operations/schedule/cron.ts';
import type { ScheduleDefinition, ScheduleRef, Webhook } from '../operations/schedule/types.ts';
import { DEFAULT_MAX_RETAINED_BYTES } from '../operations/wal-archive/types.ts';
import { hasCapability } from '../store/registry.ts';
import { formatRootUrl, type Root } from '../store/root.ts';
import type { NamedLocations } from './named-locations.ts';
import { parseRateLimit } from './rate-limit.ts';
import type { ConfigFile, DrillEntry, PolicyEntry, WebhookEntry } from './schema.ts';
import { NO_SECRETS_MESSAGE, type YamlFile, type YamlPath } from './yaml-file.ts';

interface ConfigContext {
  file: string;
  yaml: YamlFile;
  content: ConfigFile;
  locations: NamedLocations;
}

/** If `context.yaml` has errors afterwards, the result is incomplete. */
export function buildDefinitions(context: ConfigContext): ScheduleDefinition[] {
  const { content, yaml } = context;
  const policies = Object.entries(content.policies ?? {}).map(([name, entry]) => {
    const path = ['policies', name];
    const job = entry.directory
      ? buildDirectoryJob(context, path, entry, entry.directory)
      : buildPolicyJob(context, path, entry);
    return buildDefinition(context, path, { kind: 'policy', name }, entry, job);
  });
  const drills = Object.entries(content.drills ?? {}).map(([name, entry]) => {
    const path = ['drills', name];
    if (Object.hasOwn(content.policies ?? {}, name)) yaml.addError(path, 'A policy has the same name.');
    const cron = entry.cron ?? (entry.every ? [] : [QUARTERLY]);
    return buildDefinition(
      context,
      path,
      { kind: 'drill', name },
      { ...entry, cron },
      buildDrillJob(context, path, entry),
    );
  });
  return [...policies, ...drills];
}

function buildDefinition(
  { file, yaml, content }: ConfigContext,
  path: YamlPath,
  scheduled: ScheduleRef,
  entry: PolicyEntry | DrillEntry,
  job: object,
): ScheduleDefinition {
  const { cron = [], every = [], timeZone = content.timeZone ?? 'UTC', maxRate } = entry;
  if (cron.length + every.length === 0) yaml.addError(path, 'A schedule is required: set cron or every.');
  const webhook = entry.webhook
    ? parseWebhook(yaml, [...path, 'webhook'], entry.webhook)
    : content.webhook && parseWebhook(yaml, ['webhook'], content.webhook);
  const rateLimit = maxRate && parseRateLimit(/^[^@]*=[^@]*$/.test(maxRate) ? `${maxRate}@${timeZone}` : maxRate);
  return {
    file,
    when: { cron, everySeconds: every, timeZone },
    job: { ...job, scheduled: { ...scheduled, webhook: webhook || undefined } },
    pace: { cap: rateLimit || undefined, mappers: entry.mappers },
    patienceSeconds: entry.waitForStore,
    taskQueue: entry.taskQueue,
  };
}

function buildPolicyJob(context: ConfigContext, path: YamlPath, entry: PolicyEntry): Omit<PolicyJob, 'scheduled'> {
  const { yaml, locations, content } = context;
  const { tables = [], pattern, compare = 'sample', timeZone = content.timeZone ?? 'UTC' } = entry;
  if (tables.length === 0 && pattern === undefined)
    yaml.addError(path, "Set tables or pattern. For all tables, write tables: '*'");
  const seenUrls = new Set<string>();
  const destinations = (entry.destinations ?? []).map((destination, index): PolicyDestination => {
    const { keep = entry.keep, lock, storageClass, mirror } = typeof destination === 'string' ? {} : destination;
    const destinationPath = [...path, 'destinations', index];
    const root = resolveDestination(context, destinationPath, destination, seenUrls);
    if (mirror && index === 0)
      yaml.addError(
        [...destinationPath, 'mirror'],
        'A mirror copies the first destination, so it cannot be the first.',
      );
    if (root && lock && !hasCapability(root, 'objectLock'))
      yaml.addError([...destinationPath, 'lock'], 'Object Lock requires an S3 root.');
    if (storageClass && ((root && hasCapability(root, 'local')) || ARCHIVE_CLASSES.includes(storageClass)))
      yaml.addError(
        [...destinationPath, 'storageClass'],
        'Expected an S3 storage class or HDFS storage policy that allows immediate reads.',
      );
    return {
      root: root as Root,
      keep: keep && { ...keep, timeZone },
      lock: lock && { mode: lock.mode === 'governance' ? 'GOVERNANCE' : 'COMPLIANCE', seconds: lock.for },
      storageClass,
      isMirror: mirror || undefined,
    };
  });
  const keep = destinations.length === 0 && entry.keep ? { ...entry.keep, timeZone } : undefined;
  if (entry.continuous && destinations.length === 0)
    yaml.addError([...path, 'continuous'], 'This setting requires a destination.');
  if (entry.maxRetained && !entry.continuous)
    yaml.addError([...path, 'maxRetained'], 'This setting requires continuous: true.');
  const continuous = entry.continuous
    ? { maxRetainedBytes: entry.maxRetained ?? DEFAULT_MAX_RETAINED_BYTES }
    : undefined;
  if (!entry.cluster) yaml.addError([...path, 'cluster'], 'Required: set cluster or directory.');
  if (entry.delete !== undefined)
    yaml.addError([...path, 'delete'], 'This setting applies only to a policy with a directory.');
  const cluster = (entry.cluster && locations.resolveCluster([...path, 'cluster'], entry.cluster)) as ClusterAddress;
  return {
    cluster,
    tables: tables.toSorted(),
    pattern,
    compare,
    skipMetadata: entry.metadata === false || undefined,
    keep,
    continuous,
    destinations,
  };
}

function buildDirectoryJob(
  context: ConfigContext,
  path: YamlPath,
  entry: PolicyEntry,
  text: string,
): Omit<DirectoryPolicyJob, 'scheduled'> {
  const { yaml, locations, content } = context;
  const { keep, destinations: entries = [], timeZone = content.timeZone ?? 'UTC' } = entry;
  for (const key of ['cluster', 'tables', 'pattern', 'continuous', 'maxRetained', 'compare', 'metadata'] as const)
    if (entry[key] !== undefined)
      yaml.addError([...path, key], 'This setting applies only to tables, but the policy has a directory.');
  if (entry.delete && entries.length === 0) yaml.addError([...path, 'delete'], 'This setting requires a destination.');
  const directory = locations.resolveRoot([...path, 'directory'], text);
  if (directory && !hasCapability(directory, 'directorySnapshots'))
    yaml.addError([...path, 'directory'], 'Only HDFS directories and Ozone buckets can take snapshots.');
  const seenUrls = new Set<string>();
  const destinations = entries.map((destination, index) => {
    const { root: _, ...extraSettings } = typeof destination === 'string' ? { root: destination } : destination;
    const destinationPath = [...path, 'destinations', index];
    for (const key of Object.keys(extraSettings))
      yaml.addError([...destinationPath, key], 'This setting does not apply to a replica.');
    return resolveDestination(context, destinationPath, destination, seenUrls) as Root;
  });
  return {
    directory: directory as Root,
    keep: keep && { ...keep, timeZone },
    destinations,
    delete: entry.delete ?? false,
  };
}

/** `seenUrls` has the URLs of the policy's earlier destinations, and is updated. */
function resolveDestination(
  { yaml, locations }: ConfigContext,
  path: YamlPath,
  destination: string | { root: string },
  seenUrls: Set<string>,
): Root | undefined {
  const root =
    typeof destination === 'string'
      ? locations.resolveRoot(path, destination)
      : locations.resolveRoot([...path, 'root'], destination.root);
  if (root && seenUrls.size === seenUrls.add(formatRootUrl(root)).size) yaml.addError(path, 'Duplicate destination.');
  return root;
}

function buildDrillJob({ yaml, locations }: ConfigContext, path: YamlPath, entry: DrillEntry): DrillJob {
  const resolveRootField = (key: 'root' | 'source' | 'reports'): Root | undefined =>
    entry[key] === undefined ? undefined : locations.resolveRoot([...path, key], entry[key]);
  if (entry.target && !entry.cluster)
    yaml.addError([...path, 'target'], 'This setting requires a cluster to restore on.');
  return {
    root: resolveRootField('root') as Root,
    tables: entry.tables,
    sourceCluster: entry.sourceCluster,
    pick: entry.pick ?? 'newest',
    source: resolveRootField('source'),
    reports: resolveRootField('reports'),
    cluster: entry.cluster === undefined ? undefined : locations.resolveCluster([...path, 'cluster'], entry.cluster),
    targetSeconds: entry.target,
    maxAgeSeconds: entry.maxAge,
  };
}

/** Most webhook services put a token in the URL, as a long path segment or a query parameter. */
function parseWebhook(yaml: YamlFile, path: YamlPath, entry: WebhookEntry): Webhook {
  if (typeof entry !== 'string') return entry;
  const url = URL.parse(entry);
  if (!url || !/^https?:$/.test(url.protocol)) yaml.addError(path, 'Expected an http or https URL, or { env: NAME }.');
  else if (url.username || url.password || url.search || /[\w-]{20,}/.test(url.pathname))
    yaml.addError(path, `This URL appears to contain a secret. ${NO_SECRETS_MESSAGE}`);
  return { url: entry };
}
