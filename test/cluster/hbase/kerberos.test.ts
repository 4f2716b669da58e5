import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { parseClusterUrl } from '../../../src/hbase/rpc/address.ts';
import { Admin } from '../../../src/hbase/rpc/admin.ts';
import { Cluster } from '../../../src/hbase/rpc/cluster.ts';
import { encodeCell, iterateCells } from '../../../src/hbase/rpc/key-values.ts';
import { LiveTable } from '../../../src/hbase/rpc/live-table.ts';
import { createTestRoot } from '../../support/backups.ts';
import { CORPUS_ROOT } from '../../support/corpus.ts';
import { useFleet } from '../../support/fleet.ts';
import { REALM } from '../../support/lab/security.ts';
import { startHBase, startHdfs } from '../../support/lab.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { requireServers } from '../../support/servers.ts';
import { createUniqueName, useHBase } from '../../support/shared-hbase.ts';

await requireServers('temporal', 'minio', 'hdfs', 'hbase');

const ACCESS_CONTROLLER = 'org.apache.hadoop.hbase.security.access.AccessController';
const VISIBILITY_CONTROLLER = 'org.apache.hadoop.hbase.security.visibility.VisibilityController';
const unsecured = useHBase();
const fleet = useFleet();
let hdfs: Awaited<ReturnType<typeof startHdfs>>;
let hbase: Awaited<ReturnType<typeof startHBase>>;
let cells: { cells: number };

/** The worker has no Kerberos ticket, and its site files are those of the unsecured cluster. */
function buildClusterOption(user, overrides = {}) {
  const settings = {
    'snapferry.conf.dir': hbase.conf,
    'snapferry.kerberos.keytab': hdfs.kdc.keytabs[user],
    ...overrides,
  };
  return { url: 'hbase://', settings };
}
const runToEnd = async (method, ...args) => (await fleet.ferry[method](...args)).result();

beforeAll(async () => {
  hdfs = await startHdfs(createTempDirectory(), { kerberos: true });
  const { config, keytabs } = hdfs.kdc;
  process.env.KRB5_CONFIG = config;
  const hadoop = { 'snapferry.conf.dir': hdfs.conf, 'snapferry.kerberos.keytab': keytabs.hdfs };
  // Creates the root, owned by HBase's user.
  await fleet.export({ snapshot: 'empty', from: CORPUS_ROOT, to: { url: `${hdfs.url}/hbase`, hadoop }, user: 'hbase' });

  const settings = {
    'hbase.security.authentication': 'kerberos',
    'hbase.security.authorization': true,
    'hbase.superuser': 'hdfs',
    'hbase.rpc.protection': 'authentication,integrity,privacy',
    'hbase.coprocessor.master.classes': `RangerStub,${VISIBILITY_CONTROLLER}`,
    'hbase.coprocessor.region.classes': `${ACCESS_CONTROLLER},${VISIBILITY_CONTROLLER}`,
    'hbase.quota.enabled': true,
    'hbase.quota.refresh.period': 200,
  };
  for (const role of ['master', 'regionserver']) {
    settings[`hbase.${role}.kerberos.principal`] = `hbase/_HOST@${REALM}`;
    settings[`hbase.${role}.keytab.file`] = keytabs.hbase;
  }
  hbase = await startHBase(createTempDirectory(), { root: `${hdfs.url}/hbase`, hdfs, settings });
  [, , cells] = await hbase.client('create guarded 2', 'load guarded 1500 1 1000', 'scan guarded all');
}, 400_000);
afterAll(() => Promise.all([hbase?.stop(), hdfs?.stop()]));

test.for(['authentication', 'integrity', 'privacy'])(
  'backup and restore pass with the protection %s',
  async (protection) => {
    const [to, cluster] = [
      createTestRoot('minio'),
      buildClusterOption('hbase', { 'hbase.rpc.protection': protection }),
    ];
    await runToEnd('backup', 'guarded', { cluster, to });
    const restored = await runToEnd('restore', { root: to, table: 'guarded' }, { cluster, as: protection });
    expect(restored.comparison).toMatchObject({ whole: true, cells: cells.cells });
    expect(await hbase.client(`scan ${protection} all`)).toEqual([cells]);
  },
);

