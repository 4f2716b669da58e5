import { SnapferryError } from '../../../common/errors.ts';
import type { Timeouts } from '../../../hadoop/channel.ts';
import { getKerberosIdentity, type KerberosIdentity } from '../../../hadoop/kerberos/identity.ts';
import { PROTECTIONS, type ProtectionPolicy } from '../../../hadoop/sasl/protection.ts';
import { parseHadoopDuration, type SiteSettings } from '../../../hadoop/site-files.ts';

export const PRINCIPAL_KEY = 'dfs.namenode.kerberos.principal';
const CONNECT_TIMEOUT_MS = 10_000;
const RESPONSE_TIMEOUT_MS = 60_000;
/** A DataNode waits slightly more than the timeout for the next one in a pipeline, and must report it first. */
const PIPELINE_TIMEOUT_FACTOR = 1.25;

/** The Hadoop settings that apply to a cluster's connections. Roots with equal ones share those connections. */
export interface ClientSettings {
  nameNodeTimeouts: Timeouts;
  dataNodeTimeouts: Timeouts;
  usesHostNames: boolean;
  allowsSimpleAuth: boolean;
  kerberos: KerberosIdentity;
  principal?: string;
  principalPattern?: string;
  rpcProtection: ProtectionSetting;
  transferProtection: ProtectionSetting;
  /** Only then may a secured DataNode on an unprivileged port run without SASL. */
  ignoresSecurePorts: boolean;
}

interface ProtectionSetting {
  key: string;
  allowed: string[];
}

export function readClientSettings(settings: SiteSettings): ClientSettings {
  const isTrue = (key: string): boolean => settings.get(key)?.toLowerCase() === 'true';
  // In Hadoop, 0 disables a timeout.
  const getTimeout = (key: string, defaultMs: number): number => {
    const text = settings.get(key) ?? '0';
    return text === '0' ? defaultMs : parseHadoopDuration(key, text);
  };
  const connectMs = getTimeout('ipc.client.connect.timeout', CONNECT_TIMEOUT_MS);
  const dataNodeMs = getTimeout('dfs.client.socket-timeout', RESPONSE_TIMEOUT_MS) * PIPELINE_TIMEOUT_FACTOR;
  const requiresKerberos = settings.get('hadoop.security.authentication')?.toLowerCase() === 'kerberos';
  return {
    nameNodeTimeouts: { connectMs, responseMs: getTimeout('ipc.client.rpc-timeout.ms', RESPONSE_TIMEOUT_MS) },
    dataNodeTimeouts: { connectMs, responseMs: dataNodeMs },
    usesHostNames: isTrue('dfs.client.use.datanode.hostname'),
    allowsSimpleAuth: !requiresKerberos || isTrue('ipc.client.fallback-to-simple-auth-allowed'),
    kerberos: getKerberosIdentity(settings),
    principal: settings.get(PRINCIPAL_KEY),
    principalPattern: settings.get(`${PRINCIPAL_KEY}.pattern`),
    rpcProtection: readProtection(settings, 'hadoop.rpc.protection'),
    transferProtection: readProtection(settings, 'dfs.data.transfer.protection'),
    ignoresSecurePorts: isTrue('ignore.secure.ports.for.testing'),
  };
}

export function createProtectionPolicy({ key, allowed }: ProtectionSetting, server: string): ProtectionPolicy {
  return {
    allowed,
    createMismatchError: (offered) =>
      new SnapferryError(
        'denied',
        `HDFS at ${server} offers the protection ${offered.join(', ')}, not ${allowed.join(', ')}.`,
        `Set ${key} to the cluster's value.`,
      ),
  };
}

function readProtection(settings: SiteSettings, key: string): ProtectionSetting {
  const allowed = settings.getList(key).map((name) => name.toLowerCase());
  if (allowed.every((name) => PROTECTIONS.some((known) => known === name))) return { key, allowed };
  throw new SnapferryError('usage', `${key} is ${settings.get(key)}; expected some of ${PROTECTIONS.join(', ')}.`);
}
