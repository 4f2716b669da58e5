// The grants in hbase:acl, through the master.
import type { hbase } from '../../generated/hbase.js';
import { encodeTableName } from '../snapshot/layout.ts';
import type { Admin } from './admin.ts';
import { isException } from './errors.ts';
import type { MetadataScope } from './metadata-scope.ts';
import { MASTER } from './methods.ts';

export interface AclEntry {
  /** A user, or `@group`. */
  user: string;
  /** As in HBase's shell, in the order of `ALL_ACTIONS`. */
  actions: string;
  family?: string;
  qualifier?: string;
}

/** The index of a letter is the action's number in HBase's messages. */
export const ALL_ACTIONS = 'RWXCA';

/** Returns undefined if the cluster has no AccessController. Requires ADMIN on `scope`, which need not exist. */
export async function readAcl(admin: Admin, scope: MetadataScope): Promise<AclEntry[] | undefined> {
  if (!(await admin.getTableState('hbase:acl'))) return undefined;
  try {
    const { userPermissions } = await admin.call(MASTER.userPermissions, encodeScope(scope));
    return userPermissions.map(decodeEntry).filter(({ actions }) => actions !== '');
  } catch (error) {
    // hbase:acl remains when the coprocessor is removed.
    if (isException(error, 'DoNotRetryIOException') && /AccessController is not loaded/.test(error.remoteMessage))
      return undefined;
    throw error;
  }
}

/** Replaces the user's actions on that table, column or namespace. */
export async function grantAccess(admin: Admin, scope: MetadataScope, entry: AclEntry): Promise<void> {
  const { type, tableName, namespace: name } = encodeScope(scope);
  const { user, family, qualifier } = entry;
  const actions = [...entry.actions].map((letter) => ALL_ACTIONS.indexOf(letter));
  const target = tableName ? { table: { tableName, family, qualifier, actions } } : { namespace: { name, actions } };
  await admin.call(MASTER.grant, { userPermission: { user, permission: { type, ...target } } });
}

/** Only a superuser may grant to a superuser, who has every right without a grant. */
export function isGrantToSuperuser(error: unknown): boolean {
  return isException(error, 'AccessDeniedException') && /superusers's or supergroups's/.test(error.remoteMessage);
}

function encodeScope({ table, namespace }: MetadataScope): hbase.UserPermissionsRequest.$Properties & { type: number } {
  if (table !== undefined) return { type: 3, tableName: encodeTableName(table) };
  return { type: namespace === undefined ? 1 : 2, namespace };
}

function decodeEntry({ user, permission }: hbase.UserPermission.$Properties): AclEntry {
  const { table, namespace, global } = permission;
  const numbers = (table ?? namespace ?? global)?.actions ?? [];
  return {
    user,
    actions: [...ALL_ACTIONS].filter((_, number) => numbers.includes(number)).join(''),
    family: table?.family ?? undefined,
    qualifier: table?.qualifier ?? undefined,
  };
}
