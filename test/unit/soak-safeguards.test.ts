import { stripTypeScriptTypes } from 'node:module';
import { expect, test } from 'vitest';
import { patchSource, SAFEGUARDS } from '../cluster/soak/safeguards.ts';

test.for(Object.keys(SAFEGUARDS))("the soak's patch %s applies and gives valid TypeScript", (safeguard) => {
  expect(() => stripTypeScriptTypes(patchSource(safeguard))).not.toThrow();
});
