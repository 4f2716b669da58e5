import { join } from 'node:path';
import { findFreePort } from '../processes.ts';
import { createLabClient } from './client.ts';
import { createJavaTools } from './java.ts';

const FAST_TEST_SETTINGS = {
  'hbase.client.pause': 20,
  'hbase.client.retries.number': 40,
  'hbase.regionserver.msginterval': 200,
  'hbase.procedure.remote.dispatcher.delay.msec': 10,
  'hbase.master.wait.on.regionservers.timeout': 100,
  'hbase.lease.recovery.first.timeout': 500,
  'hbase.lease.recovery.pause': 100,
  // A busy machine must not look like a dead server.
  'zookeeper.session.timeout': 600_000,
  // Standalone mode replaces the value above with this one, whose default is 10 s.
  'zookeeper.session.timeout.localHBaseCluster': 600_000,
  'hbase.zookeeper.property.maxSessionTimeout': 600_000,
  'hbase.master.start.timeout.localHBaseCluster': 170_000,
};

/**
 * Master, region server and ZooKeeper in one JVM.
 * - `root`: a local directory unless given. For `hdfs://`, pass that `hdfs` too.
 * - `user`: who HBase is to HDFS.
 * - `settings`: for hbase-site. `s3Endpoint`: where `s3a://` points.
 */
export async function startHBase(directory, { root, hdfs, settings, s3Endpoint, user, benchmark = false } = {}) {
  root ??= `file://${join(directory, 'root')}`;
  const [master, regionServer, zookeeper] = [await findFreePort(), await findFreePort(), await findFreePort()];
  const site = {
    'hbase.rootdir': root,
    'hbase.zookeeper.quorum': '127.0.0.1',
    'hbase.zookeeper.property.clientPort': zookeeper,
    'hbase.zookeeper.property.clientPortAddress': '127.0.0.1',
    'hbase.master.hostname': 'localhost',
    'hbase.master.ipc.address': '127.0.0.1',
    'hbase.master.port': master,
    'hbase.master.info.port': -1,
    'hbase.unsafe.regionserver.hostname': 'localhost',
    'hbase.regionserver.ipc.address': '127.0.0.1',
    'hbase.regionserver.port': regionServer,
    'hbase.regionserver.info.port': -1,
    'hbase.unsafe.stream.capability.enforce': false,
    'hbase.wal.provider': 'filesystem',
    'hbase.master.wait.on.regionservers.interval': 100,
    ...(benchmark ? {} : FAST_TEST_SETTINGS),
    ...settings,
  };
  const facts = { root, site, url: `hbase://localhost:${master}`, zookeeper: `127.0.0.1:${zookeeper}` };
  const tools = await connectToHBase(directory, facts, hdfs, benchmark);
  const args = ['org.apache.hadoop.hbase.master.HMaster', 'start'];
  const server = tools.daemon('hbase', 'Master has completed initialization', args, {
    s3Endpoint,
    env: { HADOOP_USER_NAME: user },
  });
  await server.start();

  const addedServers = [];

  /** Another region server, in its own JVM. After `kill`, `start` makes the master recover it at once. */
  async function addRegionServer(serverSettings = {}) {
    const port = await findFreePort();
    const serverSite = {
      ...site,
      'hbase.cluster.distributed': true,
      'hbase.regionserver.port': port,
      ...serverSettings,
    };
    const serverTools = await createJavaTools(join(directory, `server-${port}`), {
      hdfs,
      benchmark,
      sites: { 'hbase-site': serverSite },
    });
    const serverArgs = ['org.apache.hadoop.hbase.regionserver.HRegionServer', 'start'];
    const added = serverTools.daemon('regionserver', 'Serving as ', serverArgs, { env: { HADOOP_USER_NAME: user } });
    addedServers.push(added);
    await added.start();
    return { ...added, port };
  }

  return {
    ...tools,
    addRegionServer,
    facts,
    log: server.log,
    killMaster: server.kill,
    startMaster: server.start,
    restartMaster: () => server.kill().then(server.start),
    stop: () => Promise.all([tools.stopClient(), ...[server, ...addedServers].map((each) => each.kill())]),
  };
}

/** HBase's own client and tools, set up for a cluster that runs or is about to. */
export async function connectToHBase(directory, facts, hdfs, benchmark = false) {
  const tools = await createJavaTools(directory, { hdfs, benchmark, sites: { 'hbase-site': facts.site } });
  return { ...tools, ...facts, ...createLabClient(tools, join(directory, 'client.log')) };
}
