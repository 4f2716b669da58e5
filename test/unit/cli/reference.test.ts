import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { renderCliReference } from '../../../scripts/cli-reference.ts';

test('docs/cli.md matches the command definitions; "npm run docs" regenerates it', () => {
  expect(readFileSync(new URL('../../../docs/cli.md', import.meta.url), 'utf8')).toBe(renderCliReference());
});

test('the reference has nested commands, flags and examples, and omits hidden ones', () => {
  const reference = renderCliReference();
  const section = reference.split('\n## ').find((text) => text.startsWith('rows export\n'));
  expect(section).toContain('| `outdir` |');
  expect(section).toContain('| `--versions <count\\|all>` |');
  expect(section).toContain('```sh\nsnapferry rows export ');
  expect(reference).not.toMatch(/^## complete$|--libjars/m);
});
