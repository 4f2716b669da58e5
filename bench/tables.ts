import type { BenchEnvironment } from './bench-environment.ts';

/** Other codecs and encodings, 50 files in a store, rows of a million columns, values of 1 MiB, and a single region. */
export const SHAPES = ['gz', 'zstd', 'lz4', 'deep', 'wide', 'values', 'single'];

/** The tables that HBase itself writes, with test/lab/BenchData.java. Each has a snapshot of the same name. */
export const TABLES = {
  'hdfs-large': { home: 'exports', shape: 'large', scale: 1 },
  'hdfs-many': { home: 'many', shape: 'many', scale: 1 },
  'disk-large': { home: 'disk', shape: 'large', scale: 1 },
  'disk-large4': { home: 'disk', shape: 'large', scale: 4 },
  'disk-huge10': { home: 'disk', shape: 'huge', scale: 1 },
  cells1: { home: 'rows', shape: 'cells', scale: 1 },
  cells4: { home: 'rows', shape: 'cells', scale: 4 },
  'hdfs-few': { home: 'shapes', shape: 'many', scale: 0.2, seed: 2 },
  ...Object.fromEntries(SHAPES.map((shape, index) => [shape, { home: 'shapes', shape, scale: 1, seed: 3 + index }])),
};

export async function createTables(environment: BenchEnvironment, names: string[]) {
  for (const home of new Set(names.map((name) => TABLES[name].home))) {
    for (const name of names.filter((item) => TABLES[item].home === home)) {
      await environment.runCached(name, async () => {
        const { shape, scale, seed = 1 } = TABLES[name];
        await (await environment.getHBase(home)).output(
          ['BenchData', shape, name, String(seed), String(scale * environment.scale)],
          {
            withS3: false,
          },
        );
      });
    }
    await environment.stop('hbase');
  }
}
