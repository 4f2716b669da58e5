// The S3A settings that only a worker reads. Some are secrets, so none enters a run's arguments.
import type { S3ClientConfig } from '@aws-sdk/client-s3';
import { getProxyEnv, type ProxyEnv, parseProxyUrl } from '../../common/proxy.ts';
import { parseHadoopDuration } from '../../hadoop/site-files.ts';
import type { Root } from '../root.ts';
import { createRootS3aGetter, isSiteEndpoint } from './s3-root.ts';
import { type GetS3aProperty, getS3aBoolean } from './s3a-properties.ts';

export interface ConnectionSettings extends Pick<S3ClientConfig, 'credentials' | 'useFipsEndpoint'> {
  proxyEnv: ProxyEnv;
  /** How long the server or the credential provider may stay silent. */
  timeoutMs: number;
}

export function getConnectionSettings(root: Root): ConnectionSettings {
  const get = createRootS3aGetter(root);
  const { endpoint, profile } = root.s3 ?? {};
  const hasOwnCredentials = profile || process.env.AWS_PROFILE || process.env.AWS_ACCESS_KEY_ID;
  return {
    proxyEnv: getS3ProxyEnv(get),
    timeoutMs: parseHadoopDuration('fs.s3a.connection.timeout', get('connection.timeout') ?? '60s'),
    useFipsEndpoint: endpoint ? undefined : getS3aBoolean(get, 'endpoint.fips'),
    credentials: !hasOwnCredentials && isSiteEndpoint(endpoint, get) ? getSiteCredentials(get) : undefined,
  };
}

function getSiteCredentials(get: GetS3aProperty): S3ClientConfig['credentials'] {
  const [accessKeyId, secretAccessKey] = [get('access.key'), get('secret.key')];
  return accessKeyId && secretAccessKey
    ? { accessKeyId, secretAccessKey, sessionToken: get('session.token') }
    : undefined;
}

/** `fs.s3a.proxy.host` takes precedence over the environment, `NO_PROXY` included. */
function getS3ProxyEnv(get: GetS3aProperty): ProxyEnv {
  const host = get('proxy.host');
  if (!host) return getProxyEnv();
  const scheme = getS3aBoolean(get, 'proxy.ssl.enabled') ? 'https' : 'http';
  const port = get('proxy.port');
  const url = new URL(parseProxyUrl('fs.s3a.proxy.host', `${scheme}://${host}${port ? `:${port}` : ''}`));
  url.username = encodeURIComponent(get('proxy.username') ?? '');
  url.password = encodeURIComponent(get('proxy.password') ?? '');
  return { http_proxy: url.href, https_proxy: url.href };
}
