// Builds dist/: the command, the library and the workflow bundle.
// Dependencies are bundled too, because loading their thousands of files would take longer than a small export does.
import './generate.js';
import { copyFileSync, cpSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { build } from 'esbuild';
import { temporalPlugin, workflowThreadPlugin } from './temporal-plugin.js';

const require = createRequire(import.meta.url);

const NATIVE_PACKAGES = ['@napi-rs/lzma', 'koffi', 'lz4-napi', 'snappy'];

/** An ES import of these reads all their lazy exports, which for node:http loads a whole WebSocket client. */
const lazyBuiltinsPlugin = {
  name: 'lazy-builtins',
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^(node:)?(https?|crypto|util|fs|process|zlib|os|stream|buffer)$/ }, ({ path, kind }) =>
      kind === 'import-statement' ? { path, namespace: 'builtin' } : undefined,
    );
    onLoad({ filter: /./, namespace: 'builtin' }, ({ path }) => ({ contents: `module.exports = require('${path}');` }));
  },
};

const BUNDLE_OPTIONS = {
  outdir: 'dist',
  bundle: true,
  format: 'esm',
  platform: 'node',
  target: 'node26',
  mainFields: ['module', 'main'],
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 200,
  external: NATIVE_PACKAGES,
  loader: { '.node': 'copy' },
  banner: {
    js: "import{createRequire as __createRequire}from'node:module';const require=__createRequire(import.meta.url),__dirname=import.meta.dirname;",
  },
  logLevel: 'error',
};

/** A worker requires a source map, and would parse a real one at each start. The bundle keeps its names and lines. */
const EMPTY_SOURCE_MAP = { version: 3, file: 'workflows.bundle.js', sources: [], names: [], mappings: '' };

rmSync('dist', { recursive: true, force: true });
const [workflows] = await Promise.all([
  bundleWorkflowCode({
    webpackConfigHook: (config) => ({ ...config, devtool: false }),
    workflowsPath: require.resolve('../src/workflows/index.ts'),
    workflowInterceptorModules: [require.resolve('../src/workflows/runtime/interceptors.ts')],
    logger: new DefaultLogger('WARN'),
  }),
  build({
    ...BUNDLE_OPTIONS,
    entryPoints: {
      cli: 'src/cli/main.ts',
      index: 'src/client/index.ts',
      'disk-thread': 'src/store/file/disk-thread.ts',
      'row-thread': 'src/workers/row-thread.ts',
    },
    splitting: true,
    plugins: [temporalPlugin, lazyBuiltinsPlugin],
  }),
  build({
    ...BUNDLE_OPTIONS,
    // The worker starts its workflow thread from a file of this name beside itself.
    entryPoints: {
      'workflow-worker-thread': require.resolve('@temporalio/worker/lib/workflow/workflow-worker-thread'),
    },
    plugins: [workflowThreadPlugin, lazyBuiltinsPlugin],
  }),
]);
const sourceMapUrl = `data:application/json;base64,${btoa(JSON.stringify(EMPTY_SOURCE_MAP))}`;
writeFileSync('dist/workflows.bundle.js', `${workflows.code}\n//# sourceMappingURL=${sourceMapUrl}`);
// The worker maps workflow stack traces with this, which it looks for beside itself.
const sourceMap = createRequire(require.resolve('@temporalio/worker')).resolve('source-map/lib/mappings.wasm');
copyFileSync(sourceMap, 'dist/mappings.wasm');
// The declarations that tsc writes refer to the generated ones.
cpSync('src/generated/hbase.d.ts', 'dist/types/generated/hbase.d.ts');
// The sample for `snapferry demo`.
for (const part of ['.hbase-snapshot/plain', 'data/default/plain'])
  cpSync(`test/corpus/2.6.4/root/${part}`, `dist/sample/${part}`, { recursive: true });
for (const name of ['LICENSE', 'NOTICE']) copyFileSync(`node_modules/aws-crt/${name}`, `dist/aws-crt.${name}`);
