import * as fc from 'fast-check';
import { afterEach, expect, test, vi } from 'vitest';
import { DiskSort } from '../../../src/common/disk-sort.ts';
import { parseRate } from '../../../src/common/units.ts';
import { parseRateLimit } from '../../../src/config/rate-limit.ts';
import { parseRoot } from '../../../src/store/registry.ts';
import { formatRootUrl } from '../../../src/store/root.ts';
import { getPartSize } from '../../../src/store/store.ts';
import { estimateSeconds, getCurrentRate } from '../../../src/transfer/run-controls.ts';
import { Throttle } from '../../../src/transfer/throttle.ts';

fc.configureGlobal({ seed: 1, numRuns: 60 });
afterEach(() => vi.useRealTimers());

test('the disk sort agrees with a sort in memory', () =>
  fc.assert(
    fc.asyncProperty(
      fc.array(fc.array(fc.string({ unit: 'grapheme', maxLength: 3 }), { maxLength: 700, size: 'max' })),
      fc.integer({ min: 1, max: 1500 }),
      async (pages, inMemory) => {
        const sort = new DiskSort(inMemory);
        const addAll = async (some) => {
          for (const page of some) await sort.add(page);
        };
        await Promise.all([pages.slice(0, 2), pages.slice(2)].map(addAll));
        const sorted = [];
        for await (const page of sort.sorted()) sorted.push(...page);
        await sort.close();
        expect(sorted).toEqual(pages.flat().sort());
      },
    ),
    { numRuns: 20 },
  ));

test('any number of streams together move at the rate of their throttle', () =>
  fc.assert(
    fc.asyncProperty(
      fc.integer({ min: 10_000, max: 1e9 }),
      fc.array(fc.integer({ min: 1, max: 50 }), { minLength: 1 }),
      async (rate, weights) => {
        vi.useFakeTimers();
        const throttle = new Throttle(rate);
        const start = performance.now();
        const total = weights.reduce((a, b) => a + b);
        const streams = weights.map(async (weight) => {
          for await (const _ of throttle.acquireSlices(Math.round((10 * rate * weight) / total)));
          return performance.now() - start;
        });
        await vi.runAllTimersAsync();
        expect(Math.max(...(await Promise.all(streams))) / 10_000).toBeCloseTo(1, 1.5);
      },
    ),
    { numRuns: 20 },
  ));

test("parts stay within S3's limits up to the largest file", () =>
  fc.assert(
    fc.property(
      fc.integer({ min: 1, max: 1e12 }),
      (size) => getPartSize(size) >= 5 * 2 ** 20 && size / getPartSize(size) <= 10_000,
    ),
  ));

test('a timetable wraps around midnight and follows daylight saving', () => {
  const cap = parseRateLimit('20:00=off, 8:00=1MB @Europe/Berlin');
  const getRate = (time) => getCurrentRate(cap, new Date(time));
  expect(['2027-01-10T06:59Z', '2027-01-10T07:00Z', '2027-07-10T06:00Z', '2027-07-10T18:00Z'].map(getRate)).toEqual([
    undefined,
    1e6,
    1e6,
    undefined,
  ]);
  expect(estimateSeconds(parseRateLimit('00:00=1MB,01:00=2MB@UTC'), 3600e6 + 20e6, new Date('2027-01-10T00:00Z'))).toBe(
    3610,
  );
});

test('rates are read as people write them, and never as bits', () => {
  expect(['400MiB', '400 mib/s', '1.5GB', '2Gi', '10kb', '1048576'].map(parseRate)).toEqual([
    400 * 2 ** 20,
    400 * 2 ** 20,
    1.5e9,
    2 ** 31,
    1e4,
    2 ** 20,
  ]);
  for (const ambiguous of ['200', '100Mb', '100Mbps', '1Gbit', '5M', '1,5GB', '-1MiB', '0MiB', ''])
    expect(() => parseRate(ambiguous), ambiguous).toThrow('with a unit');
});

test('all spellings of a root are one, and an endpoint makes another', () => {
  const normalizeUrl = (text, endpoint?) => formatRootUrl(parseRoot(text, { s3: { endpoint } }));
  expect(new Set(['s3://b/x', 's3a://b/x/', 'S3A://b//x/.'].map((text) => normalizeUrl(text)))).toEqual(
    new Set(['s3://b/x']),
  );
  expect(
    new Set(['/no/such dir', 'file:/no/such dir', 'file:///no/x/../such dir/'].map((text) => normalizeUrl(text))),
  ).toEqual(new Set(['file:///no/such dir']));
  expect(normalizeUrl('s3://b/x', 'HTTP://Host:80/')).toBe('s3://b/x?endpoint=http://host');
});
