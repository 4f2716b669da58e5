import { spawn } from 'node:child_process';
import { openSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { Mutex } from 'async-mutex';
import { addParentWatchdog } from './java.ts';

/** test/lab/LabClient.java, in one JVM that starts with the first command. */
export function createLabClient(tools, log) {
  const mutex = new Mutex();
  let jvm: ReturnType<typeof start> | undefined;

  function start() {
    const { command, args, cwd, env } = tools.command(addParentWatchdog(['LabClient']), { withS3: false });
    const child = spawn(command, args, { cwd, env, stdio: ['pipe', 'pipe', openSync(log, 'a')] });
    return { child, lines: createInterface(child.stdout)[Symbol.asyncIterator]() };
  }

  async function sendCommand(command) {
    jvm ??= start();
    jvm.child.stdin.write(`${command}\n`);
    const { value = '{"error":"the client has ended"}' } = await jvm.lines.next();
    const { result, error } = JSON.parse(value);
    if (error) throw new Error(`${command}: ${error}`);
    return result;
  }

  return {
    /** Returns the result of each command. */
    client: (...commands) =>
      mutex.runExclusive(async () => {
        const results = [];
        for (const command of commands) results.push(await sendCommand(command));
        return results;
      }),
    stopClient() {
      jvm?.child.kill('SIGKILL');
      jvm = undefined;
    },
  };
}
