import type { BackupResult, SnapshotResult } from '../operations/backup/types.ts';
import type { DrillResult } from '../operations/drill/types.ts';
import { type DryRun, dryRunExport } from '../operations/export/dry-run.ts';
import type { Plugins } from '../operations/export/grouping.ts';
import type { MirrorResult } from '../operations/mirror/types.ts';
import type { PruneResult } from '../operations/prune/types.ts';
import type { ReplicaResult } from '../operations/replicate/types.ts';
import type { RestoreAllResult, RestoreResult } from '../operations/restore/types.ts';
import type { RowImportResult } from '../operations/row-import/types.ts';
import type {
  CompareResult,
  CountResult,
  HashResult,
  RowExportResult,
  SyncResult,
} from '../operations/row-scan/types.ts';
import type { UndeleteResult } from '../operations/undelete/types.ts';
import type { Verification } from '../operations/verify/types.ts';
import type { WalStartResult, WalStopResult } from '../operations/wal-archive/types.ts';
import type { ExportResult } from '../repository/record.ts';
import { findSnapshotMobFiles } from '../rows/scan/mob-finder.ts';
import type { TableOption } from './clusters.ts';
import {
  type BackupOptions,
  buildBackupRequest,
  buildSnapshotRequest,
  type SnapshotOptions,
} from './requests/backup.ts';
import type { BackupOption, RecoveryOptions } from './requests/backup-option.ts';
import { buildDrillRequest, type DrillOptions } from './requests/drill.ts';
import { buildExportRequest, type ExportOptions } from './requests/export.ts';
import { buildMirrorRequest, type MirrorOptions } from './requests/mirror.ts';
import { buildPruneRequest, type PruneOptions } from './requests/prune.ts';
import { buildReplicateRequest, type ReplicateOptions } from './requests/replicate.ts';
import { buildRestoreRequest, type RestoreOptions } from './requests/restore.ts';
import { buildRestoreAllRequest, type RestoreAllOptions } from './requests/restore-all.ts';
import { buildRowImportRequest, type RowImportOptions } from './requests/row-import.ts';
import type { SourceOption } from './requests/row-options.ts';
import {
  buildCompareRequest,
  buildCountRequest,
  buildHashRequest,
  buildRowExportRequest,
  buildSyncRequest,
  type CompareOptions,
  type CountOptions,
  type HashOptions,
  type RowExportOptions,
  type SyncOptions,
} from './requests/row-scan.ts';
import { buildUndeleteRequest, type UndeleteOptions } from './requests/undelete.ts';
import type { RunOptions } from './requests/validate.ts';
import { buildVerifyRequest } from './requests/verify.ts';
import {
  buildWalStartRequest,
  buildWalStopRequest,
  type WalStartOptions,
  type WalStopOptions,
} from './requests/wal.ts';
import type { RootOption } from './roots.ts';
import type { Run } from './run.ts';
import type { RunManager } from './run-manager.ts';
import type { Schedules } from './schedules/schedules.ts';
import { openService, type ServiceOptions } from './service.ts';
import type { RunStatus } from './status.ts';

export interface ConnectOptions extends ServiceOptions {
  /** For the embedded worker. A fleet's workers get theirs from `startWorker`. */
  plugins?: Plugins;
  /** Load the worker's code while the embedded server starts. */
  willWork?: boolean;
}

/** A connection to the Temporal service that the `TEMPORAL_*` variables configure, or else to the embedded server. */
export class Snapferry {
  private readonly runManager: RunManager;
  /** The schedules of policies and drills. */
  readonly policies: Schedules;

  private constructor(runManager: RunManager, policies: Schedules) {
    this.runManager = runManager;
    this.policies = policies;
  }

  static async connect(options: ConnectOptions = {}): Promise<Snapferry> {
    const service = await openService(options, () =>
      Promise.all([import('./run-manager.ts'), options.willWork && import('../workers/worker.ts')]),
    );
    const [{ RunManager }, { Schedules }] = await Promise.all([
      import('./run-manager.ts'),
      import('./schedules/schedules.ts'),
    ]);
    const runs = new RunManager(service, options.plugins);
    return new Snapferry(runs, new Schedules(runs, options.onNotice));
  }

  /** The embedded server's addresses. Undefined with a fleet. */
  get embedded(): { address: string; uiUrl: string } | undefined {
    const server = this.runManager.service.embedded?.server;
    return server && { address: server.address, uiUrl: server.uiUrl };
  }

  /** Starts an export, or resumes it if the same one is open. */
  async export(options: ExportOptions): Promise<Run<ExportResult>> {
    return this.runManager.start(buildExportRequest(options), options);
  }

  async createSnapshot(table: TableOption, options: SnapshotOptions = {}): Promise<Run<SnapshotResult>> {
    return this.runManager.start(buildSnapshotRequest(table, options), options);
  }

  /** `*` and `?` in a table name are wildcards. If a table fails, the run fails after attempting all the others. */
  async backup(tables: string | string[], options: BackupOptions): Promise<Run<BackupResult>> {
    return this.runManager.start(buildBackupRequest(tables, options), options);
  }

  /** Metadata that could not be applied is a result, with `metadata.failedCount` above 0. */
  async restore(backup: BackupOption, options: RestoreOptions): Promise<Run<RestoreResult>> {
    return this.runManager.start(buildRestoreRequest(backup, options), options);
  }

