// An esbuild plugin that makes Temporal's SDK work as a bundle and load faster.
// Each patch depends on the SDK's internals, so the build fails if one no longer applies.
import { readFileSync } from 'node:fs';
import { pruneMessages } from './prune-messages.js';

/** The features of Temporal that snapferry does not use. Their RPCs are absent from the bundle. */
const UNUSED_RPCS =
  /^temporal\.api\.(cloud|operatorservice|testservice)\.|Nexus|Deployment|BatchOperation|Versioning|BuildId|WorkflowRule|ActivityExecution|Worker(s|Config|Heartbeat)?$|Reachability/;

const MAIN_PATCHES = {
  // The worker gets a prebuilt workflow bundle, so it needs neither webpack nor the debugger.
  'worker/lib/workflow/bundler.js': () => '',
  'worker/lib/debug-replayer/index.js': () => '',
  // This interceptor does nothing, and its path does not exist in a bundle.
  'worker/lib/worker.js': (source) => replaceOnce(source, "[require.resolve('./workflow-log-interceptor')]", '[]'),
  'proto/protos/json-module.js': (source) =>
    replaceMessages(source, {
      keepsType: (name) =>
        /^(coresdk|google\.rpc|temporal\.api\.(errordetails|notificationservice|sdk|common))\./.test(name),
      keepsMethod: (name) => !UNUSED_RPCS.test(name),
    }),
};

const WORKFLOW_THREAD_PATCHES = {
  // This thread makes no RPC, and these errors would load the gRPC client and node:http2.
  'core-bridge/lib/errors.js': (source) => replaceOnce(source, 'require("@grpc/grpc-js")', '{}'),
  'proto/protos/json-module.js': (source) =>
    replaceMessages(source, {
      keepsType: (name) => /^(coresdk\.workflow_activation|temporal\.api\.(sdk|common))\./.test(name),
      keepsMethod: () => false,
    }),
};

const COMMON_PATCHES = {
  // The native library is found relative to this file, which therefore stays outside the bundle.
  'core-bridge/index.js': (source) =>
    replaceOnce(
      source,
      "require('./common')",
      `__createRequire(require.resolve('@temporalio/core-bridge'))('./common')`,
    ),
  // The first use of a type generates five functions for it, of which it needs one or two.
  'protobufjs/src/type.js': (source) => {
    const pattern = /^( {4}this\.\w+ = )([\w.]+\(this\)\(\{[^}]*\}\));$/gm;
    if (source.match(pattern)?.length !== 5) throw new Error('expected 5 generated functions in Type.setup');
    const helper =
      'function defer(create) { var f; return function () { return (f ??= create()).apply(this, arguments); }; }';
    return `${source.replace(pattern, '$1defer(() => $2);')}\n${helper}`;
  },
  // A client generates the constructors of all requests and responses.
  'protobufjs/src/service.js': (source) =>
    replaceOnce(
      replaceOnce(source, 'Type.ctor, method.resolvedResponseType.ctor)', 'Type, method.resolvedResponseType)'),
      'method, requestType, responseType, request',
      'method, requestType.ctor, responseType.ctor, request',
    ),
};

function replaceMessages(source, selection) {
  const json = source.slice(source.indexOf('.addJSON(') + '.addJSON('.length, source.lastIndexOf('});') + 1);
  const pruned = pruneMessages(JSON.parse(json), selection);
  return replaceOnce(source, json, `JSON.parse(${JSON.stringify(JSON.stringify(pruned))})`);
}

function replaceOnce(source, text, replacement) {
  const parts = source.split(text);
  if (parts.length !== 2) throw new Error(`expected 1 occurrence of ${text}, found ${parts.length - 1}`);
  return parts.join(replacement);
}

function createPlugin(patches) {
  return {
    name: 'temporal',
    setup({ onLoad, onEnd }) {
      const unapplied = new Set(Object.keys(patches));
      onLoad({ filter: /\/node_modules\/(@temporalio|protobufjs)\// }, ({ path }) => {
        const name = path.split(/\/node_modules\/(?:@temporalio\/)?/).at(-1);
        unapplied.delete(name);
        return name in patches ? { contents: patches[name](readFileSync(path, 'utf8')) } : undefined;
      });
      onEnd(() => ({ errors: [...unapplied].map((name) => ({ text: `Cannot patch ${name}: not in the bundle.` })) }));
    },
  };
}

export const temporalPlugin = createPlugin({ ...COMMON_PATCHES, ...MAIN_PATCHES });
export const workflowThreadPlugin = createPlugin({ ...COMMON_PATCHES, ...WORKFLOW_THREAD_PATCHES });
