import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { connect } from 'node:net';
import { SnapferryError } from '../../common/errors.ts';
import { createWarningResult, type StepResult } from './diagnostic-runner.ts';

const CONNECT_TIMEOUT_MS = 5000;

export function checkDns(servers: URL[], fix: string): Promise<StepResult> {
  return checkServers(servers, fix, async (server) => {
    const { address } = await lookup(getHost(server)).catch(({ code }: NodeJS.ErrnoException) => {
      throw new Error(`${server.hostname} does not resolve (${code})`);
    });
    return `${server.hostname} is ${address}`;
  });
}

export function checkPorts(servers: URL[], fix: string): Promise<StepResult> {
  return checkServers(servers, fix, async (server) => {
    const port = Number(server.port || (server.protocol === 'https:' ? 443 : 80));
    const socket = connect(port, getHost(server));
    try {
      await once(socket, 'connect', { signal: AbortSignal.timeout(CONNECT_TIMEOUT_MS) });
      return `${server.hostname}:${port} is open`;
    } catch (error) {
      const { name, code } = error as NodeJS.ErrnoException;
      throw new Error(`${server.hostname}:${port} is unreachable (${name === 'AbortError' ? 'timed out' : code})`);
    } finally {
      socket.destroy();
    }
  });
}

/** Fails only if all servers fail, because one reachable NameNode is sufficient. */
async function checkServers(servers: URL[], fix: string, check: (server: URL) => Promise<string>): Promise<StepResult> {
  const results = await Promise.allSettled(servers.map(check));
  const details = results.map((result) => (result.status === 'fulfilled' ? result.value : result.reason.message));
  const detail = [...new Set(details)].join('; ');
  const failureCount = results.filter(({ status }) => status === 'rejected').length;
  if (failureCount === servers.length) throw new SnapferryError('unavailable', detail, fix);
  return failureCount > 0 ? createWarningResult(detail, fix) : detail;
}

function getHost({ hostname }: URL): string {
  return hostname.replace(/^\[|\]$/g, '');
}
