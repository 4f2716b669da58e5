// Resolves the endpoint and the encryption of an S3 root.
import { SnapferryError } from '../../common/errors.ts';
import { SiteSettings, UnresolvedVariableError } from '../../hadoop/site-files.ts';
import { rejectCredentialsInUrl } from '../reject-credentials.ts';
import type { Root, S3Settings } from '../root.ts';
import { createS3aGetter, type GetS3aProperty, getS3aConnection, getS3aEncryption } from './s3a-properties.ts';

const AWS_PUBLIC_ENDPOINT = /^https:\/\/s3([.-][a-z]{2}-[a-z]+-\d+)?\.amazonaws\.com$/;

/** Completes an S3 root's settings from this process's site files and environment. */
export function resolveS3Settings(root: Root): Root {
  const get = createRootS3aGetter(root);
  const own = root.s3 ?? {};
  const endpoint = own.endpoint ? parseEndpoint(own.endpoint) : getDefaultEndpoint(root, get);
  const s3: S3Settings = { ...own, endpoint };
  const { region, pathStyle } = isSiteEndpoint(endpoint, get) ? getS3aConnection(get) : {};
  const inherited = { region, pathStyle, ...getInheritedEncryption(own, get) };
  for (const [key, value] of Object.entries(inherited))
    if (value !== undefined) Object.assign(s3, { [key]: s3[key as keyof S3Settings] ?? value });
  return { ...root, s3 };
}

export function createRootS3aGetter({ authority, hadoop }: Root): GetS3aProperty {
  const settings = SiteSettings.forClient(hadoop);
  return createS3aGetter(authority, (name) => settings.get(name));
}

/** Whether the site files describe this server. Their region and keys are of no use on another one. */
export function isSiteEndpoint(endpoint: string | undefined, get: GetS3aProperty): boolean {
  const configured = findSiteEndpoint(get);
  return endpoint === configured || (endpoint === undefined && AWS_PUBLIC_ENDPOINT.test(configured ?? ''));
}

/** Undefined also if the value depends on a Java system property, which another endpoint makes irrelevant. */
function findSiteEndpoint(get: GetS3aProperty): string | undefined {
  try {
    const { endpoint } = getS3aConnection(get);
    return endpoint && parseEndpoint(endpoint);
  } catch (error) {
    if (error instanceof UnresolvedVariableError) return undefined;
    throw error;
  }
}

function getDefaultEndpoint(root: Root, get: GetS3aProperty): string | undefined {
  if (get('accesspoint.arn'))
    throw createUnsupportedKeyError('accesspoint.arn', "Use the access point's alias as the bucket.");
  const variable = process.env.AWS_ENDPOINT_URL_S3 ? 'AWS_ENDPOINT_URL_S3' : 'AWS_ENDPOINT_URL';
  const text = process.env[variable];
  if (!text) {
    const { endpoint } = getS3aConnection(get);
    const url = endpoint && parseEndpoint(endpoint);
    // A bucket on AWS has the same root URL with and without site files.
    return url && !AWS_PUBLIC_ENDPOINT.test(url) ? url : undefined;
  }
  const [endpoint, configured] = [parseEndpoint(text), findSiteEndpoint(get)];
  if (!configured || configured === endpoint) return endpoint;
  throw new SnapferryError(
    'usage',
    `Bucket ${root.authority} has two endpoints: ${variable} is ${endpoint}, and fs.s3a.endpoint is ${configured}.`,
    `Choose one with --endpoint ${endpoint} or --endpoint ${configured}.`,
  );
}

function getInheritedEncryption(own: S3Settings, get: GetS3aProperty): S3Settings {
  if (own.kmsKeyId || own.encryption === 'AES256') return {};
  // An explicit KMS algorithm still takes the key of the site files, instead of the account's default key.
  const isSiteKms = /^D?SSE-KMS$/i.test(get('encryption.algorithm', 'server-side-encryption-algorithm') ?? '');
  if (own.encryption && !isSiteKms) return {};
  if (isSiteKms && get('encryption.context'))
    throw createUnsupportedKeyError('encryption.context', 'To write without it, name the key with --sse-kms-key-id.');
  return getS3aEncryption(get);
}

function createUnsupportedKeyError(key: string, hint: string): SnapferryError {
  return new SnapferryError('usage', `The site files set fs.s3a.${key}, which is not supported.`, hint);
}

export function parseEndpoint(text: string): string {
  const [, authority = '', rest = ''] = /^(?:\w+:\/\/)?([^/]*)(.*)$/s.exec(text) ?? [];
  rejectCredentialsInUrl(authority, rest);
  const url = URL.parse(text.includes('://') ? text : `https://${text}`);
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new SnapferryError('usage', `The S3 endpoint ${text} is not a URL.`, 'Write it like https://host:9000.');
  }
  return url.origin + url.pathname.replace(/\/+$/, '');
}
