import { SnapferryError } from '../common/errors.ts';
import { parseRoot } from '../store/registry.ts';
import type { Root, RootSettings } from '../store/root.ts';

/** A path or URL, optionally with settings. It never contains credentials. */
export type RootOption = string | ({ url: string } & RootSettings);

export function toRoot(option: RootOption): Root {
  return typeof option === 'string' ? parseRoot(option) : parseRoot(option.url, option);
}

/** Splits `ROOT#NAME` at the last `#`, which a path may contain and a snapshot name may not. */
export function splitSource(source: string): { url: string; name: string } {
  const separatorIndex = source.lastIndexOf('#');
  if (separatorIndex > 0) return { url: source.slice(0, separatorIndex), name: source.slice(separatorIndex + 1) };
  throw new SnapferryError('usage', 'Expected a snapshot as ROOT#NAME.', 'For example: s3://backup/hbase#nightly');
}
