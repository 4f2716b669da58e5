// Applies the metadata of backups to a cluster. It only adds, and whatever the cluster defines takes precedence.
import { hasKind, ignoreErrorKinds } from '../../common/errors.ts';
import { type AclEntry, isGrantToSuperuser, readAcl } from '../../hbase/rpc/acl.ts';
import type { Admin } from '../../hbase/rpc/admin.ts';
import { describeScope } from '../../hbase/rpc/metadata-scope.ts';
import { ensureNamespace, listNamespaceNames } from '../../hbase/rpc/namespaces.ts';
import { parseTableName } from '../../hbase/snapshot/layout.ts';
import { openSnapshot } from '../../hbase/snapshot/snapshot.ts';
import { type BackupMetadata, readBackupMetadata, type ScopeMetadata } from '../../repository/backup-metadata.ts';
import { readMatchingRecord } from '../../repository/backups.ts';
import type { BackupRecord } from '../../repository/record.ts';
import type { Store } from '../../store/store.ts';
import {
  createAclAccessor,
  createQuotaAccessor,
  createSettingAccessor,
  type EntryAccessor,
} from './metadata-entries.ts';
import { addUnapplied, createMetadataResult, type MetadataResult, type MetadataTarget } from './types.ts';

/** The errors that concern one entry. Any other one fails the attempt. */
const ENTRY_ERROR_KINDS = ['denied', 'refused', 'not-found', 'damaged'] as const;
/** These could reject a clone, if the limit was lowered after the tables had grown. */
const NAMESPACE_LIMIT_PREFIX = 'hbase.namespace.quota.';

export class MetadataRestorer {
  /** Set by `applyAll`. */
  hasFailedGrants = false;
  private readonly admin: Admin;
  private readonly source: Store;
  private readonly isDryRun: boolean;
  private readonly result = createMetadataResult();
  /** One backup has the metadata of many namespaces. */
  private lastLoaded?: { snapshot: string; record?: BackupRecord; metadata?: BackupMetadata };

  constructor(admin: Admin, source: Store, isDryRun = false) {
    this.admin = admin;
    this.source = source;
    this.isDryRun = isDryRun;
  }

  /**
   * Returns `targets` with what the cluster defines for each, before the restore changes it. A namespace is in use if it
   * exists. With `ownTables`, a namespace or the cluster is in use only if it has some other table.
   */
  async inspectTargets(targets: MetadataTarget[], ownTables?: Set<string>): Promise<MetadataTarget[]> {
    const { admin } = this;
    const otherTables = ownTables && (await admin.listTables()).filter((table) => !ownTables.has(table));
    const usedNamespaces = new Set(
      otherTables?.map((table) => parseTableName(table).namespace) ?? (await listNamespaceNames(admin)),
    );
    const inspected: MetadataTarget[] = [];
    for (const target of targets) {
      const { table, namespace } = target;
      const isShared = namespace === undefined ? usedNamespaces.size > 0 : usedNamespaces.has(namespace);
      const acl = await ignoreErrorKinds(readAcl(admin, target), ...ENTRY_ERROR_KINDS);
      inspected.push({ isInUse: table === undefined && isShared, hasAcl: Boolean(acl?.length), ...target });
    }
    return inspected;
  }

  /** Settings such as a region server group must be there before the tables. `applyAll` reports any failure. */
  async createNamespaces(targets: MetadataTarget[]): Promise<void> {
    for (const target of targets) {
      const { namespace } = target;
      if (namespace === undefined) continue;
      const saved = await ignoreErrorKinds(this.readSaved(target), ...ENTRY_ERROR_KINDS);
      const settings = Object.entries(saved?.settings ?? {}).filter(([key]) => !key.startsWith(NAMESPACE_LIMIT_PREFIX));
      await ignoreErrorKinds(
        ensureNamespace(this.admin, namespace, Object.fromEntries(settings)),
        ...ENTRY_ERROR_KINDS,
      );
      await ignoreErrorKinds(ensureNamespace(this.admin, namespace), ...ENTRY_ERROR_KINDS);
    }
  }

