// Creates or replaces a table from an imported snapshot.

import { SnapferryError } from '../../common/errors.ts';
import { Admin, NO_TTL } from '../../hbase/rpc/admin.ts';
import { Cluster } from '../../hbase/rpc/cluster.ts';
import { findClusterRoot } from '../../hbase/rpc/cluster-root.ts';
import { LiveTable } from '../../hbase/rpc/live-table.ts';
import { ensureNamespace } from '../../hbase/rpc/namespaces.ts';
import { parseTableName } from '../../hbase/snapshot/layout.ts';
import { readManifest } from '../../hbase/snapshot/manifest.ts';
import { hasListedStoreFiles, isMobFamily, type TableSchema } from '../../hbase/snapshot/schema.ts';
import { openSnapshot, type Snapshot } from '../../hbase/snapshot/snapshot.ts';
import type { ExportContext } from '../export/context.ts';
import type { SourceSnapshotInfo } from '../export/source.ts';
import type { CloneJob } from '../export/types.ts';
import { MobRewriter } from './mob-rewrite.ts';
import { isCloneOf } from './restore-marker.ts';
import type { CloneTargetState, ReplaceStep } from './types.ts';

export class TableCloner {
  private readonly context: ExportContext;
  private readonly admin: Admin;
  private readonly clone: CloneJob;

  constructor(context: ExportContext, onWaiting: (reason: string) => void) {
    this.context = context;
    const { job, signal } = context;
    this.clone = job.clone as CloneJob;
    this.admin = new Admin(new Cluster({ ...this.clone.cluster, root: job.destination }, signal, onWaiting), onWaiting);
  }

  /** Validates everything that can be known before the import starts. */
  async checkPreconditions(sourceInfo: SourceSnapshotInfo): Promise<CloneTargetState> {
    const { admin, clone, context } = this;
    const { job, source, destination } = context;
    await findClusterRoot(admin.cluster);
    const state = await admin.getTableState(clone.table);
    const exists = state !== undefined && !clone.isResumed;
    if (exists && !clone.replace) {
      const replaceHint = sourceInfo.table === clone.table ? ', or add --replace to roll it back to the backup' : '';
      throw this.createTableExistsError(`Choose another name${replaceHint}.`);
    }
    if (exists && sourceInfo.table !== clone.table)
      throw this.createTableExistsError(
        `--replace can roll back only the snapshot's own table, which is ${sourceInfo.table}.`,
      );
    // A snapshot's owner needs no admin rights for its own table, and only the master can check ownership.
    const snapshot = await openSnapshot(source, job.snapshot);
    const { owner, table } = snapshot.description;
    if (!(owner && table === clone.table)) await admin.checkIsAdmin(`restore ${clone.table}`);
    const schema = await readSchema(snapshot);
    if (exists) this.checkStoreFileTracker(schema, await admin.getTableSchema(clone.table));
    return {
      exists,
      isInPlace: source.url === destination.url && job.snapshot === job.target,
      isDisabled: state === 'DISABLED',
      hasMobFamily: schema?.families.some(isMobFamily),
    };
  }

  createMobRewriter(): MobRewriter {
    return new MobRewriter(this.admin, this.clone.table, this.context.destination);
  }

  setAttributes(attributes: Record<string, string | null>): Promise<void> {
    return this.admin.setTableAttributes(this.clone.table, attributes);
  }

  async createTable(): Promise<void> {
    const { admin, clone, context } = this;
    await ensureNamespace(admin, parseTableName(clone.table).namespace);
    await admin.cloneIfAbsent(context.job.target, clone.table, `${context.run.id} clone`);
    const imported = await openSnapshot(context.destination, context.job.target);
    if (await isCloneOf(new LiveTable(admin.cluster, clone.table), imported)) return;
    throw this.createTableExistsError(
      'Another client created it while the snapshot was imported. Choose another name.',
    );
  }

  async runReplaceStep(step: ReplaceStep, safetySnapshot: string): Promise<void> {
    const { admin, context } = this;
    const { table } = this.clone;
    const nonceKey = `${context.run.id} ${step}`;
    // The import may have taken hours since `checkPreconditions`.
    if (step === 'disable') this.checkStoreFileTracker(await admin.getTableSchema(table));
    if (step === 'disable' || step === 'enable') await admin.setEnabled(table, step === 'enable');
    else if ((await admin.getTableState(table)) !== 'DISABLED') {
      // It may have received writes that no snapshot contains.
      throw new SnapferryError(
        'refused',
        `Another client enabled ${table} during the restore, so it was left unchanged.`,
        'Run the command again.',
      );
    }
    if (step === 'save')
      await admin.takeSnapshot({ name: safetySnapshot, table, ttlSeconds: NO_TTL }, `${nonceKey} ${safetySnapshot}`);
    else if (step === 'roll back') await admin.restoreSnapshot({ name: context.job.target, table }, nonceKey);
    else if (step === 'undo') await admin.restoreSnapshot({ name: safetySnapshot, table }, nonceKey);
    else if (step === 'enable') await this.listRegions();
  }

  /** HBASE-30049: a rollback archives store files but leaves them in the tracker's list, so the regions never open again. */
  private checkStoreFileTracker(...schemas: (TableSchema | undefined)[]): void {
    if (!schemas.some((schema) => schema && hasListedStoreFiles(schema))) return;
    throw new SnapferryError(
      'refused',
      `Table ${this.clone.table} or its backup uses the FILE store file tracker. HBase's rollback can leave such a table permanently offline (HBASE-30049).`,
      'Restore under another name, or drop the table and restore it, or repair it in place with: snapferry sync --apply --do-deletes',
    );
  }

  private listRegions(): ReturnType<LiveTable['listRegions']> {
    return new LiveTable(this.admin.cluster, this.clone.table).listRegions();
  }

  private createTableExistsError(hint: string): SnapferryError {
    return new SnapferryError('exists', `${this.admin.cluster.url} already has a table ${this.clone.table}.`, hint);
  }
}

async function readSchema(snapshot: Snapshot): Promise<TableSchema | undefined> {
  for await (const entry of readManifest(snapshot, { allowGaps: true })) if ('schema' in entry) return entry.schema;
  return undefined;
}