test('source and target authenticate separately, and an address without settings detects Kerberos', async () => {
  const copy = createUniqueName();
  await unsecured.client(`create ${copy}`);
  const bare = { url: hbase.url, settings: { 'snapferry.kerberos.keytab': hdfs.kdc.keytabs.hdfs } };
  await runToEnd('sync', { cluster: bare, table: 'guarded' }, `${unsecured.url}/${copy}`, { apply: true });
  expect(await unsecured.client(`scan ${copy} all`)).toEqual([cells]);

  await hbase.client('create mirror');
  await runToEnd(
    'sync',
    { cluster: bare, table: 'guarded' },
    { cluster: buildClusterOption('hbase'), table: 'mirror' },
    { apply: true },
  );
  expect(await hbase.client('scan mirror all')).toEqual([cells]);
});

test("a bulk load sends the region server a delegation token for the worker's files", async () => {
  const [cluster, rows] = [buildClusterOption('hdfs'), createTestRoot('disk')];
  await runToEnd('exportRows', { cluster, table: 'guarded' }, rows, { versions: 'all' });
  await hbase.client('create loaded 3');
  const bulkOutput = { url: `${hdfs.url}/hfiles`, hadoop: cluster.settings };
  await runToEnd('importRows', { cluster, table: 'loaded' }, rows, { bulkOutput, load: true });
  expect(await hbase.client('scan loaded all')).toEqual([cells]);
});

test('a missing ticket, a missing permission and a server without Kerberos each fail with their cause', async () => {
  const to = createTestRoot('disk');
  const matchDenied = (pattern) => ({ kind: 'denied', message: expect.stringMatching(pattern) });
  await expect(runToEnd('count', `${hbase.url}/guarded`)).rejects.toMatchObject(
    matchDenied(/Cannot get a Kerberos ticket/),
  );
  await expect(runToEnd('count', { cluster: buildClusterOption('alice'), table: 'guarded' })).rejects.toMatchObject(
    matchDenied(/Insufficient permissions.*alice/s),
  );
  await expect(
    runToEnd('count', { cluster: { ...buildClusterOption('hbase'), url: unsecured.url }, table: 'guarded' }),
  ).rejects.toMatchObject(matchDenied(/does not use Kerberos/));

  await runToEnd('backup', 'guarded', { cluster: buildClusterOption('hbase'), to });
  const restore = () =>
    runToEnd('restore', { root: to, table: 'guarded' }, { cluster: buildClusterOption('alice'), as: 'hers' });
  await expect(restore()).rejects.toMatchObject(matchDenied(/hbase.id: Permission denied: user=alice/));
  await hdfs.output(['org.apache.hadoop.fs.FsShell', '-chmod', '755', '/hbase', '/hbase/hbase.id'], { withS3: false });
  await expect(restore()).rejects.toMatchObject(matchDenied(/may not restore hers .* ADMIN/));
});

function connectAs(user, settings) {
  return new Cluster({ ...parseClusterUrl(hbase.url).cluster, settings: buildClusterOption(user, settings).settings });
}

test('a snapshot request for a dropped table never reaches the coprocessors', async () => {
  const admin = new Admin(connectAs('hbase'));
  await expect(admin.takeSnapshot({ name: 'orphan', table: 'dropped' }, 'orphan')).rejects.toMatchObject({
    kind: 'not-found',
  });
  expect(await hbase.client('enabled guarded')).toEqual([true]);
});

test("a region server that serves the registry is authenticated with the region servers' principal", async () => {
  const settings = buildClusterOption('hbase', { 'hbase.master.kerberos.principal': `HTTP/_HOST@${REALM}` }).settings;
  const servers = [`localhost:${hbase.site['hbase.regionserver.port']}`];
  expect(await new Cluster({ scheme: 'hbase', servers, settings }).getId()).toBe(await connectAs('hbase').getId());
});

