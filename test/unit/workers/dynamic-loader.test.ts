import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { findDynamicLoader } from '../../../src/workers/embedded/dynamic-loader.ts';

test('the loader of a dynamic program can run it, and any other file has none', () => {
  const loader = findDynamicLoader(process.execPath);
  expect(execFileSync(loader, [process.execPath, '--version'], { encoding: 'utf8' }).trim()).toBe(process.version);
  expect([loader, import.meta.filename].map(findDynamicLoader)).toEqual([undefined, undefined]);
});
