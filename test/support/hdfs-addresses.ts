// Redirects a client of HDFS's own protocols to a proxy of the DataNode, which listens on another loopback address.
import { encodeFrame, FrameReader } from '../../src/hadoop/frames.ts';

export const LOOPBACK = '127.0.0.1';

/** Replaces an address that is a protobuf field with one of the same length. That in a block pool's id stays. */
export function replaceAddress(bytes, from, to) {
  return Buffer.from(bytes.toString('latin1').replaceAll(`\x0a\x09${from}`, `\x0a\x09${to}`), 'latin1');
}

/** Returns a function that takes a NameNode's bytes, and calls `send` with each response that they complete. */
export function createResponseRewriter(alias, send) {
  const frames = new FrameReader((frame) => send(encodeFrame(replaceAddress(frame, LOOPBACK, alias))));
  return (chunk) => frames.push(chunk);
}

/** The ports of a cluster's only DataNode. */
export async function findDataNodePorts(webUrl) {
  const query = 'qry=Hadoop:service=NameNode,name=NameNodeInfo';
  const response = await fetch(`${webUrl.replace('webhdfs', 'http')}/jmx?${query}`);
  const [{ xferaddr, infoAddr }] = Object.values(JSON.parse((await response.json()).beans[0].LiveNodes));
  return { xferPort: Number(xferaddr.split(':')[1]), infoPort: Number(infoAddr.split(':')[1]) };
}
