import { lookup } from 'node:dns/promises';
import { readFile } from 'node:fs/promises';
import { SnapferryError } from '../../common/errors.ts';
import { formatToken, parseToken, parseTokenFile, type Token } from '../../hadoop/token-formats.ts';
import { getHost, type HdfsAddress } from './address.ts';

const HDFS_KINDS = ['HDFS_DELEGATION_TOKEN', 'WEBHDFS delegation', 'SWEBHDFS delegation'];

/** Returns this cluster's delegation token from the environment, in WebHDFS's encoding. Never returns another cluster's. */
export async function findToken(address: HdfsAddress): Promise<string | undefined> {
  const tokens = (await readSuppliedTokens()).filter(([, , kind]) => HDFS_KINDS.includes(String(kind)));
  if (tokens.length === 0) return undefined;
  const listed = [...address.aliases, ...address.endpoints.map((endpoint) => new URL(endpoint).host)];
  const names = (await Promise.all(listed.map(resolveAliases))).flat();
  const getService = (token: Token) => String(token[3]).replace(/^ha-s?(web)?hdfs:/, '');
  // A token has the RPC port, which a webhdfs:// root without site files does not reveal.
  const sharesHost = (token: Token) =>
    address.aliases.length === 0 && names.map(getHost).includes(getHost(getService(token)));
  const token = tokens.find((each) => names.includes(getService(each))) ?? tokens.find(sharesHost);
  return token && formatToken(token);
}

async function resolveAliases(name: string): Promise<string[]> {
  const host = getHost(name);
  const found = host === name ? [] : await lookup(host, { all: true }).catch(() => []);
  return [name, ...found.map(({ address }) => name.replace(host, address))];
}

async function readSuppliedTokens(): Promise<Token[]> {
  const splitVariable = (variable: string) =>
    process.env[variable]?.match(/[^,\s][^,]*/g)?.map((word) => word.trim()) ?? [];
  const tokens: Token[] = [];
  let source = 'HADOOP_TOKEN';
  try {
    for (const text of splitVariable(source)) tokens.push(parseToken(text));
    for (source of splitVariable('HADOOP_TOKEN_FILE_LOCATION')) tokens.push(...parseTokenFile(await readFile(source)));
  } catch (error) {
    throw new SnapferryError(
      'denied',
      `Cannot read delegation tokens from ${source}: ${(error as NodeJS.ErrnoException).code ?? 'unknown format'}.`,
      'HADOOP_TOKEN_FILE_LOCATION takes a file from hdfs fetchdt, and HADOOP_TOKEN the urlString of GETDELEGATIONTOKEN.',
    );
  }
  return tokens;
}
