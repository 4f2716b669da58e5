import { SiteSettings } from '../../../hadoop/site-files.ts';
import type { Root } from '../../root.ts';
import type { Body, ResumePoint, StoreOptions, WriteOptions } from '../../store.ts';
import { getOrigin, resolveAddress } from '../address.ts';
import type { FileStatus } from '../client.ts';
import { HdfsStore, type HdfsUpload } from '../hdfs-store.ts';
import { BlockUpload } from './block-upload.ts';
import { WebHdfsClient } from './client.ts';
import { HdfsConnection } from './connection.ts';
import { writeFile } from './staged-write.ts';
import { StreamUpload } from './stream-upload.ts';

export class WebHdfsStore extends HdfsStore<WebHdfsClient> {
  constructor(root: Root, options: StoreOptions) {
    const settings = new SiteSettings(root.hadoop);
    const address = resolveAddress(root, settings);
    const connection = HdfsConnection.getShared(address, settings);
    super(root, address, new WebHdfsClient(connection, settings, getOrigin(address), options.signal), options);
  }

  writeFile(path: string, body: Body, options: WriteOptions): Promise<FileStatus> {
    return writeFile(this.staging, this.toAbsolute(path), body, options);
  }

  async startUpload(path: string, size: number, options: WriteOptions, resume?: ResumePoint): Promise<HdfsUpload> {
    const target = this.toAbsolute(path);
    await this.staging.tree.makeDirectory(this.staging.directory);
    const status = await this.hdfs.getStatus(this.staging.directory);
    if (status.ecBit || (await this.hdfs.isOzone(status))) return new StreamUpload(this.staging, target, size, options);
    const attemptsDirectory = this.staging.getAttemptsDirectory(path);
    const mayConcat = !status.encBit && !attemptsDirectory.includes(',');
    const upload = new BlockUpload(
      this.staging,
      attemptsDirectory,
      target,
      options,
      await this.hdfs.getBlockSize(),
      mayConcat,
    );
    await upload.start(resume);
    return upload;
  }
}
