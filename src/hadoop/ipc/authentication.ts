// The client's side of each authentication method of Hadoop's RPC.
import { lookup } from 'node:dns/promises';
import { SnapferryError } from '../../common/errors.ts';
import type { hadoop } from '../../generated/hadoop.js';
import { ProtocolError } from '../frames.ts';
import type { KerberosIdentity } from '../kerberos/identity.ts';
import { answerChallenge, getTokenCredentials } from '../sasl/digest-md5.ts';
import type { ProtectionPolicy, SecurityLayer } from '../sasl/protection.ts';
import { SASL_STATE, type SaslTransport } from './connection.ts';

const EMPTY = Buffer.alloc(0);

export interface KerberosServer {
  host: string;
  /** The name of the setting with the server's principal, and its value. */
  principalKey: string;
  principal?: string;
  /** A glob that the principal must match instead. */
  principalPattern?: string;
}

/** The methods that the server accepts. `SIMPLE` needs no further exchange. */
export type OfferedMethods = Partial<Record<'SIMPLE' | 'TOKEN' | 'KERBEROS', hadoop.SaslAuth.$Properties>>;

export async function negotiateMethods(transport: SaslTransport): Promise<OfferedMethods> {
  const { state, auths } = await transport.exchange({ state: SASL_STATE.negotiate });
  // A server with no other method skips the negotiation.
  if (state === SASL_STATE.success) return { SIMPLE: { method: '', mechanism: '' } };
  return Object.fromEntries(auths.map((auth) => [auth.method, auth]));
}

export function selectSimple(transport: SaslTransport, auth: hadoop.SaslAuth.$Properties): void {
  if (auth.method) transport.send({ state: SASL_STATE.initiate, auths: [auth] });
}

export async function authenticateWithToken(
  transport: SaslTransport,
  { challenge, ...auth }: hadoop.SaslAuth.$Properties,
  token: Pick<hadoop.Token, 'identifier' | 'password'>,
  policy: ProtectionPolicy,
): Promise<SecurityLayer | undefined> {
  const credentials = getTokenCredentials(token.identifier, token.password, `${auth.protocol}/${auth.serverId}`);
  const digest = answerChallenge(challenge ?? EMPTY, credentials, policy);
  const reply = await transport.exchange({ state: SASL_STATE.initiate, token: digest.response, auths: [auth] });
  return digest.complete(reply.token ?? EMPTY);
}

export async function authenticateWithTicket(
  transport: SaslTransport,
  auth: hadoop.SaslAuth.$Properties,
  server: KerberosServer,
  identity: KerberosIdentity,
  policy: ProtectionPolicy,
): Promise<SecurityLayer | undefined> {
  const service = await selectService(auth, server);
  let exchangeCount = 0;
  const exchange = (token: Buffer): Promise<hadoop.SaslMessage> =>
    transport.exchange(
      exchangeCount++ === 0
        ? { state: SASL_STATE.initiate, token, auths: [auth] }
        : { state: SASL_STATE.response, token },
    );
  const { authenticateWithKerberos } = await import('../sasl/gssapi.ts');
  return authenticateWithKerberos(service, identity, policy, {
    exchange: async (token) => Buffer.from((await exchange(token)).token ?? EMPTY),
    async sendLast(token) {
      if ((await exchange(token)).state !== SASL_STATE.success)
        throw new ProtocolError('it continues a Kerberos exchange that is complete');
    },
  });
}

/**
 * A server announces its principal. Unchecked, any holder of a keytab could pose as the server. The site files may be
 * those of another cluster, so any service on the server's own host is accepted too, and Kerberos finds the realm.
 */
async function selectService(
  { protocol, serverId }: hadoop.SaslAuth.$Properties,
  { host, principalKey, principal, principalPattern }: KerberosServer,
): Promise<string> {
  const announced = `${protocol}/${serverId}`;
  const [expected = ''] = (principalPattern ?? principal ?? '').split('@');
  const isExpected = principalPattern
    ? compileGlob(expected).test(announced)
    : expected === announced || (await isSameHost(host, serverId ?? ''));
  if (isExpected) return `${protocol}@${serverId}`;
  throw new SnapferryError(
    'denied',
    `${host} announces the Kerberos principal ${announced}; expected ${principalPattern ?? 'one of that host'}.`,
    `Set ${principalKey} or ${principalKey}.pattern to the cluster's value.`,
  );
}

/** A principal has the host's canonical name, which may differ from the name in an address. */
async function isSameHost(host: string, otherHost: string): Promise<boolean> {
  if (host.toLowerCase() === otherHost.toLowerCase()) return true;
  const resolve = async (name: string): Promise<Set<string>> =>
    new Set((await lookup(name, { all: true }).catch(() => [])).map(({ address }) => address));
  return !(await resolve(host)).isDisjointFrom(await resolve(otherHost));
}

/** Supports `*`, `?` and `{a,b}`. */
function compileGlob(glob: string): RegExp {
  const syntax: Record<string, string> = { '*': '.*', '?': '.', '{': '(?:', ',': '|', '}': ')' };
  return new RegExp(`^(?:${[...glob].map((character) => syntax[character] ?? RegExp.escape(character)).join('')})$`);
}
