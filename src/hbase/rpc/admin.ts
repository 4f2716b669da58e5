import { hash } from 'node:crypto';
import { ignoreErrorKinds, SnapferryError } from '../../common/errors.ts';
import { hbase } from '../../generated/hbase.js';
import { parseDescription, type SnapshotDescription } from '../snapshot/description.ts';
import { decodeTableName, encodeTableName } from '../snapshot/layout.ts';
import { type TableSchema, toSchema } from '../snapshot/schema.ts';
import type { Cluster } from './cluster.ts';
import type { Method, ReplyWithCells } from './connection.ts';
import { createRemoteError, isException } from './errors.ts';
import { MASTER } from './methods.ts';

type TableState = keyof typeof hbase.TableStateReply.State;

export interface SnapshotRequest {
  name: string;
  table: string;
  skipFlush?: boolean;
  /** Undefined selects the cluster's default. `NO_TTL` disables expiry. */
  ttlSeconds?: number;
}

export const NO_TTL = -1;

type ProcedureHandle = hbase.Procedure.$Properties;

/** The master retries forever a clone that cannot write its directories, and reports the cause only in its log. */
const PROCEDURE_TIMEOUT_MS = 3600_000;
const REPORT_AFTER_MS = 30_000;

/**
 * Master RPCs. Every mutation is idempotent, so it can be retried after a lost reply or a crash. The `idempotencyKey` must
 * be the same for all retries of one mutation: the master deduplicates by its nonce.
 */
export class Admin {
  readonly cluster: Cluster;
  private readonly onWaiting?: (reason: string) => void;

  constructor(cluster: Cluster, onWaiting?: (reason: string) => void) {
    this.cluster = cluster;
    this.onWaiting = onWaiting;
  }

  /** Excludes system tables. */
  async listTables(): Promise<string[]> {
    return (await this.call(MASTER.tableNames, {})).tableNames.map(decodeTableName);
  }

  /** Returns undefined if the table does not exist. */
  async getTableState(table: string): Promise<TableState | undefined> {
    const reply = await ignoreErrorKinds(
      this.call(MASTER.tableState, { tableName: encodeTableName(table) }),
      'not-found',
    );
    return reply && (hbase.TableStateReply.State[reply.tableState.state] as TableState);
  }

  async getTableSchema(table: string): Promise<TableSchema> {
    const [schema] = (await this.call(MASTER.tableSchemas, { tableNames: [encodeTableName(table)] })).schemas;
    if (schema) return toSchema(schema);
    throw createTableNotFoundError(this.cluster, table);
  }

  /** Omits the tables that do not exist. */
  async findTableSchemas(tables: string[]): Promise<Map<string, TableSchema>> {
    // An empty list would select all tables.
    if (tables.length === 0) return new Map();
    const { schemas } = await this.call(MASTER.tableSchemas, { tableNames: tables.map(encodeTableName) });
    return new Map(schemas.map((schema) => [decodeTableName(schema.tableName as hbase.TableName), toSchema(schema)]));
  }

  /** Sets table attributes, removes those that are null, and waits until the regions have reopened. */
  async setTableAttributes(table: string, values: Record<string, string | null>): Promise<void> {
    const tableName = encodeTableName(table);
    const [schema] = (await this.call(MASTER.tableSchemas, { tableNames: [tableName] })).schemas;
    if (!schema) throw createTableNotFoundError(this.cluster, table);
    const isUnchanged = (key: string): boolean => !Object.hasOwn(values, key);
    const tableSchema = {
      ...schema,
      attributes: [
        ...(schema.attributes ?? []).filter(({ first }) => isUnchanged(Buffer.from(first).toString())),
        ...Object.entries(values).flatMap(([key, value]) =>
          value === null ? [] : { first: Buffer.from(key), second: Buffer.from(value) },
        ),
      ],
      configuration: schema.configuration?.filter(({ name }) => isUnchanged(name)),
    };
    await this.waitForProcedure(await this.call(MASTER.modifyTable, { tableName, tableSchema }), `Table ${table}`);
  }

  async listSnapshots(): Promise<SnapshotDescription[]> {
    return (await this.call(MASTER.snapshots, {})).snapshots.map(parseDescription);
  }

