import { formatClusterUrl } from '../../hbase/rpc/address.ts';
import type { DoctorStep } from '../../operations/doctor/diagnostic-runner.ts';
import { diagnoseCluster, diagnoseRetention } from '../../operations/doctor/peers.ts';
import { diagnoseRoot } from '../../operations/doctor/root.ts';
import { formatRootUrl } from '../../store/root.ts';
import { type ClusterOption, toCluster } from '../clusters.ts';
import { type RootOption, toRoot } from '../roots.ts';
import type { ServiceOptions } from '../service.ts';
import { diagnoseTemporal } from './temporal.ts';

export interface DoctorOptions extends ServiceOptions {
  /** Roots to check for read access only. */
  sources?: RootOption[];
  /** Roots to check for read and write access. */
  destinations?: RootOption[];
  /** Clusters to check for a connection, and for peers that retain WALs. */
  clusters?: ClusterOption[];
  /** Defaults to true. */
  temporal?: boolean;
  taskQueue?: string;
  /** Aborts the checks of roots. Their probe files are still removed. */
  signal?: AbortSignal;
}

export interface Diagnosis {
  /** No step failed. */
  ok: boolean;
  checks: { subject: string; role: 'source' | 'destination' | 'cluster' | 'temporal'; steps: DoctorStep[] }[];
}

/** Diagnoses each connection from this process, with its credentials. A failed step is a result, not an error. */
export async function doctor(options: DoctorOptions = {}): Promise<Diagnosis> {
  const { sources = [], destinations = [], temporal = true, signal } = options;
  const roots = [
    ...sources.map((option) => ({ root: toRoot(option), role: 'source' as const })),
    ...destinations.map((option) => ({ root: toRoot(option), role: 'destination' as const })),
  ];
  const pendingChecks: Promise<Diagnosis['checks'][number]>[] = roots.map(async ({ root, role }) => {
    const steps = await diagnoseRoot(root, role, { signal });
    const isUsable = role === 'destination' && steps.every(({ status }) => status !== 'failed');
    return {
      subject: formatRootUrl(root),
      role,
      steps: [...steps, ...(isUsable ? await diagnoseRetention(root, signal) : [])],
    };
  });
  for (const cluster of (options.clusters ?? []).map(toCluster))
    pendingChecks.push(
      diagnoseCluster(cluster, signal).then((steps) => ({
        subject: formatClusterUrl(cluster),
        role: 'cluster',
        steps,
      })),
    );
  if (temporal)
    pendingChecks.push(diagnoseTemporal(options).then((steps) => ({ subject: 'Temporal', role: 'temporal', steps })));
  const checks = await Promise.all(pendingChecks);
  return { ok: checks.every(({ steps }) => steps.every(({ status }) => status !== 'failed')), checks };
}
