import { SnapferryError } from '../../common/errors.ts';
import { checkFrameLength, encodeFrame } from '../../hadoop/frames.ts';
import type { KerberosIdentity } from '../../hadoop/kerberos/identity.ts';
import { authenticateWithKerberos } from '../../hadoop/sasl/gssapi.ts';
import type { SecurityLayer } from '../../hadoop/sasl/protection.ts';
import { createRemoteError } from './errors.ts';

const SWITCH_TO_SIMPLE = -88;

export interface KerberosSettings {
  identity: KerberosIdentity;
  /** The server's principal; `_HOST` is replaced with its host name. */
  principal?: string;
  /** The values of `hbase.rpc.protection`. If empty, any is accepted. */
  protections: string[];
}

/** Raw socket access for the SASL handshake. */
interface Handshake {
  server: string;
  host: string;
  write(bytes: Buffer): void;
  read(length: number): Promise<Buffer>;
}

/** Returns undefined if the negotiated protection is authentication only. */
export function authenticate(handshake: Handshake, settings: KerberosSettings): Promise<SecurityLayer | undefined> {
  const { identity, principal, protections } = settings;
  const service = principal ? { principal: principal.replace('_HOST', handshake.host) } : `hbase@${handshake.host}`;
  const createMismatchError = (offered: string[]): Error =>
    new SnapferryError(
      'denied',
      `HBase at ${handshake.server} offers the protection ${offered.join(', ')}, not ${protections.join(', ')}.`,
      "Set hbase.rpc.protection to the cluster's value.",
    );
  const send = (token: Buffer): void => handshake.write(encodeFrame(token));
  const exchange = (token: Buffer): Promise<Buffer> => {
    send(token);
    return readToken(handshake);
  };
  const policy = { allowed: protections, createMismatchError };
  return authenticateWithKerberos(service, identity, policy, { exchange, sendLast: send });
}

async function readToken({ read, server }: Handshake): Promise<Buffer> {
  const readInt = async (): Promise<number> => (await read(4)).readInt32BE();
  const readText = async (): Promise<string> => (await read(checkFrameLength((await readInt()) >>> 0))).toString();
  if ((await readInt()) !== 0) {
    const { message } = createRemoteError(server, await readText(), await readText());
    throw new SnapferryError(
      'denied',
      message,
      'Check hbase.master.kerberos.principal, hbase.regionserver.kerberos.principal and the clocks of both hosts.',
    );
  }
  const length = await readInt();
  if (length !== SWITCH_TO_SIMPLE) return read(checkFrameLength(length >>> 0));
  throw new SnapferryError(
    'denied',
    `HBase at ${server} does not use Kerberos, which hbase.security.authentication requires.`,
    'If that is the right server, add -Dhbase.security.authentication=simple.',
  );
}
