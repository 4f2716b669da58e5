import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { findFreePort } from '../processes.ts';
import { getToolDirectory } from '../tools.ts';
import { createJavaTools, formatSiteXml } from './java.ts';
import { makeCertificates, REALM, startKdc } from './security.ts';

const SERVER = 'org.apache.hadoop.hdfs.server';
const NAME_SERVICE = 'lab';
const FAST_TEST_SETTINGS = { 'dfs.heartbeat.interval': 1, 'dfs.namenode.edits.noeditlogchannelflush': true };

const findFreeAddress = async () => `localhost:${await findFreePort()}`;

/**
 * A NameNode, or two with `ha`, and `dataNodes` with a DISK and an ARCHIVE volume each.
 * `kerberos` adds a KDC and `https` a private CA.
 * `dataNodeSettings` has further settings for each DataNode.
 * `port` fixes a single NameNode's RPC port. `settings` go into hdfs-site. The superuser is the OS user, or hdfs under Kerberos.
 */
export async function startHdfs(
  directory,
  { ha, kerberos, https, dataNodes = 1, settings, dataNodeSettings = [], port, benchmark = false } = {},
) {
  const formatted = join(getToolDirectory('hbase'), 'namenode');
  const web = https ? 'https' : 'http';
  const nameNodes = [];
  for (const id of ha ? ['nn1', 'nn2'] : ['nn']) {
    nameNodes.push({ id, rpc: port ? `localhost:${port}` : await findFreeAddress(), web: await findFreeAddress() });
    // A directory that was used before keeps its files.
    cpSync(formatted, join(directory, id), { recursive: true, force: false });
  }
  if (ha) cpSync(formatted, join(directory, 'edits'), { recursive: true });
  const url = `hdfs://${ha ? NAME_SERVICE : nameNodes[0].rpc}`;
  const certificates = https ? makeCertificates(join(directory, 'tls')) : undefined;
  const kdc = kerberos ? await startKdc(join(directory, 'kdc')) : undefined;

  const sites = {
    'core-site': {
      'fs.defaultFS': url,
      'ipc.client.connect.retry.interval': 200,
      'ipc.client.connect.max.retries': 50,
      [`hadoop.proxyuser.${userInfo().username}.hosts`]: '127.0.0.1',
      [`hadoop.proxyuser.${userInfo().username}.users`]: '*',
      ...(kdc && buildKerberosCoreSettings(kdc)),
    },
    'hdfs-site': {
      'dfs.replication': 1,
      'dfs.http.policy': https ? 'HTTPS_ONLY' : 'HTTP_ONLY',
      'dfs.datanode.hostname': 'localhost',
      'dfs.namenode.safemode.extension': 0,
      // Else closing a file often sleeps 400 ms.
      'dfs.client.block.write.locateFollowingBlock.initial.delay.ms': 5,
      'dfs.client.block.write.locateFollowingBlock.retries': 14,
      ...(ha ? buildHaSettings(directory, nameNodes, web) : buildAddressSettings(nameNodes[0], web, '')),
      ...(kdc && buildKerberosHdfsSettings(kdc)),
      ...(benchmark ? {} : FAST_TEST_SETTINGS),
      ...settings,
    },
    ...(certificates && { 'ssl-server': buildTlsSettings(certificates) }),
  };
  const tools = await createJavaTools(directory, { sites, benchmark, kdc });
  const createDaemon = (name, readyText, ...args) => tools.daemon(name, readyText, args, { withS3: false });
  const runHaAdmin = (...args) => tools.output(['org.apache.hadoop.hdfs.tools.DFSHAAdmin', ...args], { withS3: false });

  for (const node of nameNodes) {
    const options = [`-Ddfs.ha.namenode.id=${node.id}`, `-Ddfs.namenode.name.dir=file://${join(directory, node.id)}`];
    node.daemon = createDaemon(node.id, 'NameNode RPC up', `${SERVER}.namenode.NameNode`, ...options);
  }
  const daemons = [];
  for (let number = 1; number <= dataNodes; number++) {
    const volumes = ['DISK', 'ARCHIVE'].map((type) => `[${type}]file://${join(directory, `dn${number}`, type)}`);
    const options = [`-Ddfs.datanode.data.dir=${volumes}`];
    for (const [name, value] of Object.entries(dataNodeSettings[number - 1] ?? {})) options.push(`-D${name}=${value}`);
    for (const name of ['address', 'ipc.address', `${web}.address`])
      options.push(`-Ddfs.datanode.${name}=${await findFreeAddress()}`);
    daemons.push(
      createDaemon(`dn${number}`, 'uccessfully sent block report', `${SERVER}.datanode.DataNode`, ...options),
    );
  }
  const [dataNode] = daemons;
  daemons.push(...nameNodes.map((node) => node.daemon));
  const stop = () => Promise.all([...daemons.map((each) => each.kill()), kdc?.stop()]);
  try {
    await Promise.all(daemons.map((each) => each.start()));
    if (ha) await runHaAdmin('-transitionToActive', 'nn1');
  } catch (error) {
    await stop();
    throw error;
  }

  return {
    ...tools,
    url,
    webUrl: `${https ? 'swebhdfs' : 'webhdfs'}://${ha ? NAME_SERVICE : nameNodes[0].web}`,
    sites,
    kdc,
    certificates,
    directory,
    killDataNode: dataNode.kill,
    startDataNode: dataNode.start,
    restartDataNode: () => dataNode.kill().then(dataNode.start),
    /** Makes the standby active. The other one becomes the standby, or with `kill` stays dead. `onStandby` starts in between. */
    async failOver({ kill = false, onStandby = () => {} } = {}) {
      const [active, standby] = nameNodes;
      await (kill ? active.daemon.kill() : runHaAdmin('-transitionToStandby', active.id));
      await Promise.all([onStandby(), runHaAdmin('-transitionToActive', '--forceactive', standby.id)]);
      nameNodes.reverse();
    },
    startStandby: () => nameNodes[1].daemon.start(),
    /** Starts an HttpFS gateway, with simple authentication, and returns its URL. */
    async startHttpFs() {
      const port = await findFreePort();
      const gateway = createDaemon('httpfs', 'Started ServerConnector', ...prepareHttpFs(directory, tools.conf, port));
      daemons.push(gateway);
      await gateway.start();
      return `webhdfs://localhost:${port}`;
    },
    stop,
  };
}

