import { SiteSettings } from '../../../hadoop/site-files.ts';
import type { Root } from '../../root.ts';
import type { Body, ResumePoint, StoreOptions, WriteOptions } from '../../store.ts';
import { resolveAddress } from '../address.ts';
import type { FileStatus } from '../client.ts';
import { HdfsStore, type HdfsUpload } from '../hdfs-store.ts';
import { NativeClient } from './client.ts';
import { writeFile } from './staged-write.ts';
import { NativeUpload } from './upload.ts';
import { WebFallback } from './web-fallback.ts';

/** An `hdfs://` root. Erasure-coded and encrypted files go through WebHDFS. */
export class NativeStore extends HdfsStore<NativeClient> {
  readonly verifiesReads = true;
  /** Set once the staging directory has proved to be erasure-coded or in an encryption zone. */
  private writesOverWeb = false;

  constructor(root: Root, options: StoreOptions) {
    const settings = new SiteSettings(root.hadoop);
    const address = resolveAddress(root, settings);
    const web = new WebFallback(root, address, settings, options);
    super(root, address, new NativeClient(address, settings, web, options.signal), options);
  }

  async writeFile(path: string, body: Body, options: WriteOptions): Promise<FileStatus> {
    const status = !this.writesOverWeb && (await writeFile(this.staging, this.toAbsolute(path), body, options));
    return status || (await this.switchToWeb(path)).writeFile(path, body, options);
  }

  async startUpload(path: string, size: number, options: WriteOptions, resume?: ResumePoint): Promise<HdfsUpload> {
    const { staging } = this;
    const upload = new NativeUpload(staging, staging.getAttemptsDirectory(path), this.toAbsolute(path), options);
    if (!this.writesOverWeb && (await upload.start(resume))) return upload;
    return (await this.switchToWeb(path)).startUpload(path, size, options, resume);
  }

  private switchToWeb(path: string): ReturnType<WebFallback['open']> {
    this.writesOverWeb = true;
    return this.hdfs.web.open(this.hdfs.getUrl(this.toAbsolute(path)));
  }
}
