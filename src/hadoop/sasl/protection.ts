/** SASL's qualities of protection by their names in Hadoop's settings, the strongest first. */
export const PROTECTIONS = ['privacy', 'integrity', 'authentication'] as const;

export type Protection = (typeof PROTECTIONS)[number];

/** The negotiated SASL layer, which wraps all subsequent traffic. */
export interface SecurityLayer {
  /** The most bytes that the peer accepts in one call of `wrap`. */
  maxWrapBytes: number;
  wrap(bytes: Buffer): Buffer;
  unwrap(bytes: Buffer): Buffer;
  close(): void;
}

/** The protections that a client's setting allows. */
export interface ProtectionPolicy {
  /** If empty, any protection is accepted. */
  allowed: string[];
  /** Creates the error for a server that offers none of them. */
  createMismatchError(offered: Protection[]): Error;
}

/** Returns the strongest protection that both sides allow. */
export function selectProtection(isOffered: (name: Protection) => boolean, policy: ProtectionPolicy): Protection {
  const offered = PROTECTIONS.filter(isOffered);
  const selected = offered.find((name) => policy.allowed.length === 0 || policy.allowed.includes(name));
  if (!selected) throw policy.createMismatchError(offered);
  return selected;
}

/** Wraps a stream's bytes in as many tokens as the peer's buffer requires. */
export function wrapInTokens(layer: SecurityLayer, parts: Uint8Array[]): Buffer[] {
  const bytes = Buffer.concat(parts);
  const tokens: Buffer[] = [];
  for (let offset = 0; offset < bytes.length; offset += layer.maxWrapBytes)
    tokens.push(layer.wrap(bytes.subarray(offset, offset + layer.maxWrapBytes)));
  return tokens;
}