function buildAddressSettings(node, web, suffix) {
  return { [`dfs.namenode.rpc-address${suffix}`]: node.rpc, [`dfs.namenode.${web}-address${suffix}`]: node.web };
}

function buildHaSettings(directory, nameNodes, web) {
  return Object.assign(
    {
      'dfs.nameservices': NAME_SERVICE,
      [`dfs.ha.namenodes.${NAME_SERVICE}`]: nameNodes.map((node) => node.id).join(','),
      [`dfs.client.failover.proxy.provider.${NAME_SERVICE}`]: `${SERVER}.namenode.ha.ConfiguredFailoverProxyProvider`,
      'dfs.namenode.shared.edits.dir': `file://${join(directory, 'edits')}`,
      'dfs.ha.standby.checkpoints': false,
      'dfs.client.failover.sleep.base.millis': 50,
      'dfs.client.failover.sleep.max.millis': 500,
      'dfs.client.failover.max.attempts': 100,
    },
    ...nameNodes.map((node) => buildAddressSettings(node, web, `.${NAME_SERVICE}.${node.id}`)),
  );
}

function buildKerberosCoreSettings({ keytabs }) {
  return {
    'hadoop.security.authentication': 'kerberos',
    'hadoop.http.authentication.type': 'kerberos',
    'hadoop.http.authentication.kerberos.principal': `HTTP/localhost@${REALM}`,
    'hadoop.http.authentication.kerberos.keytab': keytabs.HTTP,
  };
}

function buildKerberosHdfsSettings({ keytabs }) {
  return {
    'dfs.namenode.kerberos.principal': `hdfs/localhost@${REALM}`,
    'dfs.namenode.keytab.file': keytabs.hdfs,
    'dfs.datanode.kerberos.principal': `hdfs/localhost@${REALM}`,
    'dfs.datanode.keytab.file': keytabs.hdfs,
    'dfs.block.access.token.enable': true,
    'dfs.data.transfer.protection': 'authentication',
    'ignore.secure.ports.for.testing': true,
  };
}

function buildTlsSettings({ keyStore, password }) {
  return {
    'ssl.server.keystore.type': 'pkcs12',
    'ssl.server.keystore.location': keyStore,
    'ssl.server.keystore.password': password,
    'ssl.server.keystore.keypassword': password,
  };
}

function prepareHttpFs(directory, conf, port) {
  const home = join(directory, 'httpfs');
  mkdirSync(home, { recursive: true });
  writeFileSync(join(conf, 'httpfs-signature.secret'), 'test-only');
  cpSync(join(conf, 'log4j.properties'), join(conf, 'httpfs-log4j.properties'));
  const site = { 'httpfs.http.hostname': '127.0.0.1', 'httpfs.http.port': port };
  writeFileSync(join(conf, 'httpfs-site.xml'), formatSiteXml(site));
  const directories = { home, log: home, temp: home, config: conf };
  return [
    ...Object.entries(directories).map(([name, path]) => `-Dhttpfs.${name}.dir=${path}`),
    'org.apache.hadoop.fs.http.server.HttpFSServerWebServer',
  ];
}
