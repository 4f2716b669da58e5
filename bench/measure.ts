import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

const TICKS_PER_SECOND = 100;
const SAMPLE_INTERVAL_MS = 40;
/** A newly forked process reports its parent's memory, so processes with fewer samples are ignored. */
const MIN_SAMPLES = 3;

export interface Command {
  command: string;
  args: string[];
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  /** Kills the command as soon as this returns true. */
  until?: () => boolean;
}

export interface Usage {
  wall: number;
  cpu: number;
  /** Sum of the peak RSS of the command's processes. */
  peakMB: number;
  /** Peak RSS of the first process, which runs snapferry's worker. */
  workerMB: number;
  /** CPU seconds of HDFS, HBase and MinIO during the run. */
  serverCpu: number;
}

/** Runs a command and returns its resource usage. Throws if it fails. */
export async function measure({ command, args, cwd, env, until }: Command) {
  execFileSync('sync');
  const servers = listPids().filter((pid) => readStat(pid)?.parent === process.pid);
  const serverCpu = () => sum(servers.map((pid) => readStat(pid)?.cpu ?? 0));
  const before = {
    servers: serverCpu(),
    reaped: readStat(process.pid).reaped,
    pids: listPids(),
    time: performance.now(),
  };

  const child = spawn(command, args, { cwd, env: { ...process.env, ...env }, stdio: ['ignore', 'pipe', 'pipe'] });
  const output = Promise.all([child.stdout, child.stderr].map((pipe) => pipe.setEncoding('utf8').toArray()));
  const processTree = new ProcessTree(child.pid, before.pids);
  let wasStopped = false;
  const timer = setInterval(() => {
    processTree.sample();
    wasStopped ||= until?.();
    if (wasStopped) child.kill('SIGKILL');
  }, SAMPLE_INTERVAL_MS);
  const [code, signal] = await once(child, 'exit').finally(() => clearInterval(timer));
  const wall = (performance.now() - before.time) / 1000;

  const survivors = processTree.sample();
  const members = [...processTree.members.values()];
  // The kernel's count is exact, but omits detached processes that were never reaped.
  const counted = readStat(process.pid).reaped - before.reaped + sum(survivors.map(({ cpu }) => cpu));
  const usage: Usage = {
    wall,
    cpu: Math.max(counted, sum(members.map(({ cpu }) => cpu))),
    peakMB: sum(members.filter((item, i) => i === 0 || item.samples >= MIN_SAMPLES).map(({ peakMB }) => peakMB)),
    workerMB: members[0].peakMB,
    serverCpu: serverCpu() - before.servers,
  };
  for (const { pid } of processTree.sample()) process.kill(pid, 'SIGKILL');
  while (processTree.sample().length > 0) await sleep(SAMPLE_INTERVAL_MS);

  const [stdout, stderr] = (await output).map((chunks) => chunks.join(''));
  if (until ? !wasStopped : code !== 0)
    throw new Error(`${command} ended with ${code ?? signal}:\n${stdout.slice(-1000)}${stderr.slice(-3000)}`);
  return { ...usage, stdout, stderr };
}

/** Combines the usage of two sequential commands. */
export function combineUsage(first: Usage, second: Usage): Usage {
  return {
    wall: first.wall + second.wall,
    cpu: first.cpu + second.cpu,
    peakMB: Math.max(first.peakMB, second.peakMB),
    workerMB: Math.max(first.workerMB, second.workerMB),
    serverCpu: first.serverCpu + second.serverCpu,
  };
}

/** A process and its descendants, including detached ones. */
class ProcessTree {
  readonly members = new Map();
  private readonly seen: Set<number>;

  constructor(first: number, existingPids: number[]) {
    this.seen = new Set(existingPids);
    this.add(first);
  }

  /** Returns the members that are still running. */
  sample() {
    for (const pid of listPids()) {
      if (!this.seen.has(pid) && this.members.has(readStat(pid)?.parent)) this.add(pid);
      this.seen.add(pid);
    }
    for (const member of this.members.values()) {
      const peakKiB = member.isRunning && /VmHWM:\s*(\d+)/.exec(readProc(member.pid, 'status'))?.[1];
      member.isRunning = Boolean(peakKiB);
      if (!peakKiB) continue;
      member.peakMB = (Number(peakKiB) * 1024) / 1e6;
      member.cpu = readStat(member.pid)?.cpu ?? member.cpu;
      member.samples++;
    }
    return [...this.members.values()].filter(({ isRunning }) => isRunning);
  }

  private add(pid: number) {
    this.seen.add(pid);
    this.members.set(pid, { pid, cpu: 0, peakMB: 0, samples: 0, isRunning: true });
  }
}

function listPids() {
  return readdirSync('/proc').map(Number).filter(Boolean);
}

function readStat(pid: number) {
  const fields = readProc(pid, 'stat').split(') ')[1]?.split(' ').map(Number);
  const getCpuSeconds = (first: number) => (fields[first] + fields[first + 1]) / TICKS_PER_SECOND;
  return fields && { parent: fields[1], cpu: getCpuSeconds(11), reaped: getCpuSeconds(13) };
}

/** Returns '' if the process has exited. */
function readProc(pid: number, name: string) {
  try {
    return readFileSync(`/proc/${pid}/${name}`, 'utf8');
  } catch {
    return '';
  }
}

function sum(values: number[]) {
  return values.reduce((a, b) => a + b, 0);
}
