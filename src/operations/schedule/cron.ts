import { CronExpressionParser } from 'cron-parser';

import type { ScheduleTiming } from './types.ts';

export interface Cron {
  minutes: number[];
  hours: number[];
  months: number[];
  /** Absent where the field is `*`. As in cron, a day matches if either field matches. Sunday is 0. */
  daysOfMonth?: number[];
  daysOfWeek?: number[];
}

export const QUARTERLY = '0 3 1 1,4,7,10 *';

const FIELDS = 'minute, hour, day of the month, month and day of the week';

/** Throws a plain `Error` that describes the invalid syntax. */
export function parseCron(text: string): Cron {
  const expression = normalizeCron(text);
  if (!expression.startsWith('@') && expression.split(/\s+/).length !== 5)
    throw new Error(`Expected five fields: ${FIELDS}.`);
  // The parser would pick a new random value for each H, so no two applies would agree.
  if (/#|(?<![a-z])[hlw](?![a-z])/i.test(expression)) throw new Error('H, L, W and # are not supported.');
  const { minute, hour, month, dayOfMonth, dayOfWeek, second } = CronExpressionParser.parse(expression).fields;
  if (second.values.length > 1) throw new Error(`Expected five fields: ${FIELDS}.`);
  const toNumbers = (values: readonly (number | string)[]): number[] => values.map(Number);
  return {
    minutes: toNumbers(minute.values),
    hours: toNumbers(hour.values),
    months: toNumbers(month.values),
    daysOfMonth: dayOfMonth.isWildcard ? undefined : toNumbers(dayOfMonth.values),
    daysOfWeek: dayOfWeek.isWildcard ? undefined : [...new Set(toNumbers(dayOfWeek.values).map((day) => day % 7))],
  };
}

/** Returns the first trigger time after `time`, in milliseconds since the epoch. Infinity if there is none. */
export function getNextTriggerTime({ cron, everySeconds, timeZone }: ScheduleTiming, time: number): number {
  const expressions = cron.map((text) =>
    CronExpressionParser.parse(normalizeCron(text), { currentDate: time, tz: timeZone }),
  );
  return Math.min(
    ...expressions.filter((expression) => expression.hasNext()).map((expression) => expression.next().getTime()),
    ...everySeconds.map((seconds) => (Math.floor(time / 1000 / seconds) + 1) * seconds * 1000),
  );
}

function normalizeCron(text: string): string {
  return text.trim().replace(/^@quarterly$/, QUARTERLY);
}