describe('a user with exactly the rights in docs/permissions.md', () => {
  const backupRoot = createTestRoot('disk');
  /** HBase sees `user`, and HDFS its superuser. */
  const asImporter = (user) => ({
    ...buildClusterOption(user),
    url: hbase.url,
    root: { url: hbase.root, hadoop: buildClusterOption('hdfs').settings },
  });

  beforeAll(async () => {
    await hbase.client('create orders', 'put orders r1 a:q 1 one', 'put orders r2 b:q 1 two');
    await hbase.client('grant reader R orders', 'grant backup A', 'grant restorer A');
    await runToEnd('backup', 'orders', { cluster: buildClusterOption('hbase'), to: backupRoot, name: 'base' });
  });

  test('reads a live table with R', async () => {
    const table = { cluster: buildClusterOption('reader'), table: 'orders' };
    expect(await runToEnd('count', table)).toMatchObject({ rows: 2 });
    expect(await runToEnd('count', table, { families: ['b:q'] })).toMatchObject({ rows: 1 });
    expect(await runToEnd('compare', { root: backupRoot, snapshot: 'base' }, table)).toMatchObject({ equal: true });
    await expect(runToEnd('count', table, { families: ['missing'] })).rejects.toMatchObject({ kind: 'usage' });
  });

  test("backs up with global A and read access to the cluster's root, and to hbase:quota for the quotas", async () => {
    const acl = ['-setfacl', '-R', '-m', 'user:backup:r-x', '/hbase'];
    await hdfs.output(['org.apache.hadoop.fs.FsShell', ...acl], { withS3: false });
    const to = createTestRoot('disk');
    const backUp = (name, options = {}) =>
      runToEnd('backup', 'orders', { cluster: buildClusterOption('backup'), to, name, ...options });
    await expect(backUp('without_quotas')).rejects.toMatchObject({
      kind: 'denied',
      message: 'Backup without_quotas has all rows, but lacks the quotas (requires R on hbase:quota).',
    });
    const restored = await runToEnd(
      'restore',
      { root: to, table: 'orders' },
      { cluster: asImporter('hbase'), as: 'partial' },
    );
    expect(restored.warnings).toEqual([expect.stringContaining('without the quotas')]);
    expect((await hbase.client('acl partial'))[0]).toContainEqual(expect.stringMatching(/^reader /));
    await backUp('rows_only', { metadata: false });

    await hbase.client('grant backup R hbase:quota');
    // A region server learns of a grant through ZooKeeper.
    const { backups } = await vi.waitFor(() => backUp(createUniqueName('by_backup')), { timeout: 60_000 });
    expect(backups[0].comparison).toMatchObject({ compared: true, cells: 2 });
    expect((await hbase.client('snapshots'))[0]).not.toContain(backups[0].snapshot);
  });

  test.for(['restorer', 'ranger'])(
    'restores and drills as %s, with global A in hbase:acl or in Ranger',
    async (user) => {
      const [cluster, table] = [asImporter(user), `orders_${user}`];
      const { metadata } = await runToEnd(
        'restore',
        { root: backupRoot, snapshot: 'base' },
        { cluster, as: table, target: table },
      );
      // The stub lets "ranger" clone, but not grant. The table's creator is a superuser, who needs no grant.
      if (user === 'restorer') expect(metadata).toMatchObject({ appliedCount: 1, withheldCount: 1, failedCount: 0 });
      expect(await hbase.client(`cells ${table}`)).toEqual([['r1 a:q 1 one', 'r2 b:q 1 two']]);
      expect(await runToEnd('drill', backupRoot, { cluster })).toMatchObject({ passed: true });
    },
  );

  test('adds cells with RW, overwrites them only with A or by name, and imports with RWC', async () => {
    await hbase.client('create repaired', 'grant writer RW repaired');
    const [source, table] = [
      { root: backupRoot, snapshot: 'base' },
      { cluster: buildClusterOption('writer'), table: 'repaired' },
    ];
    const sync = (options) => runToEnd('sync', source, table, { apply: true, ...options });
    expect(await sync()).toMatchObject({ equal: true, sync: { puts: 2 } });

    await hbase.client('put repaired r1 a:q 1 changed');
    await expect(sync()).rejects.toMatchObject({
      kind: 'denied',
      hint: expect.stringContaining('--no-safety-snapshot'),
    });
    expect((await hbase.client('cells repaired'))[0]).toContain('r1 a:q 1 changed');
    expect(await sync({ safetySnapshot: false })).toMatchObject({ equal: true });

    const rows = createTestRoot('disk');
    await runToEnd('exportRows', source, rows);
    await hbase.client('grant writer RWC repaired');
    expect(await runToEnd('importRows', table, rows)).toMatchObject({ cells: 2 });

    await hbase.client('put repaired r1 a:q 1 changed', 'grant writer RWA repaired');
    expect((await sync()).sync.safetySnapshot).toMatch(/^repaired-before-sync-/);
  });
});

