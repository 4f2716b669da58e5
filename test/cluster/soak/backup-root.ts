import { basename } from 'node:path/posix';
import { hbase } from '../../../src/generated/hbase.js';
import { waitUntil } from '../../support/processes.ts';
import { createS3Client } from '../../support/s3-servers.ts';

const Bucket = 'backup';

/** Accesses the S3 backup root for the checks, bypassing the fault proxy and the product's code. */
export async function openBackupRoot(endpoint, prefix) {
  const s3 = await createS3Client(endpoint);
  const getKey = (path) => `${prefix}/${path}`;
  // The store may be restarting.
  const withRetries = async (call) => (await waitUntil('the store', async () => [await call()]))[0];

  async function list(start) {
    const files = [];
    let ContinuationToken: string | undefined;
    do {
      const page = await withRetries(() => s3.listObjectsV2({ Bucket, Prefix: getKey(start), ContinuationToken }));
      for (const { Key, LastModified } of page.Contents ?? [])
        files.push({ path: Key.slice(prefix.length + 1), modified: LastModified.getTime() });
      ContinuationToken = page.NextContinuationToken;
    } while (ContinuationToken);
    return files;
  }

  const read = (path) =>
    withRetries(async () => {
      try {
        return Buffer.from(await (await s3.getObject({ Bucket, Key: getKey(path) })).Body.transformToByteArray());
      } catch (error) {
        if (error.name !== 'NoSuchKey') throw error;
      }
    });

  /** The names of the store files in a snapshot's or a pin's manifest. */
  async function listReferencedFiles(directory) {
    const bytes = await read(`${directory}/data.manifest`);
    const regions = bytes ? hbase.SnapshotDataManifest.decode(bytes).regionManifests : [];
    return regions.flatMap(({ familyFiles }) =>
      familyFiles.flatMap(({ storeFiles }) => storeFiles.map(({ name }) => name)),
    );
  }

  const url = `s3://${Bucket}/${prefix}`;
  return {
    url,
    directRoot: { url, s3: { endpoint } },
    list,
    read,
    listReferencedFiles,
    write: (path, Body) => s3.putObject({ Bucket, Key: getKey(path), Body }),
    getPath: (call) => call.path.slice(`/${Bucket}/${prefix}/`.length),
    async listMissingFiles(directory) {
      const referenced = await listReferencedFiles(directory);
      const present = (await list('archive/')).map(({ path }) => basename(path));
      return referenced.length === 0 ? ['its manifest'] : referenced.filter((name) => !present.includes(name));
    },
  };
}
