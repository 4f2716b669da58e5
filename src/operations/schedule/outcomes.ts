import { formatRootUrl, type Root } from '../../store/root.ts';
import type { OutcomeUpdate, ScheduleOutcomes, TableAttempt, TableOutcomes } from './types.ts';

/** Keeps a fleet's schedule, which stores the outcomes, well below Temporal's limit of 2 MB. */
export const MAX_TABLE_OUTCOMES = 2000;

/** Idempotent, so that a retried activity counts a failure once. */
export function mergeOutcomes(known: ScheduleOutcomes, { outcomes, attempts }: OutcomeUpdate): ScheduleOutcomes {
  const { tables: previous = [] } = known;
  if (!attempts || previous.some(({ lastAttemptAt }) => lastAttemptAt >= attempts.at)) return { ...known, ...outcomes };
  const previousByKey = new Map(previous.map((each) => [getKey(each), each]));
  // A run that failed before it found its tables has failed for all that are known.
  const current: TableAttempt[] =
    attempts.tables ?? previous.map(({ cluster, table, destination }) => ({ cluster, table, destination }));
  const tables = current.map(({ cluster, table, destination, success }): TableOutcomes => {
    const labels = { cluster: toUrl(cluster), table, destination: toUrl(destination) };
    const { failures = 0, consecutiveFailures = 0, lastSuccess } = previousByKey.get(getKey(labels)) ?? {};
    return {
      ...labels,
      lastAttemptAt: attempts.at,
      failures: success ? failures : failures + 1,
      consecutiveFailures: success ? 0 : consecutiveFailures + 1,
      lastSuccess: success ?? lastSuccess,
    };
  });
  // Past the limit, the tables that fail are the ones to keep.
  tables.sort((a, b) => b.consecutiveFailures - a.consecutiveFailures);
  return { ...known, ...outcomes, tables: tables.slice(0, MAX_TABLE_OUTCOMES) };
}

function getKey({ cluster, table, destination }: Pick<TableOutcomes, 'cluster' | 'table' | 'destination'>): string {
  return JSON.stringify([cluster, table, destination]);
}

function toUrl(location: Root | string): string {
  return typeof location === 'string' ? location : formatRootUrl(location);
}
