// One report on a drill and all its tables, for a reader who does not operate HBase.
import { hostname } from 'node:os';
import manifest from '../../../package.json' with { type: 'json' };
import type { RunIdentity } from '../../common/run-identity.ts';
import { createTableLabeler } from '../../repository/backup-groups.ts';
import { formatRootUrl } from '../../store/root.ts';
import type { DrillReport } from './report.ts';
import { type DrillJob, type DrillResult, SOURCE_CHECK } from './types.ts';

/** It is stored in roots: add only optional fields. */
export interface AuditReport extends Omit<DrillResult, 'kind' | 'auditPage'> {
  root: string;
  /** How the backups were selected. */
  scope: string;
  operator?: string;
  /** The worker that wrote the report, and its version of snapferry. */
  host: string;
  version: string;
  runId: string;
  startedAt: string;
  finishedAt: string;
  targetSeconds?: number;
  maxAgeSeconds?: number;
  /** `tables` is absent if the statement applies to all. */
  notChecked: { statement: string; tables?: string[] }[];
}

const LIMITS_OF_TABLES: [statement: string, appliesTo: (report: DrillReport) => boolean][] = [
  [
    'No restore was performed. The backup was not shown to load on a cluster, and no recovery time was measured.',
    ({ restoreSeconds }) => restoreSeconds === undefined,
  ],
  [
    'The test cluster already held some of the files, so a restore to an empty cluster takes longer than measured.',
    ({ filesOnCluster = 0 }) => filesOnCluster > 0,
  ],
  [
    'The recovery time was not assessed, since no objective (RTO) was set.',
    ({ restoreSeconds, targetSeconds }) => restoreSeconds !== undefined && targetSeconds === undefined,
  ],
  [
    'The age of the recovery point was not assessed, since no objective (RPO) was set.',
    ({ maxAgeSeconds }) => maxAgeSeconds === undefined,
  ],
  [
    'The recovery point is that of a newer backup than the one tested. That backup was checked only for missing files.',
    ({ creationTime, recoveryPointTime = creationTime }) => recoveryPointTime > creationTime,
  ],
  [
    'The comparison with the source data was not repeated. This report relies on the one made at backup time.',
    (report) => hasOutcome(report, 'cited'),
  ],
  [
    'The comparison at backup time covered a sample of the rows.',
    (report) => hasOutcome(report, 'cited') && !report.backupComparison?.whole,
  ],
  [
    'The rows were compared with the source data neither in this test nor at backup time.',
    (report) =>
      !report.backupComparison?.compared &&
      report.checks.some(({ name, outcome }) => name === SOURCE_CHECK && outcome === 'skipped'),
  ],
  [
    'Some files have no checksum from backup time, and were verified only against the checksums that they contain.',
    ({ filesWithoutReceipt = 0 }) => filesWithoutReceipt > 0,
  ],
  [
    'Testing stopped at the first failed check. Any later checks were not performed.',
    (report) => hasOutcome(report, 'failed'),
  ],
];

const GENERAL_LIMITS = [
  'Changes made after a backup was taken are not in that backup.',
  'Other tables, other backups of these tables, and copies in other locations were not tested.',
  'Access rights, quotas, and the applications that use the data were not tested.',
];

export function buildAuditReport(
  job: DrillJob,
  run: RunIdentity & { startedBy?: string },
  { kind: _, ...result }: DrillResult,
): AuditReport {
  const { drills } = result;
  const getLabel = createTableLabeler(drills);
  const limits = LIMITS_OF_TABLES.flatMap(([statement, appliesTo]) => {
    const tables = drills.filter(appliesTo).map(getLabel);
    return tables.length === 0 ? [] : { statement, tables: tables.length < drills.length ? tables : undefined };
  });
  return {
    ...result,
    root: formatRootUrl(job.root),
    scope: describeScope(job),
    operator: run.startedBy,
    host: hostname(),
    version: manifest.version,
    runId: run.id,
    startedAt: run.startedAt,
    finishedAt: new Date().toISOString(),
    targetSeconds: job.targetSeconds,
    maxAgeSeconds: job.maxAgeSeconds,
    notChecked: [...limits, ...GENERAL_LIMITS.map((statement) => ({ statement }))],
  };
}

function hasOutcome({ checks }: DrillReport, expected: string): boolean {
  return checks.some(({ outcome }) => outcome === expected);
}

function describeScope({ snapshot, tables, pick, sourceCluster }: DrillJob): string {
  if (snapshot !== undefined) return `The backup ${snapshot}, selected by the operator.`;
  const backup = pick === 'random' ? 'One good backup, selected at random,' : 'The newest good backup';
  const subject = tables ? `each of these tables: ${tables.join(', ')}` : 'every table in the backup location';
  return `${backup} of ${subject}${sourceCluster ? `, from cluster ${sourceCluster}` : ''}.`;
}
