// SASL's GSSAPI mechanism (RFC 4752), as HBase and Hadoop use it for Kerberos.
import { GssContext } from '../kerberos/gss.ts';
import type { KerberosIdentity } from '../kerberos/identity.ts';
import { type ProtectionPolicy, type SecurityLayer, selectProtection } from './protection.ts';

const LAYER_BITS = { privacy: 4, integrity: 2, authentication: 1 };
/** GSS flags: mutual authentication, replay and sequence checks, confidentiality and integrity. */
const FLAGS = 2 | 4 | 8 | 16 | 32;
/** More than the header, confounder, padding and checksum of any Kerberos encryption type. */
const WRAP_OVERHEAD_BYTES = 256;
const MIN_WRAP_BYTES = 512;

/** Carries the mechanism's tokens in the framing of one protocol. */
export interface TokenTransport {
  /** Sends a token and returns the server's next one. */
  exchange(token: Buffer): Promise<Buffer>;
  sendLast(token: Buffer): Promise<void> | void;
}

/** Negotiates the strongest protection that both sides allow. Returns undefined for authentication only. */
export async function authenticateWithKerberos(
  service: ConstructorParameters<typeof GssContext>[0],
  identity: KerberosIdentity,
  policy: ProtectionPolicy,
  transport: TokenTransport,
): Promise<SecurityLayer | undefined> {
  const context = new GssContext(service, FLAGS, identity);
  try {
    let reply: Buffer | undefined;
    for (let complete = false; !complete;) {
      const step = await context.step(reply);
      reply = await transport.exchange(step.token);
      complete = step.complete;
    }
    const offer = context.unwrap(reply as Buffer);
    const protection = selectProtection((name) => ((offer[0] ?? 0) & LAYER_BITS[name]) !== 0, policy);
    await transport.sendLast(context.wrap(Buffer.of(LAYER_BITS[protection], ...offer.subarray(1, 4)), false));
    if (protection !== 'authentication') {
      return {
        maxWrapBytes: Math.max(MIN_WRAP_BYTES, offer.readUIntBE(1, 3) - WRAP_OVERHEAD_BYTES),
        wrap: (bytes) => context.wrap(bytes, protection === 'privacy'),
        unwrap: (bytes) => context.unwrap(bytes),
        close: () => context.close(),
      };
    }
  } catch (error) {
    context.close();
    throw error;
  }
  context.close();
  return undefined;
}
