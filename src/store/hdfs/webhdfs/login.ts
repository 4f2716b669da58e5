import { hasKind, ignoreErrorKinds, SnapferryError } from '../../../common/errors.ts';
import { getSimpleAuthUser, type KerberosIdentity } from '../../../hadoop/kerberos/identity.ts';
import type { HdfsAddress } from '../address.ts';
import { hasReason } from '../errors.ts';
import { findToken } from '../tokens.ts';

/** The delay before a failed token renewal is retried. */
const RENEWAL_RETRY_MS = 60_000;

export interface Credentials {
  query: Record<string, string>;
  authorization?: (host: string) => Promise<string>;
}

/** Sends a token request, which requires Kerberos authentication. */
type TokenCall = <T>(method: string, query: Record<string, string>, credentials: Credentials) => Promise<T>;

/**
 * The credentials for one cluster: a user name until the cluster requires more, and then a delegation token.
 * With Kerberos alone, the NameNode would issue a token for every redirect and keep it for a day.
 */
export class Login {
  private readonly address: HdfsAddress;
  private readonly call: TokenCall;
  private credentials: Credentials;
  private renewAt = Number.POSITIVE_INFINITY;
  private expiry = 0;
  private pendingUpdate?: Promise<void>;
  private readonly isGateway: boolean;
  private readonly kerberos: Credentials;

  constructor(address: HdfsAddress, identity: KerberosIdentity, call: TokenCall) {
    this.address = address;
    this.call = call;
    const authorization = async (host: string): Promise<string> =>
      (await import('../../../hadoop/kerberos/gss.ts')).createNegotiateHeader(host, identity);
    this.kerberos = { query: {}, authorization };
    this.isGateway = address.endpoints.some((endpoint) => new URL(endpoint).pathname !== '/webhdfs/v1');
    const password = this.isGateway ? getGatewayCredentials(address) : undefined;
    this.credentials = password ?? { query: { 'user.name': getSimpleAuthUser() } };
  }

  async getCredentials(): Promise<Credentials> {
    if (Date.now() >= this.renewAt) await this.updateCredentials(() => this.renewToken());
    return this.credentials;
  }

  /** Switches to other credentials after `error`, or rethrows it if there are none. */
  async replaceCredentials(rejected: Credentials, error: unknown): Promise<void> {
    if (!hasReason(error, 'Unauthenticated', 'InvalidToken')) throw error;
    if (this.isGateway) {
      throw new SnapferryError('denied', error.message, 'Check SNAPFERRY_KNOX_USER and SNAPFERRY_KNOX_PASSWORD.');
    }
    if (rejected !== this.credentials) return;
    await this.updateCredentials(async () => {
      const supplied = await findToken(this.address);
      if (supplied && supplied !== rejected.query.delegation && (await this.adoptToken(supplied))) return;
      await this.fetchToken().catch((failure) => {
        throw rejected.query.delegation && supplied && hasKind(failure, 'denied') ? error : failure;
      });
    });
  }

  private updateCredentials(operation: () => Promise<void>): Promise<void> {
    this.pendingUpdate ??= operation().finally(() => {
      this.pendingUpdate = undefined;
    });
    return this.pendingUpdate;
  }

  private async fetchToken(): Promise<void> {
    type Result = { Token?: { urlString: string } | null };
    const { Token } = await this.call<Result>('GET', { op: 'GETDELEGATIONTOKEN' }, this.kerberos);
    if (Token) await this.adoptToken(Token.urlString);
    // Only the web port is secured, so the cluster issues no tokens.
    else this.credentials = this.kerberos;
  }

  /** Returns false if the token is known to be invalid. */
  private async adoptToken(token: string): Promise<boolean> {
    try {
      this.expiry = await this.requestRenewal(token);
    } catch (error) {
      if (hasReason(error, 'InvalidToken')) return false;
      if (!(error instanceof SnapferryError)) throw error;
      // Renewal needs Kerberos credentials of the renewer. Without them the token is used until it expires.
      this.expiry = 0;
    }
    this.credentials = { query: { delegation: token } };
    this.renewAt = this.expiry ? (Date.now() + this.expiry) / 2 : Date.now() + RENEWAL_RETRY_MS;
    return true;
  }

  private async renewToken(): Promise<void> {
    const [token, previousExpiry] = [this.credentials.query.delegation, this.expiry];
    this.renewAt = Date.now() + RENEWAL_RETRY_MS;
    if (!token || !(await this.adoptToken(token)) || this.expiry === 0 || this.expiry > previousExpiry) return;
    // The token has reached its maximum lifetime.
    this.renewAt = Number.POSITIVE_INFINITY;
    await ignoreErrorKinds(this.fetchToken(), 'denied', 'unavailable');
  }

  private async requestRenewal(token: string): Promise<number> {
    return (await this.call<{ long: number }>('PUT', { op: 'RENEWDELEGATIONTOKEN', token }, this.kerberos)).long;
  }
}

function getGatewayCredentials({ url, endpoints }: HdfsAddress): Credentials | undefined {
  const { SNAPFERRY_KNOX_USER: user, SNAPFERRY_KNOX_PASSWORD: password = '' } = process.env;
  if (!user) return undefined;
  if (endpoints.some((endpoint) => endpoint.startsWith('http:'))) {
    throw new SnapferryError('refused', `The password for ${url} would be sent unencrypted.`, 'Use swebhdfs://.');
  }
  const header = `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}`;
  return { query: {}, authorization: async () => header };
}
