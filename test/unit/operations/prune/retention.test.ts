import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { PERIODS, retain } from '../../../../src/operations/prune/retention.ts';

const HOUR = 3_600_000;
const buildItem = (time, overrides = {}) => ({
  name: time,
  group: 't',
  time: Date.parse(time),
  good: true,
  ...overrides,
});
const getReasons = ({ keep }) => Object.fromEntries(keep.map(({ item, reasons }) => [item.name, reasons]));
const getNames = ({ keep }) => keep.map(({ item }) => item.name);

test('gives a reason for each snapshot kept, and weeks begin on Monday', () => {
  const items = ['2026-12-26', '2026-12-27', '2026-12-28', '2026-12-31', '2027-01-01'].map((day) => buildItem(day));
  expect(getReasons(retain(items, { last: 1, weekly: 2, yearly: 2 }))).toEqual({
    '2027-01-01': ['last 1', 'weekly 2026-12-28', 'yearly 2027'],
    '2026-12-31': ['yearly 2026'],
    '2026-12-27': ['weekly 2026-12-21'],
  });
  expect(getNames(retain(items, { daily: 5, atMost: 2 }))).toEqual(['2027-01-01', '2026-12-31']);
  expect(getNames(retain(items, { atMost: 2 }))).toEqual(['2027-01-01', '2026-12-31']);
  expect(getReasons(retain(items, { last: 0 }))).toEqual({ '2027-01-01': ['last good one'] });
  expect(retain(items, { timeZone: 'UTC' }).remove).toEqual([]);
});

test('the hour that repeats at the end of DST counts as two hours of one day', () => {
  const items = ['2026-10-24T21:30Z', '2026-10-24T22:30Z', '2026-10-25T00:30Z', '2026-10-25T01:30Z'].map((t) =>
    buildItem(t),
  );
  expect(getReasons(retain(items, { hourly: 2, daily: 2, timeZone: 'Europe/Berlin' }))).toEqual({
    '2026-10-25T01:30Z': ['hourly 2026-10-25T02:00+01:00', 'daily 2026-10-25'],
    '2026-10-25T00:30Z': ['hourly 2026-10-25T02:00+02:00'],
    '2026-10-24T21:30Z': ['daily 2026-10-24'],
  });
});

test('failed backups are not counted, and are removed once a good one follows', () => {
  const items = [
    buildItem('2026-01-01'),
    buildItem('2026-01-02', { good: false }),
    buildItem('2026-01-03'),
    buildItem('2026-01-04', { good: false }),
  ];
  expect(getReasons(retain(items, { last: 2 }))).toEqual({
    '2026-01-04': ['failed, with no good one since'],
    '2026-01-03': ['last 1'],
    '2026-01-01': ['last 2'],
  });
});

const count = (max) => fc.option(fc.integer({ min: 0, max }), { nil: undefined });
const rules = fc.record({
  last: fc.integer({ min: 0, max: 4 }),
  hourly: count(30),
  daily: count(14),
  weekly: count(8),
  monthly: count(18),
  yearly: count(4),
  timeZone: fc.constantFrom('UTC', 'Europe/Berlin', 'America/Santiago', 'Australia/Lord_Howe', 'Asia/Kathmandu'),
});

/** Three years of backups: bursts within the hour, nights, outages of weeks, and runs of failures. */
function generateThreeYears(seed) {
  let state = seed;
  const random = () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
  const items = [];
  for (let time = Date.UTC(2025, 0, 1), good = true; time < Date.UTC(2028, 0, 1);) {
    if (random() < (good ? 0.1 : 0.4)) good = !good;
    const policy = random() < 0.01 ? [undefined, 'other'][items.length % 2] : 'p';
    items.push({
      name: `b${items.length}`,
      group: random() < 0.7 ? 'a' : 'b',
      time,
      good,
      policy,
      held: random() < 0.01,
    });
    const draw = random();
    time += Math.ceil(random() * HOUR * (draw < 0.3 ? 1 : draw < 0.99 ? 48 : 1200));
  }
  return items;
}

