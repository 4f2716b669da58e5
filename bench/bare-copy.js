// The floor for HDFS: copies files through the store alone, with no workflow, plan, receipts or HFile checks. Without TO,
// it only reads them. Arguments: LIST STREAMS FROM [TO]. LIST is a JSON file of paths relative to the two URLs.
import { readFileSync } from 'node:fs';
import pMap from 'p-map';
import { openBareStore } from '../src/store/open.ts';
import { parseRoot } from '../src/store/registry.ts';

const [list, streams, ...urls] = process.argv.slice(2);
const [source, destination] = await pMap(urls, (url) => openBareStore(parseRoot(url)));

async function copyFile(path) {
  const chunks = source.read(path);
  if (destination) await destination.write(path, { length: 0, chunks, isDisposable: true });
  else for await (const _ of chunks);
}

await pMap(JSON.parse(readFileSync(list, 'utf8')), copyFile, { concurrency: Number(streams) });
