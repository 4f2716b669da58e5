import { expect, onTestFinished, test, vi } from 'vitest';
import { ProgressLog } from '../../../src/cli/output/progress-log.ts';

/** Returns the lines, without their timestamps, for an update every 500 ms. */
function collectLines(seconds, getUpdate) {
  vi.useFakeTimers();
  const write = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  onTestFinished(() => {
    write.mockRestore();
    vi.useRealTimers();
  });
  const log = new ProgressLog();
  for (let tick = 0; tick < seconds * 2; tick++) {
    log.write({ step: 'Copy', position: '', speed: '', notes: [], ...getUpdate(tick) });
    vi.advanceTimersByTime(500);
  }
  return write.mock.calls.map(([line]) => /^\d{4}-\d\d-\d\dT[\d:]{8}[+-][\d:]{5} (.*)\n$/.exec(line)[1]);
}

test('a wait prints its reason once, and then reminders at doubling intervals', () => {
  const getNotes = (tick) => (tick % 2 === 0 ? [`No answer from port ${40_000 + tick}.`] : []);
  expect(collectLines(300, (tick) => ({ position: ': 1 of 2', notes: getNotes(tick) }))).toEqual([
    'Copy: 1 of 2',
    'No answer from port 40000.',
    'Copy: 1 of 2, no progress for 1m. No answer from port 40120.',
    'Copy: 1 of 2, no progress for 2m. No answer from port 40240.',
    'Copy: 1 of 2, no progress for 4m. No answer from port 40480.',
  ]);
});

test('an hour of progress takes under 100 lines, all different, and a new step prints at once', () => {
  const lines = collectLines(3600, (tick) => (tick === 7199 ? { step: 'Publish' } : { position: `: ${tick}` }));
  expect([...lines.slice(0, 3), lines.at(-1)]).toEqual(['Copy: 0', 'Copy: 10', 'Copy: 20', 'Publish']);
  expect(new Set(lines).size).toBe(lines.length);
  expect(lines.length).toBeGreaterThan(60);
  expect(lines.length).toBeLessThan(100);
});
