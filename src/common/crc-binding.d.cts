declare function loadBinding(): Record<
  'checksums_crc32' | 'checksums_crc32c',
  (bytes: Uint8Array, previous: number | undefined) => number
>;
export = loadBinding;
