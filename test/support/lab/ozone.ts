import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { findFreePort, startServer } from '../processes.ts';
import { getProgramPath, getToolDirectory } from '../tools.ts';
import { FLAGS, formatSiteXml, LOG4J, QUICK_START } from './java.ts';

const SCM = 'org.apache.hadoop.hdds.scm.server.StorageContainerManagerStarter';
const OM = 'org.apache.hadoop.ozone.om.OzoneManagerStarter';
const PORTS = [
  ...['security.service', 'ratis', 'grpc'].map((name) => `ozone.scm.${name}.port`),
  ...['ratis', 'grpc'].map((name) => `ozone.om.${name}.port`),
  ...['client', 'replication'].map((name) => `hdds.datanode.${name}.port`),
  ...['datastream', 'server', 'admin', 'ipc'].map((name) => `hdds.container.ratis.${name}.port`),
  'hdds.container.ipc.port',
];
const ONE_SMALL_NODE = {
  'hdds.datanode.hostname': 'localhost',
  'ozone.scm.http.enabled': false,
  'ozone.om.http.enabled': false,
  'hdds.datanode.http.enabled': false,
  'ozone.replication': 1,
  'ozone.server.default.replication': 1,
  'ozone.server.default.replication.type': 'RATIS',
  'hdds.scm.safemode.min.datanode': 1,
  'hdds.heartbeat.interval': '1s',
  'hdds.scm.wait.time.after.safemode.exit': '0s',
  'ozone.scm.container.size': '1GB',
  'ozone.scm.block.size': '64MB',
  'hdds.datanode.volume.min.free.space': '100MB',
  'hdds.datanode.volume.min.free.space.percent': 0,
  'hdds.datanode.volume.min.free.space.hard.limit.percent': 0,
};

/** Apache Ozone with one datanode and an HttpFS gateway, all on loopback. It takes 2 GB of memory. */
export async function startOzone(directory) {
  const [ozone, classes] = [getToolDirectory('ozone'), getToolDirectory('lab-classes')];
  const javaPath = getProgramPath('jdk', 'java');
  const conf = join(directory, 'conf');
  const port = await configure(directory, conf);
  const env = { LD_PRELOAD: join(ozone, 'loopback.so') };
  // The loader only warns of a missing library, and Ozone would then listen on every interface.
  if (!existsSync(env.LD_PRELOAD)) throw new Error(`${env.LD_PRELOAD} is missing.`);
  const buildJavaArgs = (main, ...options) => [
    ...[...QUICK_START, ...FLAGS, '--add-opens=java.management/com.sun.jmx.mbeanserver=ALL-UNNAMED', ...options],
    ...[
      `-Djava.io.tmpdir=${directory}`,
      '-cp',
      [conf, classes, `${ozone}/lib/*`].join(delimiter),
      'ParentWatchdog',
      main,
    ],
  ];
  const initialise = (main) =>
    promisify(execFile)(javaPath, [...buildJavaArgs(main), '--init'], {
      cwd: directory,
      env: { ...process.env, ...env },
    });
  const servers = [];
  const stop = () => Promise.all(servers.map(async (server) => (await server.catch(() => undefined))?.stop()));
  function start(name, readyText, args) {
    const log = join(directory, `${name}.log`);
    const ready = () => readFileSync(log, 'utf8').includes(readyText);
    servers.push(startServer(javaPath, args, { log, env, ready, timeoutMs: 300_000 }));
    return servers.at(-1);
  }

  const directories = Object.entries({ home: directory, log: directory, temp: directory, config: conf });
  const gateway = buildJavaArgs(
    'org.apache.ozone.fs.http.server.HttpFSServerWebServer',
    ...directories.map(([name, path]) => `-Dhttpfs.${name}.dir=${path}`),
  );
  try {
    await initialise(SCM);
    await Promise.all([
      start('scm', 'exiting safe mode', buildJavaArgs(SCM)),
      start('datanode', '', buildJavaArgs('org.apache.hadoop.ozone.HddsDatanodeService')),
      start('httpfs', 'Server: Started', gateway),
      initialise(OM).then(() => start('om', 'IPC Server listener on', buildJavaArgs(OM))),
    ]);
  } catch (error) {
    await stop();
    throw error;
  }
  return { webUrl: `webhdfs://127.0.0.1:${port}`, stop };
}

/** Returns the gateway's port. */
async function configure(directory, conf) {
  const ports = {};
  for (const name of PORTS) ports[name] = await findFreePort();
  for (const service of ['client', 'datanode', 'block.client']) {
    const port = await findFreePort();
    ports[`ozone.scm.${service}.port`] = port;
    ports[`ozone.scm.${service}.address`] = `127.0.0.1:${port}`;
  }
  const [om, gateway] = [`127.0.0.1:${await findFreePort()}`, await findFreePort()];
  const { username } = userInfo();
  const sites = {
    core: {
      'hadoop.tmp.dir': directory,
      'fs.defaultFS': `ofs://${om}`,
      'fs.ofs.impl': 'org.apache.hadoop.fs.ozone.RootedOzoneFileSystem',
      [`hadoop.proxyuser.${username}.hosts`]: '127.0.0.1',
      [`hadoop.proxyuser.${username}.groups`]: '*',
    },
    httpfs: { 'httpfs.http.hostname': '127.0.0.1', 'httpfs.http.port': gateway },
    ozone: {
      ...ONE_SMALL_NODE,
      ...ports,
      'ozone.scm.names': ports['ozone.scm.datanode.address'],
      'ozone.om.address': om,
      'ozone.metadata.dirs': join(directory, 'meta'),
      'ozone.scm.datanode.id.dir': join(directory, 'meta'),
      'hdds.datanode.dir': join(directory, 'data'),
      'ozone.http.basedir': directory,
    },
  };
  mkdirSync(conf, { recursive: true });
  for (const [name, settings] of Object.entries(sites))
    writeFileSync(join(conf, `${name}-site.xml`), formatSiteXml(settings));
  for (const name of ['log4j', 'httpfs-log4j']) writeFileSync(join(conf, `${name}.properties`), LOG4J);
  return gateway;
}
