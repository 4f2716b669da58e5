import type { Command } from 'commander';

/** Accepts long flags with one dash, as Hadoop's tools do. Flag values and `-Dkey=value` are unchanged. */
export function normalizeDashes(program: Command, args: string[]): string[] {
  const options = program.commands.find((command) => command.name() === args[0])?.options ?? [];
  const result: string[] = [];
  let isValue = false;
  for (const [index, arg] of args.entries()) {
    if (arg === '--' && !isValue) return [...result, ...args.slice(index)];
    const normalized: string = !isValue && /^-[a-z][a-zA-Z-]+(=|$)/.test(arg) ? `-${arg}` : arg;
    result.push(normalized);
    isValue = !isValue && options.some(({ long, short, required }) => required && [long, short].includes(normalized));
  }
  return result;
}
