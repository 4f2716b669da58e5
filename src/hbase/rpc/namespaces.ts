import { ignoreErrorKinds } from '../../common/errors.ts';
import type { hbase } from '../../generated/hbase.js';
import type { Admin } from './admin.ts';
import { MASTER } from './methods.ts';

export type NamespaceSettings = Record<string, string>;

/** Returns the settings by namespace. With access control, the master omits those on which the user lacks ADMIN. */
export async function readNamespaces(admin: Admin): Promise<Map<string, NamespaceSettings>> {
  const { namespaces } = await admin.call(MASTER.namespaces, {});
  return new Map(
    namespaces.map(({ name, settings }) => [
      name,
      Object.fromEntries((settings ?? []).map((setting) => [setting.name, setting.value])),
    ]),
  );
}

/** Needs no permission, except before HBase 2.3. */
export async function listNamespaceNames(admin: Admin): Promise<string[]> {
  const reply = await ignoreErrorKinds(admin.call(MASTER.namespaceNames, {}), 'refused');
  return reply?.names ?? [...(await readNamespaces(admin)).keys()];
}

/** Leaves an existing namespace unchanged. */
export async function ensureNamespace(admin: Admin, name: string, settings: NamespaceSettings = {}): Promise<void> {
  if (name === 'default' || (await listNamespaceNames(admin)).includes(name)) return;
  const creation = admin.call(MASTER.createNamespace, encodeNamespace(name, settings));
  await ignoreErrorKinds(
    creation.then((started) => admin.waitForProcedure(started, `Namespace ${name}`)),
    'exists',
  );
}

/** Replaces all settings of the namespace. */
export async function setNamespaceSettings(admin: Admin, name: string, settings: NamespaceSettings): Promise<void> {
  const started = await admin.call(MASTER.modifyNamespace, encodeNamespace(name, settings));
  await admin.waitForProcedure(started, `Namespace ${name}`);
}

function encodeNamespace(name: string, settings: NamespaceSettings): hbase.NamespaceRequest.$Properties {
  return { namespace: { name, settings: Object.entries(settings).map(([key, value]) => ({ name: key, value })) } };
}
