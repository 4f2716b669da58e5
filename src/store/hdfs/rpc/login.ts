import { hasKind, SnapferryError } from '../../../common/errors.ts';
import type { hadoop } from '../../../generated/hadoop.js';
import { parseEndpoint } from '../../../hadoop/channel.ts';
import {
  authenticateWithTicket,
  authenticateWithToken,
  negotiateMethods,
  selectSimple,
} from '../../../hadoop/ipc/authentication.ts';
import { type Authenticator, IpcConnection, RemoteException } from '../../../hadoop/ipc/connection.ts';
import { getSimpleAuthUser } from '../../../hadoop/kerberos/identity.ts';
import { parseToken, type Token } from '../../../hadoop/token-formats.ts';
import type { HdfsAddress } from '../address.ts';
import { findToken } from '../tokens.ts';
import { type ClientSettings, createProtectionPolicy, PRINCIPAL_KEY } from './client-settings.ts';
import { NAMENODE, NAMENODE_PROTOCOL, toNumber } from './methods.ts';

/** The delay before a failed token renewal is retried. */
const RENEWAL_RETRY_MS = 60_000;

/** Logs in to one cluster's NameNodes: with a user name if they accept that, else a supplied token, else Kerberos. */
export class Login {
  /** Known after the first connection. */
  isSecure = false;
  /** The supplied token that the last connection used. */
  token?: Token;
  private readonly address: HdfsAddress;
  private readonly settings: ClientSettings;
  private rejected?: { token?: Token; error: RemoteException };
  private renewAt = 0;
  private expiryTime = 0;

  constructor(address: HdfsAddress, settings: ClientSettings) {
    this.address = address;
    this.settings = settings;
  }

  connect(server: string, mayUseToken = true): IpcConnection {
    const authenticate: Authenticator = (transport) => this.authenticate(transport, server, mayUseToken);
    return new IpcConnection(parseEndpoint(server), NAMENODE_PROTOCOL, this.settings.nameNodeTimeouts, authenticate);
  }

  /** Returns true if `error` rejects the supplied token. The next connection rereads the file, or uses Kerberos. */
  recordRejection(error: unknown): boolean {
    if (!(error instanceof RemoteException) || error.exception !== 'InvalidToken') return false;
    // A standby that does not know a token reports it this way too.
    if (error.message.includes('StandbyException')) return false;
    this.rejected = { token: this.token ?? this.rejected?.token, error };
    return true;
  }

  /** Renews the supplied token at half its life. That needs its renewer's Kerberos credentials, so it may fail. */
  async renewTokenIfDue(server: string): Promise<void> {
    if (!this.token || Date.now() < this.renewAt) return;
    this.renewAt = Date.now() + RENEWAL_RETRY_MS;
    const connection = this.connect(server, false);
    const reply = await connection
      .call(NAMENODE.renewDelegationToken, { token: toMessage(this.token) })
      .catch(() => {});
    connection.close();
    // An expiry time that stays the same is the token's maximum.
    if (!reply || toNumber(reply.expiryTime) === this.expiryTime) return;
    this.expiryTime = toNumber(reply.expiryTime);
    this.renewAt = (Date.now() + this.expiryTime) / 2;
  }

  private async authenticate(
    transport: Parameters<Authenticator>[0],
    server: string,
    mayUseToken: boolean,
  ): ReturnType<Authenticator> {
    const { allowsSimpleAuth, kerberos, principal, principalPattern, rpcProtection } = this.settings;
    const offered = await negotiateMethods(transport);
    if (offered.SIMPLE && allowsSimpleAuth) {
      selectSimple(transport, offered.SIMPLE);
      return { user: getSimpleAuthUser() };
    }
    if (!offered.KERBEROS) {
      throw new SnapferryError(
        'denied',
        `HDFS at ${server} does not use Kerberos, which hadoop.security.authentication requires.`,
        'If that is the right server, set ipc.client.fallback-to-simple-auth-allowed=true.',
      );
    }
    this.isSecure = true;
    const policy = createProtectionPolicy(rpcProtection, server);
    if (mayUseToken) this.token = offered.TOKEN && (await this.findUsableToken());
    if (mayUseToken && offered.TOKEN && this.token)
      return { layer: await authenticateWithToken(transport, offered.TOKEN, toMessage(this.token), policy) };
    try {
      const expected = { host: parseEndpoint(server).host, principalKey: PRINCIPAL_KEY, principal, principalPattern };
      return { layer: await authenticateWithTicket(transport, offered.KERBEROS, expected, kerberos, policy) };
    } catch (error) {
      throw this.rejected && hasKind(error, 'denied') ? this.rejected.error : error;
    }
  }

  private async findUsableToken(): Promise<Token | undefined> {
    const supplied = await findToken(this.address);
    const token = supplied === undefined ? undefined : parseToken(supplied);
    return token?.[0]?.equals(this.rejected?.token?.[0] ?? Buffer.alloc(0)) ? undefined : token;
  }
}

function toMessage([identifier, password, , service]: Token): hadoop.Token {
  // WebHDFS issues the same tokens under its own kinds.
  return { identifier, password, kind: 'HDFS_DELEGATION_TOKEN', service: String(service) } as hadoop.Token;
}