/** Tests whether two times share a period, from a wall clock's fields rather than from an offset. */
function createPeriodComparators(timeZone) {
  const format = new Intl.DateTimeFormat('sv', { timeZone, dateStyle: 'short', timeStyle: 'short' });
  const weekday = new Intl.DateTimeFormat('en', { timeZone, weekday: 'short' });
  const dayOfWeek = (time) => 'MonTueWedThuFriSatSun'.indexOf(weekday.format(time)) / 3;
  const createPeriodMatcher = (length) => (a, b) =>
    format.format(a).slice(0, length) === format.format(b).slice(0, length);
  const getWallTime = (time, length) =>
    Date.parse(length > 10 ? `${format.format(time).replace(' ', 'T')}Z` : format.format(time).slice(0, 10));
  return {
    hourly: (a, b) =>
      createPeriodMatcher(13)(a, b) && Math.abs(getWallTime(a, 16) - getWallTime(b, 16) - (a - b)) < 60_000,
    daily: createPeriodMatcher(10),
    weekly: (a, b) => (getWallTime(a, 10) - getWallTime(b, 10)) / (24 * HOUR) === dayOfWeek(a) - dayOfWeek(b),
    monthly: createPeriodMatcher(7),
    yearly: createPeriodMatcher(4),
  };
}

function getExpectedNames(items, keep) {
  const same = createPeriodComparators(keep.timeZone);
  const kept = new Set(items.filter(({ policy, held }) => held || policy !== 'p'));
  for (const group of ['a', 'b']) {
    const own = items.filter((item) => item.group === group && item.policy === 'p').reverse();
    const good = own.filter((item) => item.good);
    for (const item of own) if (item.time >= (good[0]?.time ?? 0)) kept.add(item);
    for (const item of good.slice(0, keep.last)) kept.add(item);
    for (const period of PERIODS) {
      for (let index = 0, left = keep[period] ?? 0; index < good.length && left > 0; index++) {
        if (index > 0 && same[period](good[index - 1].time, good[index].time)) continue;
        kept.add(good[index]);
        left--;
      }
    }
  }
  return items.filter((item) => kept.has(item)).map(({ name }) => name);
}

test('pruning all through three years keeps exactly what the rules select from the full history', async () => {
  const property = fc.property(fc.integer({ min: 1, max: 2 ** 30 }), rules, (seed, keep) => {
    const items = generateThreeYears(seed);
    let present = [];
    for (const [index, item] of items.entries()) {
      present.push(item);
      if (index % 23 === 0) present = retain(present, keep, 'p').keep.map((kept) => kept.item);
    }
    const expected = getExpectedNames(items, keep).reverse();
    expect(getNames(retain(present, keep, 'p'))).toEqual(expected);
    expect(getNames(retain(items, keep, 'p'))).toEqual(expected);
  });
  await fc.assert(property, { seed: 7, numRuns: 25 });
});

test('atMost limits the good backups, and never removes the newest, held or foreign ones', async () => {
  const property = fc.property(fc.integer({ min: 1, max: 2 ** 30 }), rules, fc.nat(12), (seed, keep, atMost) => {
    const items = generateThreeYears(seed);
    const limited = retain(items, { ...keep, atMost }, 'p');
    expect(limited.keep.length + limited.remove.length).toBe(items.length);
    expect(limited.remove.filter(({ held, policy }) => held || policy !== 'p')).toEqual([]);
    for (const group of ['a', 'b']) {
      const getKeptByRules = (retained) =>
        retained.keep
          .filter(({ item, reasons }) => item.group === group && item.good && !/^(on hold|made by)/.test(reasons[0]))
          .map(({ item }) => item);
      expect(getKeptByRules(limited)).toEqual(getKeptByRules(retain(items, keep, 'p')).slice(0, Math.max(1, atMost)));
      expect(getKeptByRules(limited)[0]).toBe(
        items.findLast((item) => item.group === group && item.good && item.policy === 'p'),
      );
    }
  });
  await fc.assert(property, { seed: 11, numRuns: 10 });
});
