import { hash } from 'node:crypto';
import { MAX_NAME_BYTES_IN_ID } from '../../temporal/protocol.ts';

/**
 * Deterministic, so that a repeated request finds its run. `name` makes the id readable, and is part of the identity.
 */
export function buildWorkflowId(kind: string, identity: string, name?: string): string {
  const computeDigest = (text: string): string => hash('sha256', text).slice(0, 12);
  if (name === undefined) return `${kind}-${computeDigest(identity)}`;
  if (Buffer.byteLength(name) <= MAX_NAME_BYTES_IN_ID) return `${kind}-${name}-${computeDigest(identity)}`;
  return `${kind}-${[...name].slice(0, MAX_NAME_BYTES_IN_ID / 4).join('')}-${computeDigest(JSON.stringify([name, identity]))}`;
}
