import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';

test('every property assertion is awaited, since otherwise its test cannot fail', () => {
  const sources = globSync(join(import.meta.dirname, '../**/*.test.ts')).map((path) => [
    path,
    readFileSync(path, 'utf8'),
  ]);
  expect(sources.filter(([, text]) => /await fc\.assert\(/.test(text)).length).toBeGreaterThan(5);
  const floating = sources.filter(([, text]) => /[;{}]\s+fc\.assert\(/.test(text));
  expect(floating.map(([path]) => path)).toEqual([]);
});
