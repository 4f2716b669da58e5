// biome-ignore-all lint/suspicious/noTemplateCurlyInString: Hadoop's variables look like JavaScript's.
import { writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { SiteSettings } from '../../../src/hadoop/site-files.ts';
import { getHBaseDirectories } from '../../../src/store/hadoop-paths.ts';
import { resolveAddress } from '../../../src/store/hdfs/address.ts';
import { openStore } from '../../../src/store/open.ts';
import { parseRoot } from '../../../src/store/registry.ts';
import { formatSiteXml } from '../../support/lab/java.ts';
import { createTempDirectory } from '../../support/roots.ts';

afterEach(() => vi.unstubAllEnvs());

function writeSiteFiles(files, variable = 'HADOOP_CONF_DIR') {
  const directory = createTempDirectory();
  for (const [name, content] of Object.entries(files)) {
    writeFileSync(join(directory, `${name}.xml`), typeof content === 'string' ? content : formatSiteXml(content));
  }
  vi.stubEnv(variable, directory);
}

test('reads site files as Hadoop does', () => {
  vi.stubEnv('RACK', 'r1');
  writeSiteFiles({
    'core-site': `\ufeff<?xml version="1.0"?>
      <?xml-stylesheet type="text/xsl" href="configuration.xsl"?>
      <configuration xmlns:xi="http://www.w3.org/2001/XInclude">
        <!-- <property><name>commented</name><value>x</value></property> -->
        <xi:include href="shared.xml"/>
        <xi:include href="absent.xml"><xi:fallback/></xi:include>
        <property><name> spread </name><value>
          \${host}:\${env.RACK}:\${env.UNSET:-none}:\${user.name}:\${site.\${env.RACK}}
        </value></property>
        <property><name>fixed</name><value><![CDATA[a&b]]></value><final>true</final></property>
        <property name="short" value="first"/>
      </configuration>`.replaceAll('\n', '\r\n'),
    shared: { host: 'nn', 'site.r1': 'east' },
    'hdfs-site': { fixed: 'ignored', short: 'second' },
  });
  const settings = new SiteSettings();
  expect(['commented', 'spread', 'fixed', 'short'].map((name) => settings.get(name))).toEqual([
    undefined,
    `nn:r1:none:${userInfo().username}:east`,
    'a&b',
    'second',
  ]);
  expect(new SiteSettings({ host: '${env.RACK}' }).get('spread')).not.toMatch(/^r1/);
});

test.for([
  ['<configuration>\n<property></configuration>', /core-site.xml: .*line 2/],
  [{ a: '${b}', b: '${a}' }, /refers to itself/],
  [{ a: '${b}' }, /variable b, which is not set/],
  ['<c xmlns:xi="http://www.w3.org/2001/XInclude"><xi:include href="core-site.xml"/></c>', /includes itself/],
  ['<c xmlns:xi="http://www.w3.org/2001/XInclude"><xi:include href="absent.xml"/></c>', /absent.xml/],
])('reports the error in %j', ([content, expectedError]) => {
  writeSiteFiles({ 'core-site': content });
  expect(() => new SiteSettings().get('a')).toThrow(expectedError);
});

test.for([
  ['/hbase', 'hdfs://prod/hbase', 'hdfs://prod/work'],
  ['hdfs:///hbase/', 'hdfs://prod/hbase', 'hdfs://prod/work'],
  ['${fs.defaultFS}/hbase', 'hdfs://prod/hbase', 'hdfs://prod/work'],
  ['hdfs://other:8020/hbase', 'hdfs://other:8020/hbase', 'hdfs://other:8020/work'],
  ['file:/data/hbase', 'file:///data/hbase', 'file:///work'],
])('makes hbase.rootdir %s absolute', ([rootdir, root, snapshotWorking]) => {
  writeSiteFiles({ 'core-site': { 'fs.defaultFS': 'hdfs://prod/' } });
  writeSiteFiles(
    { 'hbase-site': { 'hbase.rootdir': rootdir, 'hbase.snapshot.working.dir': '/work' } },
    'HBASE_CONF_DIR',
  );
  expect(getHBaseDirectories()).toEqual({ root, snapshotWorking });
});

const HA = {
  'fs.defaultFS': 'hdfs://prod',
  'dfs.nameservices': 'prod, other',
  'dfs.ha.namenodes.prod': 'a,b',
  'dfs.namenode.rpc-address.prod.a': 'a.test:8020',
  'dfs.namenode.rpc-address.prod.b': 'b.test:8020',
  'dfs.namenode.http-address.prod.a': 'a.test:50070',
  'dfs.namenode.http-address.prod.b': '0.0.0.0:50070',
};
const SINGLE_NAMENODE = { 'fs.defaultFS': 'hdfs://nn.test', 'dfs.namenode.http-address': 'web.test:50070' };
const BOTH_ENDPOINTS = ['http://a.test:50070', 'http://b.test:50070'];

test.for([
  [HA, 'hdfs://prod/h', 'hdfs://prod/h', BOTH_ENDPOINTS],
  [HA, 'hdfs:///h', 'hdfs://prod/h', BOTH_ENDPOINTS],
  [HA, 'hdfs://B.test/h', 'hdfs://prod/h', BOTH_ENDPOINTS],
  [HA, 'webhdfs://prod/h', 'hdfs://prod/h', BOTH_ENDPOINTS],
  [HA, 'webhdfs://b.test:50070/h', 'hdfs://prod/h', BOTH_ENDPOINTS],
  [HA, 'swebhdfs://prod/', 'hdfs://prod/', ['https://a.test:9871', 'https://b.test:9871']],
  [HA, 'webhdfs://a.test:14000/h', 'webhdfs://a.test:14000/h', ['http://a.test:14000']],
  [SINGLE_NAMENODE, 'hdfs:///h', 'hdfs://nn.test:8020/h', ['http://web.test:50070']],
  [SINGLE_NAMENODE, 'webhdfs://web.test:50070/webhdfs/v1/h', 'hdfs://nn.test:8020/h', ['http://web.test:50070']],
  [SINGLE_NAMENODE, 'hdfs://far.test:8020/h', 'hdfs://far.test:8020/h', []],
  [
    { 'dfs.http.policy': 'HTTPS_ONLY', 'fs.defaultFS': 'hdfs://[::1]:9000' },
    'hdfs://[::1]:9000/h',
    'hdfs://[::1]:9000/h',
    ['https://[::1]:9871'],
  ],
  [{}, 'swebhdfs://k.test/gw/x/webhdfs/v1/h', 'swebhdfs://k.test:443/gw/x/webhdfs/v1/h', ['https://k.test:443/gw/x']],
])('resolves case %#: $1', async ([site, givenUrl, url, bases]) => {
  writeSiteFiles({ 'hdfs-site': site });
  expect((await openStore(parseRoot(givenUrl))).url).toBe(url);
  expect(resolveAddress(parseRoot(givenUrl)).endpoints).toEqual(bases.map((base) => `${base}/webhdfs/v1`));
});

test("a root's own settings come first, and a root that names no cluster is refused", () => {
  expect(() => resolveAddress(parseRoot('hdfs:///h')).endpoints).toThrow(/names no NameNode/);
  writeSiteFiles({ 'hdfs-site': SINGLE_NAMENODE });
  const root = parseRoot('hdfs://far.test:8020/h', { hadoop: { 'dfs.namenode.http-address': 'own.test:1234' } });
  expect(resolveAddress(root).endpoints).toEqual(['http://own.test:1234/webhdfs/v1']);
});