  /** Restores every table of `root`, or those selected. A table that fails is a result, with `ok` false. */
  async restoreAll(root: RootOption, options: RestoreAllOptions): Promise<Run<RestoreAllResult>> {
    return this.runManager.start(buildRestoreAllRequest(root, options), options);
  }

  /** Puts back the columns that the backup has and the table no longer shows. It is a preview unless `options.apply` is set. */
  async undelete(
    backup: BackupOption,
    table: TableOption,
    options: UndeleteOptions = {},
  ): Promise<Run<UndeleteResult>> {
    return this.runManager.start(buildUndeleteRequest(backup, table, options), options);
  }

  /** Copies the good backups that `destination` lacks. If one fails, the run fails after attempting all the others. */
  async mirror(source: RootOption, destination: RootOption, options: MirrorOptions = {}): Promise<Run<MirrorResult>> {
    return this.runManager.start(buildMirrorRequest(source, destination, options), options);
  }

  /** Starts a continuous backup. The run ends once each table can be restored to the present, and its archiver continues. */
  async startWal(tables: string | string[], options: WalStartOptions): Promise<Run<WalStartResult>> {
    return this.runManager.start(buildWalStartRequest(tables, options), options);
  }

  /** Completes the tables' logs and stops archiving them. With the last table, the cluster's peer is removed. */
  async stopWal(tables: string | string[], options: WalStopOptions): Promise<Run<WalStopResult>> {
    return this.runManager.start(buildWalStopRequest(tables, options), options);
  }

  async count(source: SourceOption, options: CountOptions = {}): Promise<Run<CountResult>> {
    return this.runManager.start(buildCountRequest(source, options), options);
  }

  /** Writes HashTable's files into `output`, which must be empty. */
  async hash(source: SourceOption, output: RootOption, options: HashOptions = {}): Promise<Run<HashResult>> {
    return this.runManager.start(buildHashRequest(source, output, options), options);
  }

  /** A difference is a result, with `equal` false. With `options.hashes`, `source` may be omitted. */
  async compare(
    source: SourceOption | BackupOption | undefined,
    target: SourceOption,
    options: CompareOptions & RecoveryOptions = {},
  ): Promise<Run<CompareResult>> {
    const stateDirectory = this.runManager.service.embedded?.stateDirectory.directory;
    return this.runManager.start(buildCompareRequest(source, target, options, stateDirectory), options);
  }

  /** Compares, and with `options.apply` repairs the table and compares again. */
  async sync(source: SourceOption, table: TableOption, options: SyncOptions = {}): Promise<Run<SyncResult>> {
    const stateDirectory = this.runManager.service.embedded?.stateDirectory.directory;
    return this.runManager.start(buildSyncRequest(source, table, options, stateDirectory), options);
  }

  /** Reads every byte of a snapshot. Damage to files is a result, with `ok` false. */
  async verify(root: RootOption, name: string, options: RunOptions = {}): Promise<Run<Verification>> {
    const stateDirectory = this.runManager.service.embedded?.stateDirectory.directory;
    return this.runManager.start(buildVerifyRequest(root, name, options, stateDirectory), options);
  }

  /** Applies retention to a backup root and collects its garbage. It is a dry run unless `options.delete` is set. */
  async prune(root: RootOption, options: PruneOptions = {}): Promise<Run<PruneResult>> {
    return this.runManager.start(buildPruneRequest(root, options), options);
  }

  /** Updates `destination` to match a new snapshot of an HDFS directory or an Ozone bucket. */
  async replicate(
    source: RootOption,
    destination: RootOption,
    options: ReplicateOptions = {},
  ): Promise<Run<ReplicaResult>> {
    return this.runManager.start(buildReplicateRequest(source, destination, options), options);
  }

  /** A backup that fails is a result, with `passed` false. */
  async drill(root: RootOption, options: DrillOptions = {}): Promise<Run<DrillResult>> {
    return this.runManager.start(buildDrillRequest(root, options), options);
  }

  /** Writes Export's files, or JSON Lines, into `output`, which must be empty. */
  async exportRows(
    source: SourceOption,
    output: RootOption,
    options: RowExportOptions = {},
  ): Promise<Run<RowExportResult>> {
    return this.runManager.start(buildRowExportRequest(source, output, options), options);
  }

  /** Imports row files into a table, or converts them to HFiles for it. */
  async importRows(
    table: TableOption,
    input: RootOption,
    options: RowImportOptions = {},
  ): Promise<Run<RowImportResult>> {
    return this.runManager.start(buildRowImportRequest(table, input, options), options);
  }

  run<Result = unknown>(workflowId: string): Promise<Run<Result>> {
    return this.runManager.find(workflowId);
  }

  /** Newest first. */
  runs(limit = 20): Promise<RunStatus[]> {
    return this.runManager.list(limit);
  }

  /** Stops this process's workers. Their runs stay open, and repeating the call that started one resumes it. */
  close(): Promise<void> {
    return this.runManager.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

/** A dry run of `export`. It reads both roots from this process and writes nothing. */
export async function planExport(options: ExportOptions): Promise<DryRun> {
  const { job, workflowId } = buildExportRequest(options);
  return dryRunExport(job, workflowId, options.maxRate, findSnapshotMobFiles);
}
