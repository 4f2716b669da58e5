// Enforces the rules of docs/architecture.md, "Layout".
import { globSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';

const CHECKOUT = join(import.meta.dirname, '../..');
const readText = (path) => readFileSync(join(CHECKOUT, path), 'utf8');

const layers = [...readText('docs/architecture.md').matchAll(/^\| `src\/([\w/-]+\/)`/gm)].map(([, name]) => name);
const sources = new Map(
  globSync('**/*.ts', { cwd: join(CHECKOUT, 'src'), exclude: ['generated/**'] }).map((path) => [
    path,
    readText(`src/${path}`),
  ]),
);
const imports = [...sources].flatMap(([from, text]) =>
  [...text.matchAll(/^(?:import|export) (type )?[^;']*?from '([^']+)'|(?:^import |import\()'([^']+)'/gm)].map(
    ([, type, staticTarget, otherTarget]) => {
      const target = staticTarget ?? otherTarget;
      return {
        from,
        to: target.startsWith('.') ? join(dirname(from), target) : target,
        isTypeOnly: type !== undefined,
      };
    },
  ),
);
const internalImports = imports.filter(({ to }) => sources.has(to));

const getLayerIndex = (path) => layers.findIndex((layer) => path.startsWith(layer));
const formatImports = (list) => list.map(({ from, to }) => `${from} imports ${to}`);
const findSources = (pattern, allowedPrefix) =>
  [...sources].filter(([path, text]) => !path.startsWith(allowedPrefix) && pattern.test(text)).map(([path]) => path);

test('every source file is in a documented layer, and imports point down the list', () => {
  expect([...sources.keys()].filter((path) => getLayerIndex(path) < 0)).toEqual([]);
  expect(formatImports(internalImports)).toContain('cli/main.ts imports cli/exit.ts');
  expect(formatImports(internalImports.filter(({ from, to }) => getLayerIndex(to) < getLayerIndex(from)))).toEqual([]);
});

test('there is no import cycle, of types either', () => {
  const importsByFile = Map.groupBy(internalImports, ({ from }) => from);
  const [visited, cycles] = [new Set(), []];
  function visit(path, ancestors) {
    if (ancestors.includes(path)) cycles.push([...ancestors.slice(ancestors.indexOf(path)), path].join(' > '));
    if (visited.has(path)) return;
    visited.add(path);
    for (const { to } of importsByFile.get(path) ?? []) visit(to, [...ancestors, path]);
  }
  for (const path of sources.keys()) visit(path, []);
  expect(cycles).toEqual([]);
});

test('nothing below temporal/ imports Temporal', () => {
  const temporalImports = imports.filter(({ to }) => to.startsWith('@temporalio/'));
  expect(temporalImports.length).toBeGreaterThan(10);
  expect(
    formatImports(temporalImports.filter(({ from }) => getLayerIndex(from) > layers.indexOf('temporal/'))),
  ).toEqual([]);
});

test('only cli/ prints', () => {
  expect(findSources(/\bconsole\.|process\.std(out|err)/, 'cli/')).toEqual([]);
});

test('workflows load only workflows, the protocol, the types of operations, and pure common modules', () => {
  const loadable =
    /^(workflows\/|temporal\/(protocol|controls)\.ts|operations\/[\w-]+\/types\.ts|common\/|@temporalio\/(workflow|common))/;
  const loaded = new Set([...sources.keys()].filter((path) => path.startsWith('workflows/')));
  const forbidden = [];
  for (const path of loaded) {
    for (const each of imports.filter(({ from, isTypeOnly }) => from === path && !isTypeOnly)) {
      if (loadable.test(each.to)) loaded.add(each.to);
      else forbidden.push(each);
    }
  }
  expect(formatImports(forbidden)).toEqual([]);
});

test('only store/ compares URL schemes', () => {
  const comparison =
    /scheme\s*[!=]==|[!=]==\s*[\w.?]*scheme\b|(includes|has|switch ?)\([\w.?]*scheme\)|scheme\??\.(starts|ends)With|(startsWith\('|\/\^)(file|s3a?\??|s?(web)?hdfs):/;
  // The `file:` in a site file's xi:include names no root.
  expect(findSources(comparison, 'store/')).toEqual(['hadoop/site-files.ts']);
});
