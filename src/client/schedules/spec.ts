import {
  type CalendarSpec,
  DAYS_OF_WEEK,
  type DayOfWeek,
  MONTHS,
  type Month,
  type ScheduleSpec,
} from '@temporalio/client';
import { toZonedTime } from '../../common/time-zones.ts';
import { type Cron, parseCron } from '../../operations/schedule/cron.ts';
import type { ScheduleTiming } from '../../operations/schedule/types.ts';

const MINUTE = 60_000;
const YEARS_AHEAD = 20;

const getMonthName = (month: number): Month => MONTHS[month - 1] as Month;
const getDayName = (day: number): DayOfWeek => DAYS_OF_WEEK[day] as DayOfWeek;

/** Temporal reads cron lines too, but requires both day fields to match, and omits times that DST skips. */
export function buildScheduleSpec({ cron, everySeconds, timeZone }: ScheduleTiming, now = Date.now()): ScheduleSpec {
  const crons = cron.map(parseCron);
  const jumps = crons.length > 0 ? listForwardTransitions(timeZone, now) : [];
  const skippedTimes = jumps.filter(({ from, to }) => crons.some((each) => firesBetween(each, from, to)));
  return {
    calendars: [...crons.flatMap(buildCalendars), ...skippedTimes.map(({ to }) => buildOneTimeCalendar(new Date(to)))],
    intervals: everySeconds.map((seconds) => ({ every: seconds * 1000 })),
    timezone: timeZone,
  };
}

function buildCalendars({ minutes, hours, months, daysOfMonth, daysOfWeek }: Cron): CalendarSpec[] {
  const times = { minute: minutes, hour: hours, month: months.map(getMonthName) };
  const days = [
    ...(daysOfMonth ? [{ dayOfMonth: daysOfMonth }] : []),
    ...(daysOfWeek ? [{ dayOfWeek: daysOfWeek.map(getDayName) }] : []),
  ];
  return days.length > 0 ? days.map((day) => ({ ...times, ...day })) : [times];
}

function buildOneTimeCalendar(clock: Date): CalendarSpec {
  return {
    year: clock.getUTCFullYear(),
    month: getMonthName(clock.getUTCMonth() + 1),
    dayOfMonth: clock.getUTCDate(),
    hour: clock.getUTCHours(),
    minute: clock.getUTCMinutes(),
    comment: 'For a time that DST skips',
  };
}

/** Returns the local times, expressed as UTC, between which the zone's clock moves forward. */
function listForwardTransitions(timeZone: string, now: number): { from: number; to: number }[] {
  const start = toZonedTime(now, timeZone);
  const jumps = [];
  let after = start.getTimeZoneTransition('next');
  for (; after && after.year <= start.year + YEARS_AHEAD; after = after.getTimeZoneTransition('next')) {
    const { epochMilliseconds } = after;
    const from = epochMilliseconds + after.subtract({ seconds: 1 }).offsetNanoseconds / 1e6;
    const to = epochMilliseconds + after.offsetNanoseconds / 1e6;
    if (to > from) jumps.push({ from, to });
  }
  return jumps;
}

function firesBetween({ minutes, hours, months, daysOfMonth, daysOfWeek }: Cron, from: number, to: number): boolean {
  for (let time = from; time < to; time += MINUTE) {
    const clock = new Date(time);
    const isDay = daysOfMonth?.includes(clock.getUTCDate()) || daysOfWeek?.includes(clock.getUTCDay());
    const isTime = minutes.includes(clock.getUTCMinutes()) && hours.includes(clock.getUTCHours());
    if (isTime && months.includes(clock.getUTCMonth() + 1) && (isDay || !(daysOfMonth || daysOfWeek))) return true;
  }
  return false;
}
