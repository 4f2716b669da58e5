import type { Root, RootSettings } from './root.ts';
import type { Store, StoreOptions } from './store.ts';

/** What callers can know about a root without opening it. */
export type Capability =
  /** Its paths are those of the worker's own host. */
  | 'local'
  /** Files have an owner, a group and a mode. */
  | 'fileAttributes'
  | 'storageClasses'
  | 'storagePolicies'
  | 'objectLock'
  | 'serverSideEncryption'
  | 'directorySnapshots'
  /** It reads `Root.s3` and Hadoop's `fs.s3a.*` properties. */
  | 's3Settings'
  /** It reads Hadoop's HDFS properties. */
  | 'hdfsSettings';

/** The servers behind a root, for `doctor`. */
export interface NetworkInfo {
  /** Empty if a client library selects them. */
  servers: URL[];
  usesProxy: boolean;
  /** What to check if a host name does not resolve, or a port does not accept connections. */
  hints: { name: string; port: string };
}

/** One kind of storage. It imports its client libraries on first use, because they would double a command's start-up time. */
export interface Backend {
  /** Maps each accepted spelling of a scheme to its canonical one. */
  schemes: Record<string, string>;
  capabilities: Capability[];
  /** Validates a URL's parts and adds the settings that apply. `text` is the full URL, for errors. */
  parseRoot(url: Pick<Root, 'scheme' | 'authority' | 'path'> & { text: string }, settings: RootSettings): Root;
  openStore(root: Root, options: StoreOptions): Promise<Store>;
  /** Present if a root may be an alias, through a mount table, of one with another path. */
  resolveRoot?(root: Root): Promise<Root>;
  /** Present if the canonical URL of a root depends on site files. */
  resolveUrl?(root: Root): Promise<string>;
  /** Absent for local storage. */
  getNetworkInfo?(root: Root): Promise<NetworkInfo>;
}
