import { existsSync, globSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';

const pages = globSync(join(import.meta.dirname, '../../{,docs/,bench/}*.md'));

function listAnchors(path) {
  const headings = readFileSync(path, 'utf8').match(/^#+ .*/gm);
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replace(/^#+ |[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

test('every link in the docs leads to a file and a heading that exist', () => {
  const links = pages.flatMap((page) =>
    [...readFileSync(page, 'utf8').matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].map(([, file, anchor]) => ({
      page,
      target: file ? join(dirname(page), file) : page,
      anchor,
    })),
  );
  expect(links.length).toBeGreaterThan(50);
  expect(
    links.filter(({ target, anchor }) => !existsSync(target) || (anchor && !listAnchors(target).includes(anchor))),
  ).toEqual([]);
});