describe('cells with a visibility label or a cell ACL', () => {
  const backupRoot = createTestRoot('disk');
  const source = { root: backupRoot, snapshot: 'labelled' };
  const PUBLIC_CELL = 'public a:q 1 open';
  const ALL_CELLS = ['mob a:q 1 a-value-above-the-threshold', PUBLIC_CELL, 'secret a:q 1 s', 'shared a:q 1 acl'];
  const scanAsReader = async (table) => (await hbase.client(`cells ${table} reader ${hdfs.kdc.keytabs.reader}`))[0];
  async function createTarget() {
    const table = createUniqueName();
    await hbase.client(`create ${table}`, `grant reader R ${table}`);
    return { cluster: buildClusterOption('hbase'), table };
  }

  beforeAll(async () => {
    await hbase.client(
      'create labelled 1 IS_MOB=true MOB_THRESHOLD=10',
      'put labelled public a:q 1 open',
      'put-labelled labelled secret 1 s SECRET',
      'put-labelled labelled mob 1 a-value-above-the-threshold SECRET',
      'put-shared labelled shared 1 acl alice',
    );
    await runToEnd('backup', 'labelled', { cluster: buildClusterOption('hbase'), to: backupRoot, name: 'labelled' });
  });

  test.for(['a backup', 'a live table'])(
    'are refused by a sync from %s, and keep their labels with carryLabels',
    async (kind) => {
      const from = kind === 'a backup' ? source : { cluster: buildClusterOption('hbase'), table: 'labelled' };
      const target = await createTarget();
      expect(await runToEnd('sync', from, target, { apply: true })).toMatchObject({
        equal: false,
        sync: { puts: 1, refused: 3 },
      });
      expect(await hbase.client(`cells ${target.table}`)).toEqual([[PUBLIC_CELL]]);

      // What 0.1.0 left behind: the value without its label.
      await hbase.client(`put ${target.table} secret a:q 1 s`, `flush ${target.table}`);
      expect((await runToEnd('sync', from, target)).differences).toContainEqual(
        expect.objectContaining({ reason: 'missing-label' }),
      );

      expect(await runToEnd('sync', from, target, { apply: true, carryLabels: true })).toMatchObject({ equal: true });
      expect(await hbase.client(`cells ${target.table}`)).toEqual([ALL_CELLS]);
      expect(await scanAsReader(target.table)).toEqual([PUBLIC_CELL, 'shared a:q 1 acl']);
    },
  );

  test.for(['sequence', 'jsonl'])(
    'are refused by an import of %s files, and keep their labels with carryLabels',
    async (format) => {
      const [rows, target] = [createTestRoot('disk'), await createTarget()];
      await runToEnd('exportRows', source, rows, { format });
      await expect(runToEnd('importRows', target, rows)).rejects.toMatchObject({
        kind: 'damaged',
        message: expect.stringMatching(/^3 cells with a visibility label/),
      });
      expect(await hbase.client(`cells ${target.table}`)).toEqual([[PUBLIC_CELL]]);

      await runToEnd('importRows', target, rows, { carryLabels: true });
      expect(await hbase.client(`cells ${target.table}`)).toEqual([ALL_CELLS]);
      expect(await scanAsReader(target.table)).toEqual([PUBLIC_CELL, 'shared a:q 1 acl']);
    },
  );

  test('are refused by an undelete, and keep their labels with carryLabels', async () => {
    const target = await createTarget();
    expect(await runToEnd('undelete', source, target, { apply: true })).toMatchObject({ cells: 1, columnsRefused: 3 });
    expect(await hbase.client(`cells ${target.table}`)).toEqual([[PUBLIC_CELL]]);
    await runToEnd('undelete', source, target, { apply: true, carryLabels: true });
    expect(await hbase.client(`cells ${target.table}`)).toEqual([ALL_CELLS]);
    expect(await scanAsReader(target.table)).toEqual([PUBLIC_CELL, 'shared a:q 1 acl']);
  });
});

