// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the values use Hadoop's variable syntax.

/** Deprecated names that Hadoop still maps to the keys that snapferry reads. */
const DEPRECATED_KEYS = new Map([
  ['fs.default.name', 'fs.defaultFS'],
  ['dfs.http.address', 'dfs.namenode.http-address'],
  ['dfs.https.address', 'dfs.namenode.https-address'],
  ['dfs.block.size', 'dfs.blocksize'],
  ['dfs.federation.nameservices', 'dfs.nameservices'],
]);

/** The entries of core-default.xml and hbase-default.xml that site files use as variables. */
export const DEFAULT_VALUES: ReadonlyMap<string, string> = new Map([
  ['fs.defaultFS', 'file:///'],
  ['hadoop.tmp.dir', '/tmp/hadoop-${user.name}'],
  ['hbase.tmp.dir', '${java.io.tmpdir}/hbase-${user.name}'],
  ['hbase.local.dir', '${hbase.tmp.dir}/local/'],
]);

export function getCurrentKey(key: string): string {
  return DEPRECATED_KEYS.get(key) ?? key;
}
