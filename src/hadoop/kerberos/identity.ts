import { userInfo } from 'node:os';
import { SnapferryError } from '../../common/errors.ts';
import type { SiteSettings } from '../site-files.ts';

/** The Kerberos credentials for one cluster. If both are absent, the system's ticket cache or client keytab is used. */
export interface KerberosIdentity {
  /** Paths on the worker. A keytab's first principal is used. */
  keytab?: string;
  ticketCache?: string;
}

export function getKerberosIdentity(settings: SiteSettings): KerberosIdentity {
  return { keytab: settings.get('snapferry.kerberos.keytab'), ticketCache: settings.get('snapferry.kerberos.ccache') };
}

/** The user name that is sent to a cluster without Kerberos. */
export function getSimpleAuthUser(): string {
  try {
    return process.env.HADOOP_USER_NAME || userInfo().username;
  } catch {
    // For example in a container that runs under an arbitrary uid.
    throw new SnapferryError('denied', "The worker's uid has no user name on this host.", 'Set HADOOP_USER_NAME.');
  }
}
