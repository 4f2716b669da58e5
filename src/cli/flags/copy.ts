// Flags of the commands that copy files.

import { type Command, InvalidArgumentError, Option } from 'commander';
import type { ExportOptions, RootOption, RunOptions, S3Settings } from '../../client/index.ts';
import { COMPARE_MODES, type CompareMode } from '../../common/compare-mode.ts';
import { SnapferryError } from '../../common/errors.ts';
import { parseRetentionSeconds } from '../../common/units.ts';
import { hasCapability, parseRoot } from '../../store/registry.ts';
import { LOCK_MODES, type Lock } from '../../store/store.ts';
import { HadoopProperties } from './hadoop-properties.ts';
import { addStoreFlags, type RootFlags } from './root.ts';
import { addRunFlags, buildRunOptions, type RunFlags } from './run.ts';
import { parseCount } from './values.ts';

export interface EncryptionFlags {
  sse?: S3Settings['encryption'];
  sseKmsKeyId?: string;
}

export interface S3WriteFlags extends EncryptionFlags {
  storageClass?: string;
  lockFor?: number;
  lockMode?: Lock['mode'];
}

export interface CopyFlags extends RootFlags, RunFlags, S3WriteFlags {
  compare?: CompareMode;
}

export function createCompareFlag(defaultMode: CompareMode): Option {
  return new Option('--compare <rows>', 'which rows of the copy to compare with the source')
    .choices(COMPARE_MODES)
    .default(defaultMode);
}

export function addEncryptionFlags(command: Command): Command {
  return command
    .addOption(new Option('--sse <kind>', 'S3 server-side encryption').choices(['AES256', 'aws:kms', 'aws:kms:dsse']))
    .option('--sse-kms-key-id <key>', 'the KMS key; implies --sse aws:kms');
}

export function addS3WriteFlags(command: Command): Command {
  return addEncryptionFlags(
    command.option('--storage-class <class>', 'the storage class of the store files, such as STANDARD_IA'),
  )
    .option(
      '--lock-for <time>',
      'protect the backup with S3 Object Lock for this long, such as 30d',
      parseRetentionSeconds,
    )
    .option('--lock-mode <mode>', 'GOVERNANCE (default), or COMPLIANCE, which no user can remove', parseLockMode);
}

export function addCopyFlags(command: Command, compare: CompareMode): Command {
  command
    .addOption(createCompareFlag(compare))
    .option('--mappers <count>', 'maximum number of files in flight, across all workers', parseCount);
  return addRunFlags(addStoreFlags(command));
}

export function buildCopyOptions(flags: CopyFlags): RunOptions & Pick<ExportOptions, 'compare'> {
  return { ...buildRunOptions(flags), compare: flags.compare };
}

export function resolveDestination(
  url: string,
  flags: RootFlags & EncryptionFlags,
  properties = new HadoopProperties(flags.D),
): Exclude<RootOption, string> {
  const { endpoint, profile, region, sse, sseKmsKeyId } = flags;
  const root = properties.resolveRoot('to', url, { endpoint, profile, region, encryption: sse, kmsKeyId: sseKmsKeyId });
  const { scheme } = parseRoot(root.url, root);
  if (hasCapability(root.url, 'serverSideEncryption') || !(sse || sseKmsKeyId)) return root;
  throw new SnapferryError('usage', `Server-side encryption requires an S3 destination; got ${scheme}://.`);
}

export function buildLock({ lockFor, lockMode }: S3WriteFlags): ExportOptions['lock'] {
  if (lockMode && lockFor === undefined) throw new SnapferryError('usage', '--lock-mode requires --lock-for.');
  return lockFor === undefined ? undefined : { mode: lockMode ?? 'GOVERNANCE', seconds: lockFor };
}

function parseLockMode(text: string): Lock['mode'] {
  const mode = LOCK_MODES.find((item) => item === text.toUpperCase());
  if (!mode) throw new InvalidArgumentError(`Expected ${LOCK_MODES.join(' or ')}.`);
  return mode;
}
