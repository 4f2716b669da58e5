// Checks what the runs of schedules will need, so that a wrong address does not first show at night.
import pMap from 'p-map';
import { SnapferryError } from '../../common/errors.ts';
import { type ClusterAddress, formatClusterUrl } from '../../hbase/rpc/address.ts';
import { Admin } from '../../hbase/rpc/admin.ts';
import { Cluster } from '../../hbase/rpc/cluster.ts';
import { findClusterRoot } from '../../hbase/rpc/cluster-root.ts';
import { formatRootUrl, type Root } from '../../store/root.ts';
import { diagnoseRoot } from '../doctor/root.ts';
import type { DrillJob } from '../drill/types.ts';
import type { PreflightProblem, ScheduleDefinition } from '../schedule/types.ts';
import { resolveWebhookUrl } from '../schedule/webhook.ts';
import { findPolicyTables } from './cluster.ts';
import type { DirectoryPolicyJob, PolicyJob } from './types.ts';

export const CHECK_TIMEOUT_MS = 20_000;
const CHECK_CONCURRENCY = 32;

interface Check {
  subject: string;
  /** Checks with equal keys run once. */
  key: unknown;
  /** Throws if it finds a problem. */
  run(signal: AbortSignal): Promise<unknown>;
}

/** Uses the credentials of this process. Writes and removes a probe file in each destination, unless `isDryRun`. */
export async function findPreflightProblems(
  jobs: ScheduleDefinition['job'][],
  { isDryRun = false, signal }: { isDryRun?: boolean; signal?: AbortSignal } = {},
): Promise<PreflightProblem[]> {
  const errors = new Map<string, Promise<Error | undefined>>();
  const checks = jobs.flatMap((job) => listChecks(job, isDryRun).map((check) => ({ name: job.scheduled.name, check })));
  const findProblem = async ({ name, check }: (typeof checks)[number]): Promise<PreflightProblem[]> => {
    const error = await errors.getOrInsertComputed(JSON.stringify(check.key), () => runCheck(check, signal));
    const hint = error instanceof SnapferryError ? error.hint : undefined;
    return error ? [{ name, subject: check.subject, message: error.message, hint }] : [];
  };
  return (await pMap(checks, findProblem, { concurrency: CHECK_CONCURRENCY, signal })).flat();
}

async function runCheck({ run }: Check, signal: AbortSignal | undefined): Promise<Error | undefined> {
  const timeout = AbortSignal.timeout(CHECK_TIMEOUT_MS);
  try {
    await run(AbortSignal.any([timeout, signal ?? []].flat()));
    return undefined;
  } catch (error) {
    return timeout.aborted ? new Error(`No answer within ${CHECK_TIMEOUT_MS / 1000} s.`) : (error as Error);
  }
}

function listChecks(scheduledJob: ScheduleDefinition['job'], isDryRun: boolean): Check[] {
  const { kind, webhook } = scheduledJob.scheduled;
  const checks: Check[] = webhook
    ? [{ subject: 'webhook', key: webhook, run: async () => resolveWebhookUrl(webhook) }]
    : [];
  const addDestination = (root: Root): number => checks.push(createRootCheck(root, 'destination', isDryRun));
  if (kind === 'drill') {
    const { root, reports, source, cluster } = scheduledJob as DrillJob;
    // As a destination, the root need not exist before the first backup.
    checks.push(createRootCheck(root, 'destination', isDryRun || reports !== undefined));
    if (reports) addDestination(reports);
    if (source) checks.push(createRootCheck(source, 'source', isDryRun));
    if (cluster) checks.push(createClusterCheck(cluster, 'root', findClusterRoot));
    return checks;
  }
  const job = scheduledJob as PolicyJob | DirectoryPolicyJob;
  if ('directory' in job) {
    checks.push(createRootCheck(job.directory, 'source', isDryRun));
    for (const root of job.destinations) addDestination(root);
    return checks;
  }
  checks.push(createClusterCheck(job.cluster, job, (cluster) => checkPolicyCluster(cluster, job)));
  for (const { root } of job.destinations) addDestination(root);
  return checks;
}

async function checkPolicyCluster(cluster: Cluster, job: PolicyJob): Promise<void> {
  const { missing } = await findPolicyTables(new Admin(cluster), job);
  if (job.destinations.length > 0) await findClusterRoot(cluster);
  if (missing.length > 0) throw new SnapferryError('not-found', missing.join(' '));
}

function createClusterCheck(
  address: ClusterAddress,
  key: unknown,
  check: (cluster: Cluster) => Promise<unknown>,
): Check {
  return {
    subject: formatClusterUrl(address),
    key: [address, key],
    run: async (signal) => check(new Cluster(address, signal)),
  };
}

function createRootCheck(root: Root, role: 'source' | 'destination', isDryRun: boolean): Check {
  return {
    subject: formatRootUrl(root),
    key: [root, role, isDryRun],
    async run(signal) {
      const failed = (await diagnoseRoot(root, role, { signal, isDryRun })).find(({ status }) => status === 'failed');
      if (failed) throw new SnapferryError('refused', `The ${failed.step} check failed: ${failed.detail}`, failed.fix);
    },
  };
}
