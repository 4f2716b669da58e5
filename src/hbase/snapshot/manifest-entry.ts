import type { Region } from './region.ts';
import type { TableSchema } from './schema.ts';
import type { StoreFile } from './store-file.ts';

/** A region with many files is split into consecutive entries that share one `region` object. */
export type ManifestEntry = { schema: TableSchema } | { region: Region; files: StoreFile[] };
