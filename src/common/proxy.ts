import { SnapferryError } from './errors.ts';

/** The `proxyEnv` option of Node's HTTP agents. */
export type ProxyEnv = Partial<Record<'http_proxy' | 'https_proxy' | 'no_proxy', string>>;

/** Reads the proxy variables as curl does. Node alone would bypass the proxy for forms that it does not know. */
export function getProxyEnv(env: NodeJS.ProcessEnv = process.env): ProxyEnv {
  const getVariable = (name: string): string | undefined => (env[name.toLowerCase()] || env[name])?.trim() || undefined;
  const getUrl = (name: string): string | undefined => {
    const text = getVariable(name);
    return text && parseProxyUrl(name, text);
  };
  return {
    http_proxy: getUrl('HTTP_PROXY'),
    https_proxy: getUrl('HTTPS_PROXY'),
    no_proxy: getVariable('NO_PROXY')
      ?.match(/[^,\s]+/g)
      ?.map(normalizeBypassEntry)
      .join(','),
  };
}

/** The error omits the value, which may hold a password. */
export function parseProxyUrl(name: string, text: string): string {
  const url = URL.parse(text.includes('://') ? text : `http://${text}`);
  if (url && /^https?:$/.test(url.protocol)) return url.href;
  throw new SnapferryError('usage', `${name} is not an http:// or https:// proxy URL.`, 'Write http://HOST:PORT.');
}

/** A domain includes its subdomains, and a CIDR block becomes an address range. */
function normalizeBypassEntry(entry: string): string {
  const [, address, prefixLength] = /^(\d+(?:\.\d+){3})\/(\d+)$/.exec(entry) ?? [];
  if (!address) return /^(?![\d.-]+$)\w[\w.-]*$/.test(entry) ? `.${entry}` : entry;
  const size = 2 ** (32 - Number(prefixLength));
  const value = Buffer.from(address.split('.').map(Number)).readUInt32BE();
  const formatAddress = (number: number): string => [24, 16, 8, 0].map((shift) => (number >>> shift) & 255).join('.');
  const first = value - (value % size);
  return `${formatAddress(first)}-${formatAddress(first + size - 1)}`;
}
