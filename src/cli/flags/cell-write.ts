import type { Command } from 'commander';

export const CARRY_LABELS_FLAG = [
  '--carry-labels',
  'write visibility labels and cell ACLs unchanged, instead of refusing such cells',
] as const;

/** The flags of the commands that write cells to a live table. */
export function addCellWriteFlags(command: Command): void {
  command
    .option(...CARRY_LABELS_FLAG)
    .option('--no-safety-snapshot', 'overwrite, hide or delete cells without taking a snapshot first');
}
