import { hbase } from '../../generated/hbase.js';
import type { Method, Service } from './connection.ts';

function createMethodFactory(service: Service) {
  return <Request, Reply>(
    name: string,
    request: Method<Request, Reply>['request'],
    reply: Method<Request, Reply>['reply'],
  ): Method<Request, Reply> => ({ service, name, request, reply });
}

const registry = createMethodFactory('ClientMetaService');
const master = createMethodFactory('MasterService');
const client = createMethodFactory('ClientService');
const admin = createMethodFactory('AdminService');
const { Empty, Procedure, SnapshotRequest, TableRequest } = hbase;

export const REGISTRY = {
  activeMaster: registry('GetActiveMaster', Empty, hbase.ServerReply),
  metaLocations: registry('GetMetaRegionLocations', Empty, hbase.MetaLocationsReply),
  clusterId: registry('GetClusterId', Empty, hbase.ClusterIdReply),
};

export const MASTER = {
  snapshot: master('Snapshot', SnapshotRequest, hbase.SnapshotReply),
  isSnapshotDone: master('IsSnapshotDone', SnapshotRequest, hbase.SnapshotDoneReply),
  snapshots: master('GetCompletedSnapshots', Empty, hbase.SnapshotsReply),
  deleteSnapshot: master('DeleteSnapshot', SnapshotRequest, Empty),
  restoreSnapshot: master('RestoreSnapshot', SnapshotRequest, Procedure),
  procedureResult: master('getProcedureResult', Procedure, hbase.ProcedureReply),
  namespaces: master('ListNamespaceDescriptors', Empty, hbase.NamespacesReply),
  namespaceNames: master('ListNamespaces', Empty, hbase.NamespaceNamesReply),
  modifyNamespace: master('ModifyNamespace', hbase.NamespaceRequest, Procedure),
  createNamespace: master('CreateNamespace', hbase.NamespaceRequest, Procedure),
  disableTable: master('DisableTable', TableRequest, Procedure),
  enableTable: master('EnableTable', TableRequest, Procedure),
  deleteTable: master('DeleteTable', TableRequest, Procedure),
  tableState: master('GetTableState', TableRequest, hbase.TableStateReply),
  tableSchemas: master('GetTableDescriptors', hbase.TableNames, hbase.TableSchemasReply),
  hasPermissions: master('HasUserPermissions', hbase.PermissionsRequest, hbase.PermissionsReply),
  userPermissions: master('GetUserPermissions', hbase.UserPermissionsRequest, hbase.UserPermissionsReply),
  grant: master('Grant', hbase.GrantRequest, Empty),
  setQuota: master('SetQuota', hbase.SetQuotaRequest, Empty),
  locks: master('GetLocks', Empty, Empty),
  modifyTable: master('ModifyTable', hbase.ModifyTableRequest, Procedure),
  tableNames: master('GetTableNames', Empty, hbase.TableNames),
};

export const REGION = {
  scan: client('Scan', hbase.ScanRequest, hbase.ScanReply),
  multi: client('Multi', hbase.MultiRequest, hbase.MultiReply),
  mutate: client('Mutate', hbase.MutateRequest, Empty),
  loads: admin('GetRegionLoad', TableRequest, hbase.RegionLoadsReply),
  storeFiles: admin('GetStoreFile', hbase.RegionRequest, hbase.StoreFilesReply),
  compact: admin('CompactRegion', hbase.CompactRequest, Empty),
  info: admin('GetRegionInfo', hbase.RegionInfoRequest, hbase.RegionInfoReply),
  flush: admin('FlushRegion', hbase.RegionRequest, Empty),
};

export const BULK_LOAD = {
  prepare: client('PrepareBulkLoad', hbase.PrepareBulkLoadRequest, hbase.PrepareBulkLoadReply),
  load: client('BulkLoadHFile', hbase.BulkLoadRequest, hbase.BulkLoadReply),
  cleanUp: client('CleanupBulkLoad', hbase.CleanUpBulkLoadRequest, Empty),
};

export const REPLICATION = {
  add: master('AddReplicationPeer', hbase.AddPeerRequest, Procedure),
  remove: master('RemoveReplicationPeer', hbase.PeerRequest, Procedure),
  list: master('ListReplicationPeers', Empty, hbase.PeersReply),
};

export const PROBES = {
  writeCounts: admin('GetRegionLoad', Empty, hbase.WriteCountsReply),
  readPoint: client('Scan', hbase.ScanRequest, hbase.ReadPointReply),
  flush: admin('FlushRegion', hbase.FlushRegionRequest, Empty),
};
