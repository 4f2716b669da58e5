// Records the requests to the backup root, because a run may repair a violation before the round ends.
import { basename, dirname } from 'node:path/posix';

const createEmptyRecording = () => ({ uploads: [], publications: [], deletions: [] });

export function createRequestRecorder({ backupRoot }) {
  /** When the store first had each file, and when each part was first known to be checkpointed. */
  const finishedAt = new Map();
  let recording = createEmptyRecording();
  const markFinished = (key) => finishedAt.set(key, finishedAt.get(key) ?? Date.now());

  async function beginUpload(call, path) {
    const part = Number(call.query.get('partNumber'));
    const workerStartedAt = Number(/started-(\d+)/.exec(call.headers['user-agent'])[1]);
    const upload = { path, part, call, startedAt: Date.now() };
    recording.uploads.push(upload);
    call.upload = upload;
    if (call.followsCheckpoint) markFinished(`${path} ${part - 1}`);
    // An older worker may be in an attempt that has timed out, and cannot know what its successor did.
    const isStored = finishedAt.get(path) < workerStartedAt && (await backupRoot.list(path)).length > 0;
    upload.isRepeat = isStored || finishedAt.get(`${path} ${part}`) < workerStartedAt;
  }

  /** A pin newer than a file may postdate the prune's lease, in which case its export waits for the prune. */
  async function recordDeletions(body) {
    const paths = [...body.matchAll(/<Key>[^<]*?\/(archive\/[^<]+)<\/Key>/g)].map(([, path]) => path);
    if (paths.length === 0) return;
    const manifests = (await backupRoot.list('.hbase-snapshot/')).filter(({ path }) => path.endsWith('/data.manifest'));
    for (const manifest of manifests) manifest.names = await backupRoot.listReferencedFiles(dirname(manifest.path));
    for (const path of paths) {
      const referencing = manifests.filter(
        (item) =>
          item.names.includes(basename(path)) &&
          (!item.path.includes('/.tmp/') || item.modified < finishedAt.get(path)),
      );
      recording.deletions.push({ path, neededBy: referencing.map((item) => dirname(item.path)) });
      finishedAt.delete(path);
    }
  }

  return {
    async onRequest(call) {
      const path = backupRoot.getPath(call);
      if (call.method === 'PUT' && path.startsWith('archive/')) await beginUpload(call, path);
      if (!call.query.has('delete')) return;
      call.body = '';
      call.alter = (chunk, direction) => {
        if (direction === 'sent') call.body += chunk;
      };
    },
    async onReply(call) {
      const { method, query, status, upload } = call;
      const path = backupRoot.getPath(call);
      if (upload) upload.ended = Date.now();
      if (status !== 200) return;
      if (upload?.part === 0 || (method === 'POST' && query.has('uploadId'))) markFinished(path);
      if (query.has('delete')) await recordDeletions(call.body);
      if (method === 'PUT' && /^\.hbase-snapshot\/[^/]+\/\.snapshotinfo$/.test(path))
        recording.publications.push({
          name: basename(dirname(path)),
          missing: await backupRoot.listMissingFiles(dirname(path)),
        });
    },
    /** Returns what was recorded since the previous call. */
    takeRecording() {
      const previous = recording;
      recording = createEmptyRecording();
      return previous;
    },
  };
}
