// Retention rules. No I/O and no clock, so a workflow may call it.
import { isInFuture } from '../../common/clock-skew.ts';
import { toZonedTime } from '../../common/time-zones.ts';

export const PERIODS = ['hourly', 'daily', 'weekly', 'monthly', 'yearly'] as const;
export type Period = (typeof PERIODS)[number];

/** How many good snapshots of each group to keep. A period keeps the newest of each of the last N that have one. */
export interface KeepRules extends Partial<Record<'last' | Period, number>> {
  /** An upper limit on what the other rules keep; the oldest are removed first. Without other rules it equals `last`. */
  atMost?: number;
  /** Where days and weeks begin. Weeks begin on Monday. Defaults to UTC. */
  timeZone?: string;
}

export interface RetentionItem {
  name: string;
  /** Each group is counted separately: a table, or a directory. */
  group: string;
  /** Milliseconds since the epoch. */
  time: number;
  good: boolean;
  /** The policy that created it. Absent for a manual backup. */
  policy?: string;
  held?: boolean;
}

export interface Retained<Item> {
  /** Both newest first. */
  keep: { item: Item; reasons: string[] }[];
  remove: Item[];
}

export const FUTURE_DATED_REASON = 'dated in the future';

/**
 * Applies `rules` to the items that `policy` made, and keeps all others. With no rule it keeps everything.
 * An item that is dated after `now` is kept, and counts towards no rule.
 */
export function retain<Item extends RetentionItem>(
  items: Item[],
  rules: KeepRules,
  policy?: string,
  now = Infinity,
): Retained<Item> {
  const all = items
    .toSorted((a, b) => b.time - a.time || (a.name < b.name ? 1 : -1))
    .map((item) => ({ item, reasons: [] as string[] }));
  const groups = new Map<string, typeof all>();
  for (const entry of all) {
    const { item, reasons } = entry;
    if (item.policy !== policy) reasons.push(item.policy ? `made by policy ${item.policy}` : 'made by no policy');
    else if (isInFuture(item.time, now)) reasons.push(FUTURE_DATED_REASON);
    else if (!hasRules(rules)) reasons.push('no rule given');
    else if (!groups.get(item.group)?.push(entry)) groups.set(item.group, [entry]);
  }
  for (const group of groups.values()) applyRules(group, rules);
  for (const { item, reasons } of all) if (item.held) reasons.push('on hold');
  return {
    keep: all.filter(({ reasons }) => reasons.length > 0),
    remove: all.filter(({ reasons }) => reasons.length === 0).map(({ item }) => item),
  };
}

function hasRules(rules: KeepRules): boolean {
  return hasCountRules(rules) || rules.atMost !== undefined;
}

function hasCountRules(rules: KeepRules): boolean {
  return rules.last !== undefined || PERIODS.some((period) => rules[period] !== undefined);
}

function applyRules(group: Retained<RetentionItem>['keep'], rules: KeepRules): void {
  const { atMost = Infinity, last = hasCountRules(rules) ? 0 : atMost } = rules;
  const periodSlots = PERIODS.map((period) => ({ period, labels: new Set<string>() }));
  let keptCount = 0;
  for (const [index, { item, reasons }] of group.filter(({ item }) => item.good).entries()) {
    if (keptCount >= atMost) break;
    if (index < last) reasons.push(`last ${index + 1}`);
    const unfilled = periodSlots.filter(({ period, labels }) => labels.size < (rules[period] ?? 0));
    const periods = unfilled.length > 0 ? getPeriodLabels(item.time, rules.timeZone) : undefined;
    for (const { period, labels } of unfilled) {
      const label = periods?.[period] ?? '';
      if (!labels.has(label)) reasons.push(`${period} ${label}`);
      labels.add(label);
    }
    if (reasons.length > 0) keptCount++;
  }
  // Failed backups since the last good one may still be repaired, and may be the only copy of the newest rows.
  for (const { item, reasons } of group) {
    if (reasons.length === 0) reasons.push(item.good ? 'last good one' : 'failed, with no good one since');
    if (item.good) break;
  }
}

function getPeriodLabels(time: number, timeZone = 'UTC'): Record<Period, string> {
  const local = toZonedTime(time, timeZone);
  const text = local.toPlainDateTime().toString();
  const monday = local.toPlainDate().subtract({ days: local.dayOfWeek - 1 });
  return {
    // The offset distinguishes the hour that repeats at the end of DST.
    hourly: `${text.slice(0, 13)}:00${local.offset}`,
    daily: text.slice(0, 10),
    weekly: monday.toString(),
    monthly: text.slice(0, 7),
    yearly: text.slice(0, 4),
  };
}