  async findSnapshot(name: string): Promise<SnapshotDescription | undefined> {
    return (await this.listSnapshots()).find((snapshot) => snapshot.name === name);
  }

  /** Like `findSnapshot`, but waits for a snapshot in progress. */
  async awaitSnapshot(name: string): Promise<SnapshotDescription | undefined> {
    const checkDone = (): Promise<hbase.SnapshotDoneReply> => this.call(MASTER.isSnapshotDone, { snapshot: { name } });
    await this.waitUntil(
      `Snapshot ${name}`,
      async () => (await ignoreErrorKinds(checkDone(), 'not-found', 'refused'))?.done !== false,
    );
    return this.findSnapshot(name);
  }

  /** `purpose` completes "may not". A cluster without access control rejects HasUserPermissions. */
  async checkIsAdmin(purpose: string): Promise<void> {
    const request = this.call(MASTER.hasPermissions, { permissions: [{ type: 1, global: { actions: [4] } }] });
    if ((await ignoreErrorKinds(request, 'refused'))?.granted[0] !== false) return;
    // HasUserPermissions reads only hbase:acl. GetLocks is read-only, requires global ADMIN, and asks every authorizer.
    if (await ignoreErrorKinds(this.call(MASTER.locks, {}), 'denied')) return;
    throw new SnapferryError(
      'denied',
      `This worker's user may not ${purpose} on ${this.cluster.url}: that requires the global ADMIN permission.`,
      "In HBase's shell: grant 'USER', 'A'",
    );
  }

  /** Adopts an existing snapshot of that name and table, so check that the name is unused before the first attempt. */
  async takeSnapshot(
    { name, table, skipFlush, ttlSeconds }: SnapshotRequest,
    idempotencyKey: string,
  ): Promise<SnapshotDescription> {
    const { SKIPFLUSH, FLUSH } = hbase.SnapshotDescription.Type;
    const snapshot = { name, table, type: skipFlush ? SKIPFLUSH : FLUSH, ttl: ttlSeconds };
    const started = await this.cluster.runWithRetries(async () => {
      const isKnown = await ignoreErrorKinds(this.cluster.callMaster(MASTER.isSnapshotDone, { snapshot }), 'not-found');
      if (isKnown) return {};
      // HBase 2.6.3 and 2.6.4 pass coprocessors a null descriptor for a missing table, which aborts the master
      // (RANGER-5763). Checked on every attempt, so that a retry never carries the request to the next master.
      if (!(await this.getTableState(table))) throw createTableNotFoundError(this.cluster, table);
      return this.cluster.callMaster(MASTER.snapshot, { snapshot, ...buildNonce(idempotencyKey) });
    });
    await this.waitForProcedure(started, `Snapshot ${name}`);
    const created = await this.awaitSnapshot(name);
    if (created?.table === table) return created;
    if (created)
      throw new SnapferryError('exists', `${this.cluster.url} has a snapshot ${name} of table ${created.table}.`);
    throw new SnapferryError('refused', `Snapshot ${name} of ${table} failed.`, "See the master's log for the cause.");
  }

  /** Succeeds if it does not exist. */
  async deleteSnapshot(name: string): Promise<void> {
    await ignoreErrorKinds(this.call(MASTER.deleteSnapshot, { snapshot: { name } }), 'not-found');
  }

  /** Does nothing if the table exists, because the same RPC would then restore the snapshot over it. */
  async cloneIfAbsent(name: string, table: string, idempotencyKey: string): Promise<void> {
    const request = { snapshot: { name, table }, ...buildNonce(idempotencyKey) };
    const started = await this.cluster.runWithRetries(async () =>
      (await this.getTableState(table)) ? {} : this.cluster.callMaster(MASTER.restoreSnapshot, request),
    );
    await this.waitForProcedure(started, `The clone ${table}`);
    await this.waitForStableState(table);
  }

