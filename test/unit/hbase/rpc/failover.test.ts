// Replies that only a cluster with several masters and servers produces.
import { expect, test } from 'vitest';
import { SnapferryError } from '../../../../src/common/errors.ts';
import { createRemoteError } from '../../../../src/hbase/rpc/errors.ts';
import { openRegistry } from '../../../../src/hbase/rpc/registry.ts';

function createRegistry(replies) {
  const calledServers = [];
  async function call(server) {
    calledServers.push(server);
    return replies[server] ?? Promise.reject(new SnapferryError('unavailable', `${server} is down`));
  }
  return {
    calledServers,
    registry: openRegistry({ scheme: 'hbase', servers: Object.keys(replies) }, new Map(), call),
  };
}

test('a standby without an active master is skipped like an unreachable one, and tried last afterwards', async () => {
  const active = { server: { hostName: 'active', port: 16000 } };
  const { calledServers, registry } = createRegistry({ dead: undefined, standby: {}, active });
  expect([await registry.getMaster(), await registry.getMaster()]).toEqual(['active:16000', 'active:16000']);
  expect(calledServers).toEqual(['dead', 'standby', 'active', 'active']);
  expect(await createRegistry({ standby: {}, dead: undefined }).registry.getMaster()).toBeUndefined();
  await expect(createRegistry({ dead: undefined }).registry.getMaster()).rejects.toThrow('dead is down');
});

const HDFS = 'org.apache.hadoop.hdfs';
const causedBy = (cause) => `java.io.IOException: failed\n\tat A.b(A.java:1)\nCaused by: ${cause}: why`;

test.for([
  ['org.apache.hadoop.hbase.regionserver.wal.DamagedWALException', 'On sync', 'unavailable'],
  ['java.io.IOException', causedBy(`${HDFS}.BlockMissingException`), 'unavailable'],
  [
    'java.io.IOException',
    causedBy(`org.apache.hadoop.ipc.RemoteException(${HDFS}.server.namenode.SafeModeException)`),
    'unavailable',
  ],
  ['java.io.IOException', causedBy('java.lang.IllegalStateException'), 'refused'],
  [
    'SnapshotCreationException',
    'Rejected taking { ss=s } because we are already running another snapshot',
    'unavailable',
  ],
  ['SnapshotCreationException', "Table 't' doesn't exist", 'refused'],
])('%s with %j is %s', ([className, text, kind]) => {
  expect(createRemoteError('server', className, text).kind).toBe(kind);
});
