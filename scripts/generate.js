// Generates the protobuf code and its types from proto/, unless they are up to date.
import { execFileSync } from 'node:child_process';
import { globSync, mkdirSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';

/** Each module is loaded only by the code that speaks its protocol. */
const MODULES = { hbase: 'proto/*.proto', hadoop: 'proto/hadoop/*.proto' };
const FLAGS = '-t static-module -w esm --dts --null-semantics --no-verify --no-convert --no-typeurl --no-create';
const getModifiedTime = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

for (const [name, pattern] of Object.entries(MODULES)) {
  const [inputs, output] = [globSync(pattern).sort(), `src/generated/${name}.js`];
  if ([...inputs, import.meta.filename].every((path) => getModifiedTime(path) <= getModifiedTime(output))) continue;
  mkdirSync('src/generated', { recursive: true });
  const pbjs = createRequire(import.meta.url).resolve('protobufjs-cli/bin/pbjs');
  const args = [...FLAGS.split(' '), '-r', `snapferry-${name}`, '-o', output, ...inputs];
  execFileSync(process.execPath, [pbjs, ...args], { stdio: 'inherit' });
}
