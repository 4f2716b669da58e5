import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readKeyFile } from '../../../src/cli/flags/key-file.ts';
import { buildUndeleteRequest } from '../../../src/client/requests/undelete.ts';
import { unpackKeys } from '../../../src/operations/undelete/key-list.ts';
import { createTempDirectory } from '../../support/roots.ts';

function readKeys(content) {
  const path = join(createTempDirectory(), 'keys.txt');
  writeFileSync(path, content);
  return readKeyFile(path).map(String);
}

const buildRequest = (options) => buildUndeleteRequest('/backups#nightly', 'hbase://master:16000/orders', options);

test.for(['a\nZoë b\n\\x00\n', '\uFEFFa\r\nZoë b\r\n\r\n \t\r\n\uFEFF\\x00', '\na\rZoë b\r\\x00\r'])(
  'the key file %j has three keys',
  (content) => expect(readKeys(content)).toEqual(['a', 'Zoë b', '\0']),
);

test.for([
  ['a\nb \n', /line 2: it is ambiguous whether the whitespace around "b "/],
  ['a\n\n\\xZ', /line 3: .*two hex digits/],
  [Buffer.from('Zoë', 'latin1'), /is not UTF-8/],
  [Buffer.from('\uFEFFa\n', 'utf16le'), /is not UTF-8/],
  [Buffer.from('a\n', 'utf16le'), /line 1: it has a NUL byte/],
])('the key file %j is rejected', ([content, message]) => expect(() => readKeys(content)).toThrow(message));

test('an empty selection of keys is an error, and never selects all rows', () => {
  expect(() => buildRequest({ rows: [] })).toThrow('The list of rows is empty.');
  expect(() => buildRequest({ rows: [''] })).toThrow('not 0.');
  expect(() => buildRequest({ rows: ['a'], prefix: 'b' })).toThrow('No listed row');
});

test('100,000 keys reach the workflow sorted and distinct, and a list that exceeds a payload is refused', () => {
  const rows = Array.from({ length: 100_000 }, (_, index) => `user-${index}`);
  const { keyChunks } = buildRequest({ rows: [...rows, rows[0]] }).attachments;
  expect(keyChunks.flatMap(unpackKeys).join()).toBe(
    rows
      .map((row) => Buffer.from(row).toString('hex'))
      .sort()
      .join(),
  );
  expect(() => buildRequest({ rows: Array.from({ length: 2000 }, () => randomBytes(1000)) })).toThrow('1.5 MiB');
});
