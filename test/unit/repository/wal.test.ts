import * as fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { selectNeededFiles } from '../../../src/repository/wal/needed-files.ts';
import { buildLogRange } from '../../../src/repository/wal/recovery-point.ts';
import { decodeSegment, encodeSegment } from '../../../src/repository/wal/segment.ts';
import { buildTableHistory } from '../../../src/repository/wal/table-history.ts';

const STEP_MS = 20_000;

/** Each step is a cycle of the archiver, in which there may be a write, a gap or a backup. */
function simulate(steps) {
  const log = { createdAt: 0, completeThrough: 0, gaps: [], nextIndex: 0, lastWriteTime: 0, isArchiving: true };
  const [files, backups] = [[], []];
  for (const [index, step] of steps.entries()) {
    const time = (index + 1) * STEP_MS;
    if (step === 'write') {
      const previous = { previousCompleteThrough: log.completeThrough, previousWriteTime: log.lastWriteTime };
      files.push({ index: log.nextIndex++, ...previous, firstWriteTime: time - 5, lastWriteTime: time });
      log.lastWriteTime = time;
    } else if (step === 'gap') log.gaps.push({ from: time - 5, to: time, cause: 'missing-edits' });
    else if (step === 'backup')
      backups.push({
        table: 't',
        sourceCluster: { id: 'c' },
        creationTime: time - 5,
        record: { snapshotCompletedAt: time },
      });
    log.completeThrough = time + 1;
  }
  const build = (someFiles, someBackups = backups) => buildTableHistory('c', 't', log, someFiles, someBackups);
  return { files, backups, build };
}

const anySteps = fc.array(fc.constantFrom('write', 'write', 'write', 'idle', 'gap', 'backup'), {
  minLength: 5,
  maxLength: 40,
});
const describeWindows = (history) =>
  history.bases.map((base) => [base.from, base.to, buildLogRange(history, base, base.to).fileCount]);

test('without the files that a prune removes, each kept backup has its window and its files', async () => {
  await fc.assert(
    fc.property(anySteps, fc.nat(3), (steps, prunedCount) => {
      const { files, backups, build } = simulate(steps);
      const history = build(files, backups.slice(prunedCount));
      const needed = selectNeededFiles(history);
      expect(
        describeWindows(
          build(
            files.filter((file) => needed.has(file)),
            backups.slice(prunedCount),
          ),
        ),
      ).toEqual(describeWindows(history));
      const [oldest] = history.bases;
      if (oldest)
        expect([...needed].filter(({ lastWriteTime }) => lastWriteTime < oldest.from - 2 * STEP_MS)).toEqual([]);
    }),
    { seed: 17, numRuns: 500 },
  );
});

test('no window includes a write of a missing file', async () => {
  await fc.assert(
    fc.property(anySteps, fc.nat(), (steps, choice) => {
      const { files, build } = simulate(['write', ...steps]);
      const missing = files[choice % files.length];
      for (const { backup, to } of build(files.filter((file) => file !== missing)).bases)
        expect(backup.creationTime > missing.lastWriteTime || to < missing.firstWriteTime).toBe(true);
    }),
    { seed: 17, numRuns: 500 },
  );
});

test('a segment is rejected under another name, with any byte changed, or without its key', async () => {
  const entries = Buffer.from('entries');
  vi.stubEnv('SNAPFERRY_MASTER_KEY', '11'.repeat(16));
  const bytes = await encodeSegment('log/a', entries, true);
  vi.stubEnv('SNAPFERRY_MASTER_KEY', `${'22'.repeat(16)},${'11'.repeat(16)}`);
  expect(decodeSegment('root', 'other/a', bytes)).toEqual(entries);
  expect(() => decodeSegment('root', 'log/b', bytes)).toThrow('fails its checksum');
  for (const index of bytes.keys())
    expect(() => decodeSegment('root', 'log/a', Buffer.from(bytes.with(index, bytes[index] ^ 1)))).toThrow(
      'fails its checksum',
    );
  vi.stubEnv('SNAPFERRY_MASTER_KEY', '22'.repeat(16));
  expect(() => decodeSegment('root', 'log/a', bytes)).toThrow('no master key matches');
});
