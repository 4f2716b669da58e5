import zookeeper from 'node-zookeeper-client';
import { SnapferryError } from '../../common/errors.ts';

const TIMEOUT_MS = 5000;

/** Returns the protobuf message in a znode, or undefined if the znode does not exist. */
export async function readZNode(quorum: string[], path: string): Promise<Buffer | undefined> {
  const client = zookeeper.createClient(quorum.join(','), { sessionTimeout: TIMEOUT_MS, spinDelay: 200 });
  const createError = (kind: 'unavailable' | 'denied', cause: string): SnapferryError =>
    new SnapferryError(kind, `Cannot read ${path} in ZooKeeper at ${quorum.join(',')}: ${cause}.`);
  let timer: NodeJS.Timeout | undefined;
  try {
    const data = await new Promise<Buffer | undefined>((resolve, reject) => {
      timer = setTimeout(() => reject(createError('unavailable', 'the request timed out')), TIMEOUT_MS);
      client.connect();
      client.getData(path, (error, bytes) => {
        const name = error?.name;
        if (!error || name === 'NO_NODE') resolve(bytes);
        else reject(createError(name === 'NO_AUTH' ? 'denied' : 'unavailable', String(name)));
      });
    });
    // Skip the magic byte, the length-prefixed writer id and "PBUF".
    return data?.[0] === 0xff ? data.subarray(5 + data.readInt32BE(1) + 4) : undefined;
  } finally {
    clearTimeout(timer);
    client.close();
  }
}
