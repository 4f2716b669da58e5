import type { Call, Redirect } from './http.ts';

/** Up to this size, a NameNode request costs more than using a DataNode without a local replica. */
export const MAX_SMALL_REQUEST_BYTES = 2 ** 18;
/** These limits spread small files over the DataNodes and keep tokens from expiring. */
const MAX_USES = 100;
const MAX_AGE_MS = 5000;
/** Releases differ in how a DataNode decodes any other character. */
const PLAIN_PATH = /^[\w./=-]+$/;

/** A DataNode serves any path, so a recent redirect is reused for the next small files. */
export class DataNodeRedirectCache {
  private readonly entries = new Map<string, { url: URL; uses: number; since: number }>();

  get(call: Call): Redirect | undefined {
    const entry = call.isSmall && PLAIN_PATH.test(call.path) ? this.entries.get(getCacheKey(call)) : undefined;
    if (!entry || ++entry.uses > MAX_USES || performance.now() - entry.since > MAX_AGE_MS) return undefined;
    const url = new URL(entry.url);
    url.pathname = `/webhdfs/v1${call.path}`;
    for (const name of ['offset', 'length'])
      if (call.query[name] !== undefined) url.searchParams.set(name, String(call.query[name]));
    return { url };
  }

  /** A gateway's redirects lead to itself, and hide the path. */
  set(call: Call, { url, authorization }: Redirect): void {
    const isDataNode = url.searchParams.has('namenoderpcaddress') && url.pathname === `/webhdfs/v1${call.path}`;
    if (call.isSmall && isDataNode && !authorization)
      this.entries.set(getCacheKey(call), { url, uses: 0, since: performance.now() });
  }

  clear(): void {
    this.entries.clear();
  }
}

function getCacheKey({ query }: Call): string {
  return JSON.stringify({ ...query, offset: undefined, length: undefined });
}
