import { randomBytes, randomUUID } from 'node:crypto';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseClusterUrl } from '../../../src/hbase/rpc/address.ts';
import { Admin } from '../../../src/hbase/rpc/admin.ts';
import { BulkLoader, prepareStaging, removeStaging } from '../../../src/hbase/rpc/bulk-loader.ts';
import { Cluster } from '../../../src/hbase/rpc/cluster.ts';
import { LiveTable } from '../../../src/hbase/rpc/live-table.ts';
import { getFamilyFormat } from '../../../src/rows/bulk/family-format.ts';
import { openStore } from '../../../src/store/open.ts';
import { parseRoot } from '../../../src/store/registry.ts';
import { anyCell, sortUniqueCells, toHex, toLines } from '../../support/cells.ts';
import { CODECS, ENCODINGS, writeCells } from '../../support/hfile-layouts.ts';
import { sha256 } from '../../support/rows.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { createUniqueName, useHBase } from '../../support/shared-hbase.ts';

await requireServers('hdfs', 'hbase');

const hbase = useHBase();
const BLOOMS = ['ROW', 'ROWCOL', 'ROWPREFIX_FIXED_LENGTH', 'NONE'];

test('real HBase loads files of every encoding, codec and Bloom filter, and finds each cell in them', async () => {
  const name = createUniqueName();
  // Each encoding is tested with a ROWCOL filter, whose gets seek within rows, and with another type.
  const variants = Array.from({ length: 10 }, (_, i) => ({
    family: `f${i}`,
    encoding: ENCODINGS[i % 5],
    codec: CODECS[i % 7],
    bloom: i < 5 ? 'ROWCOL' : ['ROW', ...BLOOMS.filter((type) => type !== 'ROWCOL'), 'ROW'][i - 5],
  }));
  const formatSettings = ({ family, encoding, codec, bloom }) =>
    `${family},DATA_BLOCK_ENCODING=${encoding},COMPRESSION=${codec},BLOOMFILTER=${bloom},RowPrefixBloomFilter.prefix_length=2`;
  await hbase.client(`families ${name} ${variants.map(formatSettings).join(' ')}`);
  const table = new LiveTable(new Cluster(parseClusterUrl(hbase.url).cluster), name);
  const url = `${getServer('hdfs').url}/${randomUUID()}`;
  const store = await openStore(parseRoot(url));
  const staging = await prepareStaging(table);
  const loader = await BulkLoader.open(table, parseRoot(url), staging);

  const long = {
    row: toHex('b'),
    qualifier: toHex('long'),
    timestamp: 1n,
    type: 'Put',
    value: toHex(randomBytes(150_000)).repeat(2),
  };
  const all = [];
  for (const [i, schema] of (await new Admin(table.cluster).getTableSchema(name)).families.entries()) {
    const { family, encoding, codec, bloom } = variants[i];
    const sample = [...(await fc.sample(anyCell, { seed: i, numRuns: 350 })), long];
    const cells = sortUniqueCells(
      sample.map((cell, n) => ({
        ...cell,
        family: toHex(family),
        ttl: n % 9 || cell.timestamp > 2n ** 61n ? undefined : 2 ** 52,
      })),
    );
    const format = getFamilyFormat(schema, 'org.apache.hadoop.hbase.io.compress.zstd.ZstdCodec', expect.fail);
    await store.write(
      family,
      await writeCells(cells, { ...format, blockBytes: 100, indexBlockBytes: 200, bloomChunkBytes: 50 }),
    );

    const [inspection] = await hbase.client(`inspect ${url}/${family}`);
    expect(inspection).toMatchObject({ codec, encoding, cells: cells.length });
    expect(inspection.indexLevels).toBeGreaterThan(2);
    expect(inspection.bloomKeys > 0).toBe(bloom !== 'NONE');
    expect(inspection.dataBlocks).toBeGreaterThan(50);
    expect(inspection.middleBlock).toBe((inspection.dataBlocks - 1) >> 1);
    expect(await loader.load({ family, path: family, firstRow: cells[0].row, lastRow: cells.at(-1).row }, false)).toBe(
      true,
    );
    all.push(...cells);
  }
  await removeStaging(table, staging);

  const [raw, { gets, wrong }] = await hbase.client(`scan ${name} raw`, `probe ${name}`);
  expect(raw).toMatchObject({ cells: all.length, sha256: sha256(toLines(sortUniqueCells(all))) });
  expect(wrong).toEqual([]);
  expect(gets).toBeGreaterThan(2000);
  await hbase.client(`drop ${name}`);
});
