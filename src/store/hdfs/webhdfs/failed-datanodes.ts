import { lookup } from 'node:dns/promises';

/** A NameNode keeps redirecting to a dead DataNode until it misses its heartbeats, for 10.5 minutes by default. */
const EXCLUSION_MS = 5 * 60_000;
/** Keeps the URL short. */
const MAX_HOSTS = 32;

/** The DataNodes that recently failed to respond, for the `excludedatanodes` parameter. */
export class FailedDataNodes {
  private readonly hosts = new Map<string, { expiresAt: number; names: string[] }>();

  /** The NameNode finds a DataNode by IP address, or by address and data port, which a redirect does not show. */
  async add(hostname: string): Promise<void> {
    const found = await lookup(hostname, { all: true, family: 4 }).catch(() => []);
    // The NameNode would read an IPv6 address as host:port.
    const names = [hostname, ...found.map(({ address }) => address)].filter((name) => !name.includes(':'));
    this.hosts.delete(hostname);
    this.hosts.set(hostname, { expiresAt: performance.now() + EXCLUSION_MS, names });
    if (this.hosts.size > MAX_HOSTS) this.hosts.delete(this.hosts.keys().next().value as string);
  }

  getParameter(): string | undefined {
    const current = this.hosts.values().filter(({ expiresAt }) => expiresAt > performance.now());
    return [...new Set(current.flatMap(({ names }) => names))].join(',') || undefined;
  }

  clear(): void {
    this.hosts.clear();
  }
}
