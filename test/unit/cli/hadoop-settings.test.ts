// biome-ignore-all lint/suspicious/noTemplateCurlyInString: Hadoop's variables look like JavaScript's.
import { mkdirSync, writeFileSync } from 'node:fs';
import { tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { resolveCluster } from '../../../src/cli/flags/cluster.ts';
import { HadoopProperties } from '../../../src/cli/flags/hadoop-properties.ts';
import { resolveSource } from '../../../src/cli/flags/rows.ts';
import { parseSyncTableArguments } from '../../../src/cli/flags/sync-table-arguments.ts';
import { toCluster, toTableRef } from '../../../src/client/clusters.ts';
import { toRoot } from '../../../src/client/roots.ts';
import { SiteSettings } from '../../../src/hadoop/site-files.ts';
import { formatClusterUrl, formatTableUrl } from '../../../src/hbase/rpc/address.ts';
import { Cluster } from '../../../src/hbase/rpc/cluster.ts';
import { resolveAddress } from '../../../src/store/hdfs/address.ts';
import { formatSiteXml } from '../../support/lab/java.ts';
import { createTempDirectory } from '../../support/roots.ts';

afterEach(() => vi.unstubAllEnvs());

const useFixture = (name) =>
  vi.stubEnv('HADOOP_CONF_DIR', join(import.meta.dirname, '../../fixtures/site-files', name));
const resolveRoot = (url, pairs = [], flags = {}) => toRoot(new HadoopProperties(pairs).resolveRoot('to', url, flags));
const resolveClusterUrl = (pairs) => new Cluster(toCluster(resolveCluster({ D: pairs }, 'from'))).url;

function useSiteFile(content) {
  const directory = createTempDirectory();
  writeFileSync(join(directory, 'hbase-site.xml'), typeof content === 'string' ? content : formatSiteXml(content));
  vi.stubEnv('HBASE_CONF_DIR', directory);
}

describe('fs.s3a keys in site files', () => {
  test('set the endpoint and the encryption, as -D does', () => {
    useFixture('s3a-settings');
    const expected = {
      endpoint: 'http://127.0.0.1:9001',
      pathStyle: true,
      encryption: 'aws:kms',
      kmsKeyId: 'backup-key',
    };
    expect(resolveRoot('s3a://b/p').s3).toEqual(expected);
    expect(toRoot('s3://b/p').s3).toEqual(expected);
  });

  test.for([
    [[], { encryption: 'AES256' }, { encryption: 'AES256' }],
    [[], { encryption: 'aws:kms' }, { encryption: 'aws:kms', kmsKeyId: 'backup-key' }],
    [['fs.s3a.encryption.key=other'], {}, { encryption: 'aws:kms', kmsKeyId: 'other' }],
  ])('combine with -D %j and flags %j', ([pairs, flags, expected]) => {
    useFixture('s3a-settings');
    const { encryption, kmsKeyId } = resolveRoot('s3a://b/p', pairs, flags).s3;
    expect({ encryption, kmsKeyId }).toEqual(expected);
  });

  test('apply per bucket and under their deprecated names', () => {
    useSiteFile({
      'fs.s3a.endpoint': 's3.eu-west-1.amazonaws.com',
      'fs.s3a.encryption.algorithm': 'AES256',
      'fs.s3a.bucket.vault.endpoint': 'vault.test',
      'fs.s3a.bucket.vault.server-side-encryption-algorithm': 'SSE-KMS',
    });
    expect(resolveRoot('s3a://vault/p').s3).toEqual({ endpoint: 'https://vault.test', encryption: 'aws:kms' });
    expect(resolveRoot('s3a://other/p').s3).toEqual({ encryption: 'AES256' });
  });

  test.for([
    [{ 'fs.s3a.encryption.algorithm': 'CSE-KMS' }, /CSE-KMS/],
    [{ 'fs.s3a.encryption.algorithm': 'SSE-KMS', 'fs.s3a.encryption.context': 'a=b' }, /encryption.context/],
    [{ 'fs.s3a.bucket.b.accesspoint.arn': 'arn:aws:s3:eu-west-1:1:accesspoint/a' }, /accesspoint.arn/],
  ])('%j is refused', ([site, expected]) => {
    useSiteFile(site);
    expect(() => resolveRoot('s3a://b/p')).toThrow(expected);
  });

  test('may depend on a Java system property only if another endpoint is given', () => {
    useSiteFile({ 'fs.s3a.endpoint': '${s3.endpoint}' });
    expect(() => resolveRoot('s3a://b/p')).toThrow(/s3.endpoint, which is not set/);
    expect(resolveRoot('s3a://b/p', [], { endpoint: 'own.test' }).s3).toEqual({ endpoint: 'https://own.test' });
  });

  test('conflict with another endpoint in the environment, unless a flag overrides both', () => {
    useFixture('s3a-settings');
    vi.stubEnv('AWS_ENDPOINT_URL', 'http://127.0.0.1:9002');
    expect(() => resolveRoot('s3a://b/p')).toThrow(/9002.*9001/);
    expect(resolveRoot('s3a://b/p', [], { endpoint: 'http://127.0.0.1:9002' }).s3.encryption).toBe('aws:kms');
  });
});

describe('a path without a scheme', () => {
  test('is on fs.defaultFS, at the address of the deprecated dfs.http.address', () => {
    useFixture('default-fs');
    const root = resolveRoot('/absent-here/backup');
    expect(root).toMatchObject({ scheme: 'hdfs', authority: 'localhost:21020', path: '/absent-here/backup' });
    expect(resolveAddress(root).endpoints).toEqual(['http://localhost:21070/webhdfs/v1']);
    expect(resolveRoot('./backup').scheme).toBe('file');
    expect(resolveRoot('/absent-here', ['fs.default.name=other:9000']).authority).toBe('other:9000');
  });

  test.for([join(tmpdir(), 'new/backup'), 'backup'])('%s is refused with both URLs as hints', (path) => {
    useFixture('default-fs');
    const hint = expect.stringMatching(/file:\/\/\/.*backup or hdfs:\/\/localhost:21020\/.*backup/);
    expect(() => resolveRoot(path)).toThrow(expect.objectContaining({ kind: 'usage', hint }));
  });
});

describe("Hadoop's defaults", () => {
  const getRootDirectory = (pairs) => new HadoopProperties(pairs).getClusterRoot('-remote-dir');

  test('give hbase.rootdir only where HBase is configured', async () => {
    await expect(getRootDirectory()).rejects.toThrow(/no hbase.rootdir/);
    expect(await getRootDirectory(['hbase.tmp.dir=/data'])).toBe('file:///data/hbase');
    useFixture('default-rootdir');
    expect(await getRootDirectory()).toBe(`file://${process.cwd()}/tmp/hbase`);
  });

  test('expand as variables', async () => {
    useSiteFile({ 'hbase.rootdir': '${hadoop.tmp.dir}/h' });
    expect(await getRootDirectory()).toBe(`file:///tmp/hadoop-${userInfo().username}/h`);
  });

  test('find the site files under HBASE_HOME', async () => {
    const home = createTempDirectory();
    mkdirSync(join(home, 'conf'));
    writeFileSync(join(home, 'conf/hbase-site.xml'), formatSiteXml({ 'hbase.rootdir': 'hdfs://nn.test/h' }));
    vi.stubEnv('HBASE_HOME', home);
    expect(await getRootDirectory()).toBe('hdfs://nn.test/h');
  });
});

test('internal entities expand, and external ones are refused', () => {
  useFixture('entity');
  expect(new SiteSettings().get('hbase.rootdir')).toBe('webhdfs://localhost:21070/hbase');
  useSiteFile('<!DOCTYPE configuration [<!ENTITY more SYSTEM "more.xml">]><configuration>&more;</configuration>');
  expect(() => new SiteSettings()).toThrow(/entity more is external/);
});

describe('keys that select a cluster', () => {
  const site = { 'hbase.masters': 'master.test', 'hbase.zookeeper.quorum': 'site.test' };

  test.for([
    [site, [], 'hbase://master.test:16000'],
    [site, ['hbase.client.zookeeper.quorum=other.test'], 'hbase+zk://other.test:2181'],
    [site, ['hbase.zookeeper.quorum=other.test'], 'hbase+zk://other.test:2181'],
    [site, ['hbase.client.bootstrap.servers=other.test'], 'hbase://other.test:16020'],
    [site, ['hbase.zookeeper.property.clientPort=2182'], 'hbase+zk://site.test:2182'],
    [site, ['zookeeper.znode.parent=/other'], 'hbase+zk://site.test:2181'],
    [
      site,
      ['hbase.client.registry.impl=org.apache.hadoop.hbase.client.ZKConnectionRegistry'],
      'hbase+zk://site.test:2181',
    ],
    [
      { 'hbase.client.zookeeper.quorum': 'client.test' },
      ['hbase.zookeeper.quorum=other.test'],
      'hbase+zk://other.test:2181',
    ],
    [
      { 'hbase.zookeeper.quorum': 'site.test', 'hbase.client.zookeeper.quorum': 'client.test' },
      ['hbase.client.zookeeper.property.clientPort=2182'],
      'hbase+zk://client.test:2182',
    ],
    [{ 'hbase.tmp.dir': '/data' }, [], 'hbase+zk://127.0.0.1:2181'],
  ])('site %j with -D %j is %s', ([properties, pairs, expected]) => {
    useSiteFile(properties);
    expect(resolveClusterUrl(pairs)).toBe(expected);
  });

  test.for([
    'zookeeper.znode.master',
    'hbase.client.connection.impl',
    'hbase.zookeeper.property.ssl.trustStore.location',
    'hbase.rpc.tls.keystore.location',
    'hbase.rpc.crypto.encryption.aes.enabled',
    'snapferry.tls.caa',
  ])('-D%s is not ignored', (key) => {
    expect(() => new HadoopProperties([`${key}=x`])).toThrow(/not a supported setting/);
  });

  test.for([
    'hbase.client.retries.number',
    'hbase.client.scanner.timeout.period',
    'hbase.client.scanner.caching',
    'hbase.rpc.timeout',
    'zookeeper.session.timeout',
    'zookeeper.recovery.retry',
    'ipc.client.connect.max.retries',
  ])('-D%s is accepted', (key) => {
    expect(() => new HadoopProperties([`${key}=1`])).not.toThrow();
  });
});

test('encryption in transit that cannot be provided is refused', () => {
  useSiteFile({ 'hbase.client.netty.tls.enabled': true, 'dfs.encrypt.data.transfer': true });
  expect(() => resolveClusterUrl([])).toThrow(/TLS/);
  expect(resolveAddress(resolveRoot('webhdfs://nn.test/h')).endpoints).toEqual(['http://nn.test:9870/webhdfs/v1']);
});

describe("HBase's argument forms", () => {
  test.for([
    ['hbase+zk://h:2181/hbase', 'hbase+zk://h:2181/hbase'],
    ['hbase+rpc://h:16000', 'hbase://h:16000'],
    ['a,b:2182:/x/y', 'hbase+zk://a:2182,b:2182/x/y'],
    ['a:2181,b:2182:/hbase', 'hbase+zk://a:2181,b:2182/hbase'],
  ])('the cluster %s is %s', ([text, expected]) => {
    expect(formatClusterUrl(toCluster(text))).toBe(expected);
  });

  test('the last segment of a table URL is the table', () => {
    expect(toTableRef('hbase+zk://h/orders')).toMatchObject({ table: 'orders' });
    expect(toTableRef(resolveSource('hbase+zk://h/x/ns:orders', {}))).toMatchObject({
      cluster: { znodeParent: '/x' },
      table: 'ns:orders',
    });
    expect(formatTableUrl(toTableRef(resolveSource('orders', {})))).toBe('hbase:///orders');
  });

  test("SyncTable's arguments name the hashes and both clusters", () => {
    const flags = { sourcezkcluster: 'h:2181:/hbase', targeturi: 'hbase+rpc://m:16000' };
    expect(parseSyncTableArguments(['./hashes', 'a', 'b'], flags)).toMatchObject({
      source: 'hbase+zk://h:2181/hbase/a',
      target: 'hbase://m:16000/b',
      flags: { hashes: './hashes' },
    });
  });
});
