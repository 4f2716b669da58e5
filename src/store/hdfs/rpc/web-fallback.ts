import { hasKind, SnapferryError } from '../../../common/errors.ts';
import type { SiteSettings } from '../../../hadoop/site-files.ts';
import type { Root } from '../../root.ts';
import type { StoreOptions } from '../../store.ts';
import type { HdfsAddress } from '../address.ts';
import { hasReason } from '../errors.ts';
import type { WebHdfsStore } from '../webhdfs/webhdfs-store.ts';

/** The values that make Hadoop encrypt a transfer, and those that do not. */
const ENCRYPTION_SETTINGS = [
  ['dfs.encrypt.data.transfer', 'true', 'false'],
  ['dfs.data.transfer.protection', 'privacy', 'integrity'],
] as const;

/** The WebHDFS side of an `hdfs://` root. Its servers decode and encode erasure-coded and encrypted files. */
export class WebFallback {
  private readonly root: Root;
  private readonly address: HdfsAddress;
  private readonly settings: SiteSettings;
  private readonly options: StoreOptions;
  private store?: Promise<WebHdfsStore>;

  constructor(root: Root, address: HdfsAddress, settings: SiteSettings, options: StoreOptions) {
    this.root = root;
    this.address = address;
    this.settings = settings;
    this.options = options;
  }

  /** `url` is the file that needs the store. */
  async open(url: string): Promise<WebHdfsStore> {
    const [endpoint] = this.address.endpoints;
    const cause = `${url} is erasure-coded or in an encryption zone, so it needs WebHDFS`;
    if (!endpoint) {
      const hint = 'Set HADOOP_CONF_DIR for the worker, or pass -Ddfs.namenode.http-address=HOST:PORT.';
      throw new SnapferryError('usage', `${cause}, and no setting gives the NameNode's web address.`, hint);
    }
    const [key, , plaintextValue] =
      ENCRYPTION_SETTINGS.find(([name, value]) => this.settings.get(name)?.toLowerCase() === value) ?? [];
    if (key && endpoint.startsWith('http:')) {
      throw new SnapferryError(
        'refused',
        `${cause}, which is unencrypted, and ${key} requires encryption.`,
        `Set dfs.http.policy to one with HTTPS. To accept plaintext, write webhdfs://HOST:PORT/PATH or pass -D${key}=${plaintextValue}.`,
      );
    }
    return this.getStore();
  }

  /** A NameNode that is starting accepts web connections before RPC ones, but serves no request. */
  readonly isReachable = async (): Promise<boolean> => {
    if (this.address.endpoints.length === 0) return false;
    try {
      await (await this.getStore()).hdfs.getStatus('/');
      return true;
    } catch (error) {
      return hasKind(error, 'denied') && hasReason(error, 'AccessControlException');
    }
  };

  private getStore(): Promise<WebHdfsStore> {
    this.store ??= import('../webhdfs/webhdfs-store.ts').then(
      ({ WebHdfsStore }) => new WebHdfsStore(this.root, this.options),
    );
    return this.store;
  }
}
