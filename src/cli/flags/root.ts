import type { Command } from 'commander';
import type { RootOption } from '../../client/index.ts';
import { HadoopProperties, type Side } from './hadoop-properties.ts';
import { appendValue } from './values.ts';

export interface RootFlags {
  endpoint?: string;
  profile?: string;
  region?: string;
  D?: string[];
  json?: boolean;
}

/** `--from-endpoint`, `--to-profile` and so on. */
export type SideFlags = Partial<Record<`${Side}${'Endpoint' | 'Profile' | 'Region'}`, string>>;

export const PROPERTY_FLAG = ['-D <key=value>', 'a Hadoop or HBase property; repeatable', appendValue] as const;
export const JSON_FLAG = ['--json', 'print one JSON document and nothing else on stdout'] as const;

/** The flags of a command that reads one root. */
export function addRootFlags(command: Command): Command {
  return addStoreFlags(command).option(...JSON_FLAG);
}

export function addStoreFlags(command: Command): Command {
  return command
    .option('--endpoint <url>', 'the S3 endpoint (default: AWS_ENDPOINT_URL, else AWS)')
    .option('--profile <name>', 'the AWS profile that has the credentials')
    .option('--region <name>', 'the region of the bucket')
    .option(...PROPERTY_FLAG);
}

/** Adds the `--from-*` and `--to-*` flags. `names` are the roles of the two roots, for the help text. */
export function addSideFlags(command: Command, names: Record<Side, string>): Command {
  for (const [side, name] of Object.entries(names)) {
    command
      .option(`--${side}-endpoint <url>`, `the S3 endpoint of the ${name}`)
      .option(`--${side}-profile <name>`, `the AWS profile for the ${name}`)
      .option(`--${side}-region <name>`, `the region of the ${name}`);
  }
  return command;
}

/** The S3 flags for one side. `--from-*` and `--to-*` override the common flags. */
export function getS3Flags(
  flags: RootFlags & SideFlags,
  side: Side,
): Pick<RootFlags, 'endpoint' | 'profile' | 'region'> {
  return {
    endpoint: flags[`${side}Endpoint`] ?? flags.endpoint,
    profile: flags[`${side}Profile`] ?? flags.profile,
    region: flags[`${side}Region`] ?? flags.region,
  };
}

export function resolveSideRoot(url: string, flags: RootFlags & SideFlags, side: Side): RootOption {
  return new HadoopProperties(flags.D).resolveRoot(side, url, getS3Flags(flags, side));
}

/** Without `url`, resolves the cluster's `hbase.rootdir`. */
export async function resolveRoot(
  url: string | undefined,
  { endpoint, profile, region, D }: RootFlags,
): Promise<RootOption> {
  const properties = new HadoopProperties(D);
  return properties.resolveRoot('from', url ?? (await properties.getClusterRoot('-remote-dir')), {
    endpoint,
    profile,
    region,
  });
}
