import { SnapferryError } from '../../common/errors.ts';
import type { BloomOptions } from '../../hbase/hfile/bloom-writer.ts';
import { type Compression, isCompression } from '../../hbase/hfile/compressors.ts';
import { isEncoding } from '../../hbase/hfile/encodings.ts';
import type { HFileLayout } from '../../hbase/hfile/hfile-writer.ts';
import type { FamilySchema } from '../../hbase/snapshot/schema.ts';

/** A family's HFile settings. Serializable as JSON. */
export interface FamilyFormat extends HFileLayout {
  name: string;
  compression: Compression;
}

export const ZSTD_CODEC_KEY = 'hbase.io.compress.zstd.codec';
const DEFAULT_BLOCK_BYTES = 2 ** 16;

/** `zstdCodec` is the codec class from the table's or the cluster's settings, if any. `canEncrypt`: the master key is known to be the cluster's. */
export function getFamilyFormat(
  { name, settings }: FamilySchema,
  zstdCodec: string | undefined,
  warn: (text: string) => void,
  { canEncrypt = false } = {},
): FamilyFormat {
  if (settings.ENCRYPTION && !canEncrypt) {
    throw new SnapferryError(
      'refused',
      `Family ${name} is encrypted, and its HFiles would contain the cells in plaintext.`,
      'Import through the region servers, without --bulk-output.',
    );
  }
  // Each HFile records its encoding and codec, so HBase can read a fallback.
  function fallBack<T extends string>(configured: string, fallback: T): T {
    warn(`Family ${name} is configured for ${configured}. Its files use ${fallback} until HBase next compacts them.`);
    return fallback;
  }

  function getCompression(configured: string): Compression {
    if (configured !== 'ZSTD') return isCompression(configured) ? configured : fallBack(configured, 'GZ');
    const codec = settings[ZSTD_CODEC_KEY] ?? zstdCodec;
    if (!codec) return fallBack(`ZSTD, which has two formats, and ${ZSTD_CODEC_KEY} is not set`, 'GZ');
    return codec.startsWith('org.apache.hadoop.hbase.') ? 'ZSTD' : 'HADOOP_ZSTD';
  }

  const encoding = settings.DATA_BLOCK_ENCODING?.toUpperCase() ?? 'NONE';
  return {
    name,
    encoding: isEncoding(encoding) ? encoding : fallBack(encoding, 'FAST_DIFF'),
    compression: getCompression(settings.COMPRESSION?.toUpperCase() ?? 'NONE'),
    bloom: getBloomOptions(settings),
    isEncrypted: settings.ENCRYPTION ? true : undefined,
    blockBytes: Number(settings.BLOCKSIZE) || DEFAULT_BLOCK_BYTES,
  };
}

function getBloomOptions(settings: FamilySchema['settings']): BloomOptions | undefined {
  const type = settings.BLOOMFILTER?.toUpperCase() ?? 'ROW';
  if (type === 'ROW' || type === 'ROWCOL') return { type };
  const prefixLength = Number(settings['RowPrefixBloomFilter.prefix_length']);
  return type === 'ROWPREFIX_FIXED_LENGTH' && prefixLength > 0 ? { type, prefixLength } : undefined;
}
