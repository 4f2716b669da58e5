import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** A process id and its start time. Ids are reused, and we must never kill an unrelated process. */
export interface ProcessIdentity {
  pid: number;
  started: string;
}

export function getProcessIdentity(pid: number): ProcessIdentity | undefined {
  try {
    if (process.platform !== 'linux')
      return {
        pid,
        started: execFileSync('ps', ['-o', 'lstart=', '-p', String(pid)], { encoding: 'utf8' }).replace(/\W/g, ''),
      };
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    const boot = readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').slice(0, 8);
    return fields[0] === 'Z' ? undefined : { pid, started: `${boot}${fields[19]}` };
  } catch {
    return undefined;
  }
}

export function isRunning({ pid, started }: ProcessIdentity): boolean {
  return getProcessIdentity(pid)?.started === started;
}

/** The processes that use a resource. An entry of a dead process is ignored. */
export class ProcessRegistry {
  private readonly directory: string;

  constructor(directory: string) {
    this.directory = directory;
  }

  /** Returns the function that unregisters this process. */
  register(): () => void {
    const path = join(this.directory, [process.pid, getProcessIdentity(process.pid)?.started, randomUUID()].join('.'));
    mkdirSync(this.directory, { recursive: true });
    writeFileSync(path, '');
    return () => rmSync(path, { force: true });
  }

  hasLiveProcess(): boolean {
    for (const name of existsSync(this.directory) ? readdirSync(this.directory) : []) {
      const [pid, started = ''] = name.split('.');
      if (isRunning({ pid: Number(pid), started })) return true;
      rmSync(join(this.directory, name), { force: true });
    }
    return false;
  }
}
