import { expect, test } from 'vitest';
import { readManifest } from '../../../../src/hbase/snapshot/manifest.ts';
import { openSnapshot } from '../../../../src/hbase/snapshot/snapshot.ts';
import { openStore } from '../../../../src/store/open.ts';
import { parseRoot } from '../../../../src/store/registry.ts';
import { corpusCases } from '../../../support/corpus.ts';

test.for(corpusCases)(
  '$version $name has the table and regions that HBase reports',
  async ({ root, name, expected }) => {
    const snapshot = await openSnapshot(await openStore(parseRoot(root)), name);
    const regions = new Set();
    let families = [];
    for await (const entry of readManifest(snapshot)) {
      if ('schema' in entry) families = entry.schema.families;
      else if (entry.region.role === 'rows') regions.add(entry.region.encodedName);
    }
    expect(snapshot.description).toMatchObject({ name, table: expected.table });
    expect(regions.size).toBe(expected.regions);
    expect(families).not.toEqual([]);
  },
);
