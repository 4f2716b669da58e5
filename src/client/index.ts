export type { Logger } from '@temporalio/common';
export { type ErrorKind, SnapferryError } from '../common/errors.ts';
export type { FileProblem, FileTotals } from '../common/transfer-stats.ts';
export { type Config, loadConfig } from '../config/config.ts';
export type { SnapshotDescription } from '../hbase/snapshot/description.ts';
export type { SnapshotListing } from '../hbase/snapshot/snapshot.ts';
export type { BackupResult, SnapshotResult } from '../operations/backup/types.ts';
export type { DoctorStep } from '../operations/doctor/diagnostic-runner.ts';
export type { AuditReport } from '../operations/drill/audit.ts';
export type { DrillCheck, DrillReport } from '../operations/drill/report.ts';
export type { DrillResult } from '../operations/drill/types.ts';
export type { DryRun } from '../operations/export/dry-run.ts';
export type { FileFunction, PlannedFile, Plugins } from '../operations/export/grouping.ts';
export type { MirroredBackup, MirrorResult } from '../operations/mirror/types.ts';
export type { PolicyResult } from '../operations/policy/types.ts';
export { type KeepRules, type Retained, type RetentionItem, retain } from '../operations/prune/retention.ts';
export type { PrunedSnapshot, PruneResult } from '../operations/prune/types.ts';
export type { ReplicaResult } from '../operations/replicate/types.ts';
export type { BackupSummary, Overview, OverviewOptions, TableOverview } from '../operations/report/overview.ts';
export { overviewPage } from '../operations/report/overview-page.ts';
export type {
  MetadataResult,
  RestoreAllResult,
  RestoreResult,
  TableRestore,
  UnappliedMetadata,
} from '../operations/restore/types.ts';
export type { RowImportResult } from '../operations/row-import/types.ts';
export type {
  CompareResult,
  CountResult,
  HashResult,
  RowDifference,
  RowExportResult,
  SyncResult,
} from '../operations/row-scan/types.ts';
export type { ScheduleChange } from '../operations/schedule/changes.ts';
export type { PreflightProblem, TableOutcomes } from '../operations/schedule/types.ts';
export type { UndeletedColumn, UndeleteResult } from '../operations/undelete/types.ts';
export type { InspectedFile, SnapshotInfo } from '../operations/verify/inspect.ts';
export type { Verification } from '../operations/verify/types.ts';
export type { VerifyOptions } from '../operations/verify/verify.ts';
export type {
  PeerStatus,
  WalStartResult,
  WalStatus,
  WalStopResult,
  WalTableStatus,
} from '../operations/wal-archive/types.ts';
export type { PolicyDefinition } from '../repository/backup-metadata.ts';
export type { BackupRecord, Clone, Comparison, ExportResult, SourceCluster } from '../repository/record.ts';
export type { CellFilter } from '../rows/bulk/cell-transformer.ts';
export type { Cell, Row } from '../rows/scan/iterate.ts';
export type { S3Settings } from '../store/root.ts';
export type { DirectorySnapshot } from '../store/store.ts';
export type { RateLimit, Timetable } from '../transfer/run-controls.ts';
export type { RunningWorker } from '../workers/worker.ts';
export { deleteSnapshot, listClusterSnapshots } from './cluster-snapshots.ts';
export type { ClusterOption, TableOption } from './clusters.ts';
export { createDirectorySnapshot, deleteDirectorySnapshot, listDirectorySnapshots } from './directory-snapshots.ts';
export { type Diagnosis, type DoctorOptions, doctor } from './doctor/index.ts';
export { startWorker, type WorkerOptions } from './fleet-worker.ts';
export { report } from './report.ts';
export type { BackupOptions, SnapshotOptions } from './requests/backup.ts';
export type { BackupOption, RecoveryOptions } from './requests/backup-option.ts';
export type { DrillOptions } from './requests/drill.ts';
export type { ExportOptions } from './requests/export.ts';
export type { MirrorOptions } from './requests/mirror.ts';
export { holdSnapshot, type PruneOptions, planPrune, releaseHold } from './requests/prune.ts';
export type { ReplicateOptions } from './requests/replicate.ts';
export type { RestoreOptions } from './requests/restore.ts';
export type { RestoreAllOptions } from './requests/restore-all.ts';
export type { RowImportOptions } from './requests/row-import.ts';
export type { RowSelection, SnapshotOption, SourceOption } from './requests/row-options.ts';
export type { CompareOptions, CountOptions, HashOptions, RowExportOptions, SyncOptions } from './requests/row-scan.ts';
export type { UndeleteOptions } from './requests/undelete.ts';
export type { RunOptions } from './requests/validate.ts';
export type { WalStartOptions, WalStopOptions } from './requests/wal.ts';
export { assessSnapshots, type ListedSnapshot, listSnapshots, snapshotInfo, verifySnapshot } from './root-snapshots.ts';
export type { RootOption } from './roots.ts';
export type { Run } from './run.ts';
export {
  type ScanOptions,
  type ScanSource,
  type SnapshotSplit,
  type SplitOptions,
  scanCells,
  scanRows,
  scanText,
  splitSnapshots,
} from './scan.ts';
export type { Applied, ApplyOptions, ScheduleStatus, Schedules } from './schedules/schedules.ts';
export { type ConnectOptions, planExport, Snapferry } from './snapferry.ts';
export type { RunState, RunStatus } from './status.ts';
export { walStatus } from './wal-status.ts';
