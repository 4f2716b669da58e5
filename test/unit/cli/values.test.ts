import { expect, test } from 'vitest';
import { parseTimestamp } from '../../../src/cli/flags/timestamps.ts';
import { formatBytes, parseRate, parseRetentionSeconds, parseSeconds } from '../../../src/common/units.ts';
import { parseRoot } from '../../../src/store/registry.ts';

test.for(['6M', '6 M', '1y6m', '6m15d', '1Y6M'])('the duration %s is refused as minutes or months', (text) => {
  expect(() => parseSeconds(text)).toThrow(/minutes or months/);
});

test.for([
  ['30m', 1800],
  ['1H30M', 5400],
  ['2m30s', 150],
  ['6min', 360],
  ['6mo', 15_778_800],
])('the duration %s is %i seconds', ([text, expected]) => {
  expect(parseSeconds(text)).toBe(expected);
});

test('a retention period needs min or mo', () => {
  expect(() => parseRetentionSeconds('6m')).toThrow(/minutes or months/);
  expect(parseRetentionSeconds('1h30m')).toBe(5400);
});

test('sizes use decimal and binary prefixes', () => {
  expect(['400MiB', '1.5GB', '2 kb/s', '64Ki', '10000'].map(parseRate)).toEqual([
    419_430_400, 1.5e9, 2000, 65_536, 1e4,
  ]);
  expect([1023, 1024, 1.5 * 2 ** 20, 2 ** 40].map(formatBytes)).toEqual(['1023 B', '1.0 KiB', '1.5 MiB', '1.0 TiB']);
});

test.for([
  ['2000', undefined, 2000],
  ['1799244360000', undefined, 1_799_244_360_000],
  ['1799244360s', undefined, 1_799_244_360_000],
  ['20280101ms', undefined, 20_280_101],
  ['2027-01-06', undefined, Date.UTC(2027, 0, 6)],
  ['2027-01-06', 'Asia/Tokyo', Date.UTC(2027, 0, 5, 15)],
  ['2027-01-06 14:06', 'Europe/Berlin', Date.UTC(2027, 0, 6, 13, 6)],
  ['2027-07-06T14:06:07.5', 'Europe/Berlin', Date.UTC(2027, 6, 6, 12, 6, 7, 500)],
  ['2027-01-06T14:06Z', 'Europe/Berlin', Date.UTC(2027, 0, 6, 14, 6)],
  ['2027-01-06 14:06:00 -0530', undefined, Date.UTC(2027, 0, 6, 19, 36)],
])('the time %s in zone %s is %i', ([text, timeZone, expected]) => {
  expect(parseTimestamp(text, () => timeZone)).toBe(String(expected));
});

test.for([
  ['20280101', undefined, /2028-01-01 for the date, or 20280101ms/],
  ['202801011200', undefined, /2028-01-01 for the date/],
  ['20280101120000', undefined, /2028-01-01 for the date/],
  ['1799244360', undefined, /1799244360s for seconds/],
  ['2027-01-06 14:06', undefined, /set timeZone/],
  ['2027-02-30', undefined, /milliseconds since 1970/],
  ['2027-10-31 02:30', 'Europe/Berlin', /\+02:00 or \+01:00/],
  ['2027-03-28 02:30', 'Europe/Berlin', /DST skips or repeats/],
])('the time %s in zone %s is refused', ([text, timeZone, expected]) => {
  expect(() => parseTimestamp(text, () => timeZone)).toThrow(expected);
});

test.for([
  's3//bucket/x',
  's3a;//bucket/x',
  's3:bucket/x',
  'hdfs//nn/hbase',
  'nn:8020/hbase',
  'nn-01:8020',
  '//nn:8020/hbase',
  '“s3://bucket/x”',
])('the mistyped URL %s does not become a local directory', (text) => {
  expect(() => parseRoot(text)).toThrow(/neither a valid URL/);
});

test.for(['./nn:8020/hbase', 's3/backups', 'a/b:c', 'rows-2027-01-06T14:06:00+01:00'])('%s is a local path', (text) => {
  expect(parseRoot(text).scheme).toBe('file');
});
