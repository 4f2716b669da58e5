// Converts an applied policy back to snapferry.yaml, for its backups' metadata.
import { formatClusterUrl } from '../../hbase/rpc/address.ts';
import type { PolicyDefinition } from '../../repository/backup-metadata.ts';
import { formatRootUrl, type Root } from '../../store/root.ts';
import type { RateLimit } from '../../transfer/run-controls.ts';
import type { ScheduleSettings } from '../schedule/types.ts';
import type { PolicyDestination, PolicyJob } from './types.ts';

/** Omits a webhook's URL, which may be a secret. Roots and clusters hold no credentials. */
export function buildPolicyDefinition(job: PolicyJob, schedule: ScheduleSettings | undefined): PolicyDefinition {
  const { cluster, tables, pattern, compare, destinations } = job;
  const { name, webhook } = job.scheduled;
  const { when, pace, patienceSeconds, taskQueue } = schedule ?? {};
  const roots: Record<string, object> = {};
  const addRoot = (rootName: string, { s3, hadoop, ...location }: Root): string => {
    roots[rootName] = { url: formatRootUrl(location), s3, hadoop };
    return rootName;
  };
  const toDestinationEntry = (
    { root, keep, lock, storageClass, isMirror }: PolicyDestination,
    index: number,
  ): object => ({
    root: addRoot(`destination-${index + 1}`, root),
    keep: keep && { ...keep, timeZone: undefined },
    lock: lock && { mode: lock.mode.toLowerCase(), for: `${lock.seconds}s` },
    storageClass,
    mirror: isMirror,
  });
  const source = {
    url: formatClusterUrl(cluster),
    root: cluster.root && addRoot('cluster-root', cluster.root),
    settings: cluster.settings,
  };
  const policy = {
    cluster: 'source',
    tables: omitIfEmpty(tables),
    pattern,
    compare,
    continuous: job.continuous && true,
    maxRetained: job.continuous?.maxRetainedBytes && `${job.continuous.maxRetainedBytes}B`,
    cron: omitIfEmpty(when?.cron),
    every: omitIfEmpty(when?.everySeconds.map((seconds) => `${seconds}s`)),
    timeZone: when?.timeZone,
    maxRate: pace?.cap && formatExactRateLimit(pace.cap),
    mappers: pace?.mappers,
    waitForStore: patienceSeconds && `${patienceSeconds}s`,
    taskQueue,
    webhook: webhook && 'env' in webhook ? webhook : undefined,
    destinations: destinations.map(toDestinationEntry),
  };
  return { name, config: { clusters: { source }, roots, policies: { [name]: policy } } };
}

function omitIfEmpty<Item>(items: Item[] | undefined): Item[] | undefined {
  return items?.length ? items : undefined;
}

function formatExactRateLimit(rateLimit: RateLimit | undefined): string {
  if (typeof rateLimit !== 'object') return rateLimit === undefined ? 'off' : `${rateLimit}B`;
  const periods = rateLimit.periods.map(
    ({ minute, rate }) =>
      `${new Temporal.PlainTime(Math.floor(minute / 60), minute % 60).toString().slice(0, 5)}=${formatExactRateLimit(rate)}`,
  );
  return `${periods.join(',')}@${rateLimit.timeZone}`;
}