  /** Restores a snapshot over its table, which must be disabled. */
  async restoreSnapshot(
    { name, table }: Pick<SnapshotDescription, 'name' | 'table'>,
    idempotencyKey: string,
  ): Promise<void> {
    const operation = `The restore of ${table}`;
    let attemptCount = 0;
    // Retry if the result has expired or an earlier restore is running, with a new nonce since the master caches failures.
    await this.waitUntil(operation, async () => {
      const request = { snapshot: { name, table }, ...buildNonce(`${idempotencyKey} ${++attemptCount}`) };
      try {
        return await this.waitForProcedure(await this.call(MASTER.restoreSnapshot, request), operation);
      } catch (error) {
        if (isException(error, 'RestoreSnapshotException') && /already in progress/.test(error.remoteMessage))
          return false;
        throw error;
      }
    });
  }

  async setEnabled(table: string, enabled: boolean): Promise<void> {
    const [method, targetState] = enabled ? [MASTER.enableTable, 'ENABLED'] : [MASTER.disableTable, 'DISABLED'];
    while ((await this.waitForStableState(table)) !== targetState) {
      try {
        await this.waitForProcedure(await this.call(method, { tableName: encodeTableName(table) }), `Table ${table}`);
      } catch (error) {
        if (!isException(error, 'TableNotEnabledException', 'TableNotDisabledException')) throw error;
      }
    }
  }

  /** Succeeds if it does not exist. */
  async dropTable(table: string): Promise<void> {
    const drop = async (): Promise<void> => {
      await this.setEnabled(table, false);
      await this.waitForProcedure(
        await this.call(MASTER.deleteTable, { tableName: encodeTableName(table) }),
        `Table ${table}`,
      );
    };
    await ignoreErrorKinds(drop(), 'not-found');
  }

  /** Polls `isDone` with increasing intervals, for up to an hour. */
  async waitUntil(operation: string, isDone: () => Promise<boolean>): Promise<void> {
    for (const startTime = performance.now(); !(await isDone());) {
      const elapsedMs = performance.now() - startTime;
      const hint = "See the master's log for the cause. HBase's user needs write access to everything under archive/.";
      if (elapsedMs > PROCEDURE_TIMEOUT_MS)
        throw new SnapferryError('denied', `${operation} did not complete within 1 hour.`, hint);
      if (elapsedMs > REPORT_AFTER_MS)
        this.onWaiting?.(`${operation}: waiting for the master. If this persists, see its log.`);
      await this.cluster.sleep(Math.min(25 + elapsedMs / 10, 2000));
    }
  }

  private async waitForStableState(table: string): Promise<TableState> {
    let state: TableState | undefined;
    await this.waitUntil(`Table ${table}`, async () => {
      state = await this.getTableState(table);
      return state !== 'ENABLING' && state !== 'DISABLING';
    });
    if (state) return state;
    throw createTableNotFoundError(this.cluster, table);
  }

  /** Waits for a procedure and throws its failure. Returns false if the master no longer has its result. */
  async waitForProcedure({ procId }: ProcedureHandle, operation: string): Promise<boolean> {
    const { RUNNING, NOT_FOUND } = hbase.ProcedureReply.State;
    let isKnown = true;
    if (procId === undefined || procId === null) return isKnown;
    await this.waitUntil(operation, async () => {
      const { state, failure } = await this.call(MASTER.procedureResult, { procId });
      if (failure) {
        const error = createRemoteError(this.cluster.url, failure.cause?.className ?? '', failure.cause?.message ?? '');
        // A retry with the same nonce would return the cached failure.
        throw error.kind === 'unavailable'
          ? new SnapferryError('refused', error.message, 'Run the command again.')
          : error;
      }
      isKnown = state !== NOT_FOUND;
      return state !== RUNNING;
    });
    return isKnown;
  }

  /** Retries, so `method` must be idempotent. */
  call<Request, Reply>(method: Method<Request, Reply>, request: Request): Promise<ReplyWithCells<Reply>> {
    return this.cluster.runWithRetries(() => this.cluster.callMaster(method, request));
  }
}

export function createTableNotFoundError({ url }: Pick<Cluster, 'url'>, table: string): SnapferryError {
  return new SnapferryError('not-found', `${url} has no table ${table}.`, 'Check its name and its namespace.');
}

function buildNonce(idempotencyKey: string): { nonceGroup: number; nonce: number } {
  const digest = hash('sha256', idempotencyKey, 'buffer');
  // A nonce of 0 means no nonce.
  return { nonceGroup: digest.readUIntBE(0, 6) + 1, nonce: digest.readUIntBE(6, 6) + 1 };
}