  async applyAll(targets: MetadataTarget[]): Promise<MetadataResult> {
    for (const target of targets) {
      try {
        await this.applyTarget(target);
      } catch (error) {
        this.addFailures(target, ['all metadata'], error);
        this.hasFailedGrants = true;
      }
    }
    return this.result;
  }

  private async applyTarget(target: MetadataTarget): Promise<void> {
    const { admin } = this;
    const saved = await this.readSaved(target);
    if (!saved) return;
    if (target.namespace !== undefined && !this.isDryRun) await ensureNamespace(admin, target.namespace);
    await this.applyEntries(target, Object.entries(saved.settings ?? {}), createSettingAccessor(admin, target));
    await this.applyEntries(target, saved.quotas, createQuotaAccessor(admin, target));
    if (saved.acl.length === 0) return;
    const aclAccessor = createAclAccessor(admin, target, saved.acl, await this.readOriginalAcl(target));
    const { failedCount } = this.result;
    await this.applyEntries(target, saved.acl, aclAccessor);
    this.hasFailedGrants ||= this.result.failedCount > failedCount;
  }

  private async applyEntries<Entry>(
    target: MetadataTarget,
    entries: Entry[],
    { describe, read, findKeepReason, write }: EntryAccessor<Entry>,
  ): Promise<void> {
    if (entries.length === 0) return;
    const { result } = this;
    const scope = describeScope(target);
    const current = await read().catch((error) => this.addFailures(target, entries.map(describe), error));
    if (!current) return;
    const present = new Set(current.map(describe));
    const written: string[] = [];
    for (const entry of entries) {
      const item = describe(entry);
      const keepReason = findKeepReason(entry, current);
      if (present.has(item)) result.appliedCount++;
      else if (keepReason) addUnapplied(result, { scope, item, outcome: 'withheld', reason: keepReason });
      else if (this.isDryRun) result.appliedCount++;
      else {
        await write(entry).then(
          () => written.push(item),
          (error) =>
            isGrantToSuperuser(error)
              ? addUnapplied(result, { scope, item, outcome: 'withheld', reason: 'A superuser needs no grant.' })
              : this.addFailures(target, [item], error),
        );
      }
    }
    const readBack = new Set(written.length > 0 ? (await read()).map(describe) : []);
    for (const item of written) {
      if (readBack.has(item)) result.appliedCount++;
      else
        addUnapplied(result, {
          scope,
          item,
          outcome: 'failed',
          reason: 'The master accepted it, but does not list it.',
        });
    }
  }

  /** A copy under another name must not restore a grant that was revoked on the table itself. */
  private async readOriginalAcl({ table }: MetadataTarget): Promise<AclEntry[] | undefined> {
    const original = this.lastLoaded?.record?.table;
    if (table === undefined || original === undefined || original === table) return undefined;
    return (await this.admin.getTableState(original)) && readAcl(this.admin, { table: original });
  }

  private async readSaved({ snapshot, table, namespace }: MetadataTarget): Promise<ScopeMetadata | undefined> {
    if (this.lastLoaded?.snapshot !== snapshot) {
      const { creationTime } = (await openSnapshot(this.source, snapshot)).description;
      const record = await readMatchingRecord(this.source, snapshot, creationTime);
      this.lastLoaded = { snapshot, record, metadata: await readBackupMetadata(this.source, record) };
    }
    const { metadata } = this.lastLoaded;
    if (table !== undefined) return metadata?.table;
    return namespace === undefined ? metadata?.cluster : metadata?.namespaces.find(({ name }) => name === namespace);
  }

  private addFailures(target: MetadataTarget, items: string[], error: unknown): undefined {
    if (!hasKind(error, ...ENTRY_ERROR_KINDS)) throw error;
    const { kind, message: reason } = error;
    for (const item of items)
      addUnapplied(this.result, { scope: describeScope(target), item, outcome: 'failed', reason, kind });
  }
}
