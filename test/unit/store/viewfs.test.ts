import { expect, test } from 'vitest';
import { parseRoot, resolveRootUrl } from '../../../src/store/registry.ts';

const TABLE = 'fs.viewfs.mounttable.main';
const SETTINGS = {
  'fs.defaultFS': 'viewfs://main',
  [`${TABLE}.link./data`]: 'hdfs://a.test:8020/volumes/data/',
  [`${TABLE}.link./user/hbase/`]: 'hdfs://b.test',
  [`${TABLE}.link./archive`]: 's3a://bucket/archive',
};
const FALLBACK = { [`${TABLE}.linkFallback`]: 'hdfs://c.test:9000/rest' };
const resolveUrl = (url, settings) => resolveRootUrl(parseRoot(url, { hadoop: { ...SETTINGS, ...settings } }));

test.for([
  ['viewfs://main/data', {}, 'hdfs://a.test:8020/volumes/data'],
  ['viewfs:///data/x/y', {}, 'hdfs://a.test:8020/volumes/data/x/y'],
  ['viewfs://main/user/hbase', {}, 'hdfs://b.test:8020/'],
  ['viewfs://main/database', FALLBACK, 'hdfs://c.test:9000/rest/database'],
  ['viewfs://one/x', { 'fs.viewfs.mounttable.one.linkMergeSlash': 'hdfs://d.test:1/' }, 'hdfs://d.test:1/x'],
])('%s with %o is %s', async ([url, settings, expected]) => {
  expect(await resolveUrl(url, settings)).toBe(expected);
});

test.for([
  ['viewfs://main/database', {}, /No fs.viewfs.mounttable.main.link setting covers/],
  ['viewfs://other/data', {}, /No fs.viewfs.mounttable.other.link setting covers/],
  ['viewfs://main/user', FALLBACK, /contains the mount point \/user\/hbase/],
  ['viewfs://main/archive/x', {}, /does not name an HDFS directory/],
  ['viewfs://main/x', { ...FALLBACK, [`${TABLE}.linkRegex.^/x`]: 'hdfs://e.test/' }, /linkRegex.* is not supported/],
])('%s with %o is rejected', async ([url, settings, pattern]) => {
  await expect(resolveUrl(url, settings)).rejects.toMatchObject({
    kind: 'usage',
    message: expect.stringMatching(pattern),
  });
});
