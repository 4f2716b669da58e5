import { hadoop } from '../../../generated/hadoop.js';
import type { Method } from '../../../hadoop/ipc/connection.ts';

export const NAMENODE_PROTOCOL = 'org.apache.hadoop.hdfs.protocol.ClientProtocol';
export const DATANODE_PROTOCOL = 'org.apache.hadoop.hdfs.protocol.ClientDatanodeProtocol';

const { BlockReply, BooleanReply, Empty, NamedPathRequest, PathRequest, StatusReply, TokenMessage } = hadoop;

function defineMethod<Request, Reply>(
  name: string,
  request: Method<Request, Reply>['request'],
  reply: Method<Request, Reply>['reply'],
): Method<Request, Reply> {
  return { name, request, reply };
}

export const NAMENODE = {
  getServerDefaults: defineMethod('getServerDefaults', Empty, hadoop.ServerDefaultsReply),
  getFileInfo: defineMethod('getFileInfo', PathRequest, StatusReply),
  getListing: defineMethod('getListing', hadoop.ListingRequest, hadoop.ListingReply),
  getBlockLocations: defineMethod('getBlockLocations', hadoop.LocationsRequest, hadoop.LocationsReply),
  create: defineMethod('create', hadoop.CreateRequest, StatusReply),
  append: defineMethod('append', NamedPathRequest, hadoop.AppendReply),
  addBlock: defineMethod('addBlock', hadoop.AddBlockRequest, BlockReply),
  abandonBlock: defineMethod('abandonBlock', hadoop.AbandonBlockRequest, Empty),
  updateBlock: defineMethod('updateBlockForPipeline', hadoop.UpdateBlockRequest, BlockReply),
  updatePipeline: defineMethod('updatePipeline', hadoop.UpdatePipelineRequest, Empty),
  complete: defineMethod('complete', hadoop.CompleteRequest, BooleanReply),
  renewLease: defineMethod('renewLease', hadoop.RenewLeaseRequest, Empty),
  recoverLease: defineMethod('recoverLease', NamedPathRequest, BooleanReply),
  isFileClosed: defineMethod('isFileClosed', PathRequest, BooleanReply),
  concat: defineMethod('concat', hadoop.ConcatRequest, Empty),
  rename: defineMethod('rename2', hadoop.RenameRequest, Empty),
  delete: defineMethod('delete', hadoop.DeleteRequest, Empty),
  mkdirs: defineMethod('mkdirs', hadoop.MkdirsRequest, Empty),
  setPermission: defineMethod('setPermission', hadoop.SetPermissionRequest, Empty),
  setOwner: defineMethod('setOwner', hadoop.SetOwnerRequest, Empty),
  setTimes: defineMethod('setTimes', hadoop.SetTimesRequest, Empty),
  setStoragePolicy: defineMethod('setStoragePolicy', NamedPathRequest, Empty),
  createSnapshot: defineMethod('createSnapshot', NamedPathRequest, Empty),
  deleteSnapshot: defineMethod('deleteSnapshot', NamedPathRequest, Empty),
  listSnapshottable: defineMethod('getSnapshottableDirListing', Empty, hadoop.SnapshottableReply),
  getSnapshotDiff: defineMethod('getSnapshotDiffReportListing', hadoop.DiffRequest, hadoop.DiffReply),
  getContentSummary: defineMethod('getContentSummary', PathRequest, hadoop.ContentSummaryReply),
  getEncryptionKey: defineMethod('getDataEncryptionKey', Empty, hadoop.EncryptionKeyReply),
  getDelegationToken: defineMethod('getDelegationToken', hadoop.GetTokenRequest, TokenMessage),
  renewDelegationToken: defineMethod('renewDelegationToken', TokenMessage, hadoop.RenewTokenReply),
};

export const DATANODE = {
  getVisibleLength: defineMethod('getReplicaVisibleLength', hadoop.VisibleLengthRequest, hadoop.VisibleLengthReply),
};

/** `Number()` would convert a 64-bit field by way of a decimal string. */
export function toNumber(value: hadoop.Block['length']): number {
  return typeof value === 'number' ? value : (value?.toNumber() ?? 0);
}
