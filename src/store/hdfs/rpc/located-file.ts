// Where a file's blocks are, and how long a block is that a writer still has open.
import { SnapferryError } from '../../../common/errors.ts';
import type { hadoop } from '../../../generated/hadoop.js';
import { ProtocolError } from '../../../hadoop/frames.ts';
import { authenticateWithToken, negotiateMethods, selectSimple } from '../../../hadoop/ipc/authentication.ts';
import { type Authenticator, IpcConnection, RemoteException } from '../../../hadoop/ipc/connection.ts';
import { getSimpleAuthUser } from '../../../hadoop/kerberos/identity.ts';
import { createProtectionPolicy } from './client-settings.ts';
import { DATANODE, DATANODE_PROTOCOL, NAMENODE, toNumber } from './methods.ts';
import type { Session } from './session.ts';
import { formatNode, isNodeFailure } from './transfer-protocol.ts';

/** Above any file's length, and safe from overflow when it is added to an offset. */
const MAX_LENGTH = 2 ** 52;

export interface FileBlock {
  located: hadoop.LocatedBlock;
  /** File offsets. */
  start: number;
  end: number;
}

export interface LocatedFile {
  /** The blocks that overlap the range. An open block is not among them. */
  blocks: FileBlock[];
  /** The last block, if a writer has it open. The NameNode does not know its length. */
  openBlock?: hadoop.LocatedBlock;
  /** The file is erasure-coded or encrypted, so its blocks do not hold its bytes in order. */
  isEncoded: boolean;
}

export async function locateFile(
  session: Session,
  path: string,
  offset = 0,
  length = MAX_LENGTH,
): Promise<LocatedFile> {
  const { locations } = await session.call(NAMENODE.getBlockLocations, { path, offset, length });
  if (!locations) throw new SnapferryError('not-found', `Cannot ${session.action}: the file does not exist.`);
  const fileLength = toNumber(locations.fileLength);
  const blocks = locations.blocks
    .map((located) => {
      const start = toNumber(located.offset);
      // In a snapshot, a file may end before its last block does.
      return { located, start, end: Math.min(fileLength, start + toNumber(located.block.length)) };
    })
    .filter(({ start, end }) => start < end);
  const openBlock = (!locations.isLastBlockComplete && locations.lastBlock) || undefined;
  return { blocks, openBlock, isEncoded: Boolean(locations.ecPolicy ?? locations.encryptionInfo) };
}

/** Runs `operation` on the replicas of a block until it succeeds on one. */
export async function tryReplicas<T>(
  session: Session,
  located: hadoop.LocatedBlock,
  operation: (node: hadoop.DataNode) => Promise<T>,
): Promise<T> {
  const { dataNodes } = session.cluster;
  const nodes = dataNodes.sortReplicas(located.nodes);
  for (const node of nodes) {
    try {
      return await operation(node);
    } catch (error) {
      if (!isNodeFailure(error)) throw error;
      if (node === nodes.at(-1)) throw await dataNodes.createError(session.action, node, error);
    }
  }
  throw createMissingBlockError(session, located);
}

export function createMissingBlockError({ action }: Session, { offset }: hadoop.LocatedBlock): SnapferryError {
  const message = `Cannot ${action}: no live DataNode has the block at offset ${offset}.`;
  return new SnapferryError('unavailable', message, 'Check the file with hdfs fsck.');
}

/** Asks the DataNodes how many bytes of an open block its writer has flushed. */
export async function measureOpenBlock(session: Session, located: hadoop.LocatedBlock): Promise<FileBlock> {
  const start = toNumber(located.offset);
  let absentCount = 0;
  const getLength = (node: hadoop.DataNode): Promise<number> =>
    getVisibleLength(session, located, node).catch((error) => {
      if (!(error instanceof RemoteException)) throw error;
      // The writer has not set up its pipeline yet.
      if (error.exception === 'ReplicaNotFoundException' && ++absentCount === located.nodes.length) return 0;
      throw new ProtocolError(error.exception);
    });
  return { located, start, end: start + (await tryReplicas(session, located, getLength)) };
}

async function getVisibleLength(
  session: Session,
  located: hadoop.LocatedBlock,
  node: hadoop.DataNode,
): Promise<number> {
  const { settings, dataNodes, nameNode } = session.cluster;
  const authenticate: Authenticator = async (transport) => {
    const { SIMPLE, TOKEN } = await negotiateMethods(transport);
    if (TOKEN && located.token.identifier.length > 0) {
      const policy = createProtectionPolicy(settings.rpcProtection, formatNode(node));
      return { layer: await authenticateWithToken(transport, TOKEN, located.token, policy) };
    }
    if (!SIMPLE || nameNode.login.isSecure) throw new ProtocolError('it does not accept a block token');
    selectSimple(transport, SIMPLE);
    return { user: getSimpleAuthUser() };
  };
  const endpoint = dataNodes.getEndpoint(node, node.id.ipcPort);
  const connection = new IpcConnection(endpoint, DATANODE_PROTOCOL, settings.dataNodeTimeouts, authenticate);
  try {
    return toNumber((await connection.call(DATANODE.getVisibleLength, located, session.signal)).length);
  } finally {
    connection.close();
  }
}
