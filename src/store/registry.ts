// Maps URL schemes to backends. Code outside store/ asks for a capability instead of comparing schemes.
import { SnapferryError } from '../common/errors.ts';
import type { Backend, Capability } from './backend.ts';
import { fileBackend, parseLocalRoot } from './file/backend.ts';
import { hdfsBackend } from './hdfs/backend.ts';
import { rejectCredentialsInUrl } from './reject-credentials.ts';
import { formatRootUrl, type Root, type RootSettings } from './root.ts';
import { s3Backend } from './s3/backend.ts';

const BACKENDS = [fileBackend, s3Backend, hdfsBackend];
const BACKEND_BY_SCHEME = new Map(
  BACKENDS.flatMap((backend) => Object.keys(backend.schemes).map((scheme) => [scheme, backend])),
);
const URL_PATTERN = /^([a-z][a-z0-9+.-]*):(?=\/)(?:\/\/([^/]*))?(.*)$/is;

export function getBackend({ scheme }: Pick<Root, 'scheme'>): Backend {
  const backend = BACKEND_BY_SCHEME.get(scheme.toLowerCase());
  if (backend) return backend;
  const hint = `Use a path or one of ${[...BACKEND_BY_SCHEME.keys()].join(', ')}.`;
  throw new SnapferryError('usage', `Roots of type ${scheme}:// are not supported.`, hint);
}

/** `root` may be an unparsed URL or path. An unknown scheme has no capabilities. */
export function hasCapability(root: Root | string, capability: Capability): boolean {
  const scheme = typeof root === 'string' ? (URL_PATTERN.exec(root.trim())?.[1] ?? 'file') : root.scheme;
  return BACKEND_BY_SCHEME.get(scheme.toLowerCase())?.capabilities.includes(capability) ?? false;
}

/** As in Hadoop, a path is taken literally: `%20` is three characters, not a space. */
export function parseRoot(text: string, settings: RootSettings = {}): Root {
  if (text.trim() === '') throw new SnapferryError('usage', 'A root cannot be empty.', 'Give a path or a URL.');
  const [, scheme, authority = '', path = ''] = URL_PATTERN.exec(text.trim()) ?? [];
  if (!scheme) return parseLocalRoot(checkLocalPath(text));
  if (!hasCapability(text, 'local')) rejectCredentialsInUrl(authority, path);
  const backend = getBackend({ scheme });
  return backend.parseRoot(
    { text, scheme: backend.schemes[scheme.toLowerCase()] as string, authority, path },
    settings,
  );
}

/** The `url` that the root's store has. Makes no request. */
export async function resolveRootUrl(root: Root): Promise<string> {
  return getBackend(root).resolveUrl?.(root) ?? formatRootUrl(root);
}

/** The root that a mount table maps `root` to, or else `root`. Makes no request. */
export async function resolveMountedRoot(root: Root): Promise<Root> {
  return getBackend(root).resolveRoot?.(root) ?? root;
}

/** Returns `path`, unless it is a mistyped URL, which would become a local directory. */
export function checkLocalPath(path: string): string {
  const [firstSegment = ''] = path.replace(/^\/\//, '').split('/');
  const hasColon = firstSegment.replace(/(?<=\d[T_ -])\d\d(:\d\d){1,2}([+-]\d\d:\d\d)?(?!\d)/, '').includes(':');
  if (!hasColon && !/^\s*(s3[an]?|s?(web)?hdfs|viewfs|file|hbase)\W?\/\//i.test(path)) return path;
  rejectCredentialsInUrl(firstSegment, path);
  throw new SnapferryError(
    'usage',
    `${path} is neither a valid URL nor clearly a local path.`,
    `Write a URL such as s3://BUCKET/PATH or hdfs://HOST:PORT/PATH, or ./${path} for a local directory.`,
  );
}

/** The inverse of `formatRootUrl`. */
export function parseRootUrl(url: string): Root {
  const [, location = url, endpoint] = /^(s3:.*)\?endpoint=(.*)$/.exec(url) ?? [];
  return parseRoot(location, { s3: { endpoint } });
}
