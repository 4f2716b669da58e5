import { resolve } from 'node:path/posix';
import { getProxyEnv } from '../../common/proxy.ts';
import type { Backend } from '../backend.ts';
import type { Root } from '../root.ts';

const NAME_HINT = 'Check the host and DNS. For a name service, set HADOOP_CONF_DIR.';
const PORT_HINTS = {
  rpc: "This must be the NameNode's RPC port (dfs.namenode.rpc-address). Check firewalls, and that it is up. If only the web ports are open, write webhdfs://HOST:WEB_PORT/PATH.",
  web: "This must be the NameNode's web port (dfs.namenode.http-address). Check firewalls, and that it is up.",
};

export const hdfsBackend: Backend = {
  schemes: { hdfs: 'hdfs', webhdfs: 'webhdfs', swebhdfs: 'swebhdfs', viewfs: 'viewfs' },
  capabilities: ['fileAttributes', 'storagePolicies', 'directorySnapshots', 'hdfsSettings'],
  parseRoot: ({ scheme, authority, path }, { hadoop }) => ({ scheme, authority, path: resolve('/', path), hadoop }),
  resolveRoot,
  async openStore(givenRoot, options) {
    const root = await resolveRoot(givenRoot);
    return root.scheme === 'hdfs'
      ? new (await import('./rpc/native-store.ts')).NativeStore(root, options)
      : new (await import('./webhdfs/webhdfs-store.ts')).WebHdfsStore(root, options);
  },
  resolveUrl: async (root) => (await import('./address.ts')).resolveAddress(await resolveRoot(root)).url,
  async getNetworkInfo(givenRoot) {
    const root = await resolveRoot(givenRoot);
    const { rpcAddresses, endpoints } = (await import('./address.ts')).resolveAddress(root);
    const isRpc = root.scheme === 'hdfs';
    const servers = (isRpc ? rpcAddresses.map((address) => `hdfs://${address}`) : endpoints).map((url) => new URL(url));
    const usesProxy = servers.some(({ protocol }) => protocol === 'https:') && getProxyEnv().https_proxy !== undefined;
    return { servers, usesProxy, hints: { name: NAME_HINT, port: PORT_HINTS[isRpc ? 'rpc' : 'web'] } };
  },
};

async function resolveRoot(root: Root): Promise<Root> {
  return root.scheme === 'viewfs' ? (await import('./viewfs.ts')).resolveMount(root) : root;
}
