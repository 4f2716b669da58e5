import { readFileSync } from 'node:fs';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseMarker } from '../../../../src/hbase/wal/markers.ts';
import { WalReader } from '../../../../src/hbase/wal/wal-reader.ts';
import {
  checkContinuity,
  createRegionProgress,
  recordEntry,
} from '../../../../src/operations/wal-archive/continuity.ts';

async function readSample(name, table) {
  const entries = [];
  const bytes = readFileSync(new URL(`../../../fixtures/wal/${name}.wal`, import.meta.url));
  async function* read(offset) {
    yield bytes.subarray(offset);
  }
  await new WalReader(name).read(read, (entry) => {
    if (entry.table === table) entries.push({ ...entry, marker: parseMarker(entry) });
  });
  return entries;
}

/** Checks `entries` in cycles that end at the indexes `cuts`. The sample's first regions are new and empty. */
function check(entries, { cuts = [], families = ['f'] } = {}) {
  const progress = { startedAt: 0, regions: {}, unchecked: {} };
  const files = Object.fromEntries(families.map((family) => [family, []]));
  for (const { region, sequenceId, marker } of entries)
    if (!marker && sequenceId === 4) progress.regions[region] = createRegionProgress(3, 0, files);
  const [gaps, inspections] = [[], []];
  for (const [index, { region, sequenceId, writeTime, marker }] of entries.entries()) {
    if (sequenceId > 3) recordEntry(progress, region, sequenceId, writeTime, 'wal', marker);
    if (!cuts.includes(index) && index < entries.length - 1) continue;
    const result = checkContinuity(
      Object.assign(progress, JSON.parse(JSON.stringify(progress))),
      0,
      entries[index + 1] ? writeTime - 2000 : Infinity,
    );
    gaps.push(...result.gaps);
    inspections.push(...result.inspections);
  }
  const unexplained = [
    ...inspections.flatMap(({ ids }) => ids),
    ...Object.values(progress.regions).flatMap((region) => region.unexplained),
  ];
  return { gaps, unexplainedIds: [...new Set(unexplained.map(({ firstId }) => firstId))] };
}

test('an unlogged put amid edits is a gap, and an empty flush is only to be inspected', async () => {
  expect(check(await readSample('plain', 't'), { families: ['f', 'g', 'm'] })).toEqual({
    gaps: [expect.objectContaining({ cause: 'missing-edits', reason: expect.stringContaining('sequence id 18:') })],
    unexplainedIds: [25],
  });
});

test('a restore in place is a gap, although its sequence ids are continuous', async () => {
  const entries = await readSample('restore-in-place', 'v');
  const { writeTime } = entries.find(({ sequenceId }) => sequenceId === 26);
  expect(check(entries).gaps).toMatchObject([{ cause: 'table-replaced', to: writeTime }]);
});

test('a split and a merge leave no gap wherever the cycles end, and the loss of any edit is noticed', async () => {
  const entries = await readSample('split-merge', 'u');
  const families = Object.keys(entries.find(({ marker }) => marker?.type === 'open').marker.files);
  const { unexplainedIds } = check(entries, { families });
  const index = fc.nat(entries.length - 1);
  await fc.assert(
    fc.property(fc.array(index), index, (cuts, lost) => {
      expect(check(entries, { cuts, families }).gaps).toEqual([]);
      const { marker, region, sequenceId } = entries[lost];
      fc.pre(!marker && sequenceId > 4 && entries.findLastIndex((entry) => entry.region === region) > lost);
      const result = check(entries.toSpliced(lost, 1), { cuts, families });
      expect(result).not.toEqual({ gaps: [], unexplainedIds });
    }),
    { seed: 17 },
  );
});
