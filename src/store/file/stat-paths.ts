import { lstat, type Stats, stat } from 'node:fs';

/** Undefined for a missing path. Uses callbacks: activities track promises, so a promise would cost more than the call. */
export function statPaths(paths: string[], useLstat = false): Promise<(Stats | undefined)[]> {
  const results: (Stats | undefined)[] = paths.map(() => undefined);
  let pendingCount = paths.length;
  return new Promise((resolve, reject) => {
    if (pendingCount === 0) resolve(results);
    for (const [index, path] of paths.entries()) {
      (useLstat ? lstat : stat)(path, (error, stats) => {
        if (error && error.code !== 'ENOENT' && error.code !== 'ENOTDIR') reject(error);
        results[index] = stats;
        if (--pendingCount === 0) resolve(results);
      });
    }
  });
}