describe('under a quota', () => {
  /** Records each request of one RPC method, and whether a quota rejected it. */
  function recordRequests(cluster, methodName) {
    const requests = [];
    const call = cluster.call.bind(cluster);
    cluster.call = async (server, method, request, ...rest) => {
      const entry = { request, isThrottled: false };
      if (method.name === methodName) requests.push(entry);
      return call(server, method, request, ...rest).catch((error) => {
        entry.isThrottled = error.exception === 'RpcThrottlingException';
        throw error;
      });
    };
    return requests;
  }
  /** A region server loads a new quota asynchronously. */
  const retryUntilThrottled = (attempt) => vi.waitFor(attempt, { timeout: 60_000, interval: 10 });

  test('a scan of a wide row waits and keeps its scanner', async () => {
    await hbase.client(
      'create wide',
      'put-wide wide row 60 100000',
      'grant reader R wide',
      'throttle wide READ_SIZE 3000000',
    );
    const cluster = connectAs('reader');
    const requests = recordRequests(cluster, 'Scan');
    let cellCount = 0;
    await retryUntilThrottled(async () => {
      requests.length = 0;
      cellCount = 0;
      for await (const chunk of new LiveTable(cluster, 'wide').scan('', '', {}))
        cellCount += [...iterateCells(chunk)].length;
      expect(requests.some(({ request, isThrottled }) => isThrottled && request.scannerId)).toBe(true);
    });
    expect(cellCount).toBe(60);
    const opened = requests.filter(
      ({ request, isThrottled }) => !isThrottled && String(request.region?.value).startsWith('wide,'),
    );
    expect(opened).toHaveLength(1);
  });

  test('mutation batches shrink until they fit', async () => {
    await hbase.client('create narrow', 'grant writer RW narrow', 'throttle narrow WRITE_CAPACITY_UNIT 50');
    const cluster = connectAs('writer');
    const requests = recordRequests(cluster, 'Multi');
    const [family, qualifier, value] = ['a', 'q', 'v'].map((text) => Buffer.from(text));
    // The server estimates 100 bytes for a mutation, so 600 of them can never fit 50 KiB.
    const puts = Array.from({ length: 600 }, (_, index) =>
      encodeCell({ row: Buffer.from(`row${index}`), family, qualifier, timestamp: 1n, type: 4, value }),
    );
    await retryUntilThrottled(async () => {
      await new LiveTable(cluster, 'narrow').mutate(Buffer.concat(puts));
      expect(requests.some(({ request }) => request.regions[0].actions.length < puts.length)).toBe(true);
    });
    expect(await hbase.client('scan narrow')).toMatchObject([{ rows: 600 }]);
  });
});
