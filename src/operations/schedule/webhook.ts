import { once } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import querystring from 'node:querystring';
import { SnapferryError } from '../../common/errors.ts';
import { getProxyEnv } from '../../common/proxy.ts';
import type { ScheduleRef, Webhook } from './types.ts';

const TIMEOUT_MS = 15_000;

export interface Alert extends Pick<ScheduleRef, 'kind' | 'name'> {
  workflowId: string;
  /** Unchanged when the alert is retried. */
  runId: string;
  at: string;
  message: string;
}

/** Fails if this process lacks the webhook's variable. */
export function resolveWebhookUrl(webhook: Webhook): URL {
  const url = URL.parse('url' in webhook ? webhook.url : (process.env[webhook.env]?.trim() ?? ''));
  if (url && /^https?:$/.test(url.protocol)) return url;
  throw new SnapferryError(
    'denied',
    `${'env' in webhook ? webhook.env : 'The webhook'} is not set to a URL on the worker.`,
  );
}

/** Errors include only the host, because a webhook's URL often contains a token. */
export async function sendAlert(webhook: Webhook, alert: Alert, signal?: AbortSignal): Promise<void> {
  const url = resolveWebhookUrl(webhook);
  const headers = new Headers({ 'content-type': 'application/json' });
  if (url.username || url.password) {
    headers.set(
      'authorization',
      `Basic ${Buffer.from(querystring.unescape(`${url.username}:${url.password}`)).toString('base64')}`,
    );
    [url.username, url.password] = ['', ''];
  }
  // Escaped, because chat services would interpret <!channel> in a row key as a mention.
  const text = `snapferry: ${alert.kind} ${alert.name} failed. ${alert.message}`
    .replaceAll('&', '&amp;')
    .replaceAll('<', '&lt;')
    .replaceAll('>', '&gt;');
  const body = JSON.stringify({ text, ...alert });
  // Unlike fetch, an agent accepts a proxy without global state. Redirects are not followed: they would drop the body.
  const client = url.protocol === 'https:' ? https : http;
  const request = client.request(url, {
    method: 'POST',
    headers: Object.fromEntries(headers),
    agent: new client.Agent({ proxyEnv: getProxyEnv(), timeout: TIMEOUT_MS }),
    signal: AbortSignal.any([signal ?? [], AbortSignal.timeout(TIMEOUT_MS)].flat()),
  });
  const [response] = (await once(request.end(body), 'response').catch((error: NodeJS.ErrnoException) => {
    const reason = (error.cause as Error | undefined)?.name ?? error.code;
    throw new SnapferryError('unavailable', `The webhook at ${url.host} is unreachable (${reason}).`);
  })) as [IncomingMessage];
  response.destroy();
  const { statusCode = 0 } = response;
  if (statusCode >= 200 && statusCode < 300) return;
  const isTransient = statusCode >= 500 || [408, 429].includes(statusCode);
  throw new SnapferryError(
    isTransient ? 'unavailable' : 'denied',
    `The webhook at ${url.host} answered ${statusCode}.`,
  );
}
