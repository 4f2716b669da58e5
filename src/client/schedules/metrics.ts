import { setTimeout as sleep } from 'node:timers/promises';
import { Runtime } from '@temporalio/worker';
import { collectSamples, type MeasuredSchedule, type Sample } from '../../operations/schedule/metrics.ts';

const GAUGE_INTERVAL_MS = 1000;
const REFRESH_INTERVAL_MS = 10_000;

/** Keeps the gauges of each schedule and its tables up to date until `signal`. */
export async function publishScheduleMetrics(
  schedules: { list(): Promise<MeasuredSchedule[]> },
  signal: AbortSignal,
): Promise<void> {
  const description = 'Seconds since a policy or drill last passed, or was applied if it never has';
  const gauge = Runtime.instance().metricMeter.createGauge(
    'snapferry_last_success_age_seconds',
    'int',
    undefined,
    description,
  );
  let known: MeasuredSchedule[] = [];
  let samples: Sample[] = [];
  let readAt = -Infinity;
  const read = async (): Promise<void> => {
    readAt = Infinity;
    // While Temporal is unreachable, the ages keep increasing.
    const fresh = await schedules.list().catch(() => known);
    // A series cannot be removed, so that of a deleted schedule stays at 0.
    for (const { kind, name } of known.filter(
      (old) => !fresh.some(({ kind, name }) => name === old.name && kind === old.kind),
    ))
      gauge.set(0, { kind, name });
    samples = replaceSamples(samples, fresh.flatMap(collectSamples));
    [known, readAt] = [fresh, performance.now()];
  };
  do {
    if (performance.now() - readAt > REFRESH_INTERVAL_MS) void read();
    for (const { kind, name, createdAt, lastSuccess = createdAt } of known)
      gauge.set(Math.max(0, Math.floor((Date.now() - Date.parse(lastSuccess)) / 1000)), { kind, name });
  } while (await sleep(GAUGE_INTERVAL_MS, true, { signal }).catch(() => false));
}

/** The SDK cannot remove a series, so one that has ended becomes NaN, which matches no comparison in PromQL. */
function replaceSamples(previous: Sample[], current: Sample[]): Sample[] {
  const getKey = ({ metric, labels }: Sample): string => JSON.stringify([metric, labels]);
  const currentKeys = new Set(current.map(getKey));
  const ended = previous.filter((each) => !currentKeys.has(getKey(each))).map((each) => ({ ...each, value: NaN }));
  for (const [metric, series] of Map.groupBy([...ended, ...current], (each) => each.metric)) {
    const gauge = Runtime.instance().metricMeter.createGauge(metric, 'float', undefined, series[0]?.help);
    for (const { value, labels } of series) gauge.set(value, labels);
  }
  return current;
}
