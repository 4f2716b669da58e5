import { type Command, Option } from 'commander';
import type { Applied, ApplyOptions, ScheduleChange, ScheduleStatus } from '../../client/index.ts';
import { formatSeconds } from '../../common/units.ts';
import { describeProblem } from '../../operations/schedule/types.ts';
import { JSON_FLAG } from '../flags/root.ts';
import { formatColumns, print, printJson, printWarnings } from '../output/print.ts';
import { startRun, withSnapferry } from '../session.ts';

interface PolicyFlags {
  json?: boolean;
  dryRun?: boolean;
  detach?: boolean;
  check?: ApplyOptions['check'];
}

const NAME_ARGUMENT = ['<name>', 'the name of a policy or drill'] as const;

export function addPolicy(program: Command): void {
  const policy = program
    .command('policy')
    .description('run the policies and drills of snapferry.yaml on their schedules')
    .addHelpText('after', '\nExample:\n  snapferry policy apply && snapferry server');
  const addSubcommand = (name: string, description: string): Command =>
    policy
      .command(name)
      .description(description)
      .addHelpText(
        'after',
        `\nExample:\n  snapferry policy ${name}${name === 'apply' || name === 'list' ? '' : ' nightly'}`,
      )
      .option(...JSON_FLAG);

  addSubcommand('apply', 'create, update and delete schedules to match snapferry.yaml')
    .argument(
      '[file]',
      'the configuration file (default: SNAPFERRY_CONFIG, ./snapferry.yaml or ~/.config/snapferry/snapferry.yaml)',
    )
    .option('--dry-run', 'show the changes without applying them')
    .addOption(
      new Option('--check <mode>', 'on an unreachable cluster or root, or an unset webhook: warn, or apply nothing')
        .choices(['warn', 'strict', 'off'])
        .default('warn'),
    )
    .action(async (file: string | undefined, { json, dryRun, check }: PolicyFlags) => {
      const config = (await import('../../config/config.ts')).loadConfig(file);
      const onPlan = (changes: ScheduleChange[]): void => {
        if (!json && changes.length > 0) print(changes.flatMap(formatChange).join('\n'));
      };
      const applied = await withSnapferry((ferry) => ferry.policies.apply(config, { dryRun, check, onPlan }));
      if (json) printJson(applied);
      else print(formatApplyResult(applied));
      printWarnings([...applied.problems.map(describeProblem), ...applied.unserved]);
    });

  addSubcommand('list', 'list the schedules with their last success and next run').action(
    async ({ json }: PolicyFlags) => {
      const policies = await withSnapferry((ferry) => ferry.policies.list());
      if (json) printJson({ policies });
      else
        print(
          policies.length > 0
            ? formatSchedules(policies)
            : 'There are no schedules. Create them with: snapferry policy apply',
        );
      printWarnings(new Set(policies.flatMap(({ unserved }) => unserved ?? [])));
    },
  );

  addSubcommand('run', 'run a policy or drill now, or attach to it if it is running')
    .argument(...NAME_ARGUMENT)
    .option('--detach', 'start the run and exit without waiting for it')
    .action((name: string, flags: PolicyFlags) =>
      startRun(flags, (ferry) => ferry.policies.run(name, { detach: flags.detach })),
    );

  for (const [verb, state, description] of [
    ['pause', 'paused', 'pause a schedule; a run in progress continues'],
    ['resume', 'resumed', 'resume a schedule from its next trigger time'],
    ['delete', 'deleted', 'delete a schedule; its backups are kept'],
  ] as const) {
    addSubcommand(verb, description)
      .argument(...NAME_ARGUMENT)
      .action(async (name: string, { json }: PolicyFlags) => {
        await withSnapferry((ferry) => ferry.policies[verb](name));
        if (json) printJson({ name, state });
        else print(`${name} is ${state}.`);
      });
  }
}

function formatChange({ action, kind, name, settings }: ScheduleChange): string[] {
  const formatValue = (value: unknown): string => JSON.stringify(value) ?? 'unset';
  const label = { create: '+ create', update: '~ update', delete: '- delete', keep: '  keep  ' }[action];
  return [
    `${label} ${kind} ${name}`,
    ...settings.map(({ setting, from, to }) => `    ${setting}: ${formatValue(from)} -> ${formatValue(to)}`),
  ];
}

function formatApplyResult({ file, dryRun, changes }: Applied): string {
  const changeCount = changes.filter(({ action }) => action !== 'keep').length;
  if (changeCount === 0) return changes.length > 0 ? 'No changes.' : `${file} has no policy and no drill.`;
  return `${dryRun ? 'Without --dry-run, this would make' : 'Made'} ${changeCount} ${changeCount === 1 ? 'change' : 'changes'}.`;
}

function formatSchedules(policies: ScheduleStatus[]): string {
  const formatTime = (isoTime: string): string => isoTime.replace(/\.\d+Z$/, 'Z');
  const rows = policies.map(({ name, kind, when, state, lastSuccess, nextRun }) => [
    name,
    kind,
    [
      ...when.cron.map((line) => `${line} (${when.timeZone})`),
      ...when.everySeconds.map((seconds) => `every ${formatSeconds(seconds)}`),
    ].join(', '),
    state,
    lastSuccess ? `${formatSeconds(Math.max(0, Date.now() - Date.parse(lastSuccess)) / 1000)} ago` : 'never',
    nextRun ? formatTime(nextRun) : '-',
  ]);
  const failures = policies.flatMap(({ name, lastFailure, lastSuccess = '' }) =>
    lastFailure && lastFailure.at > lastSuccess
      ? `${name} failed at ${formatTime(lastFailure.at)}: ${lastFailure.message}`
      : [],
  );
  return [
    formatColumns([['NAME', 'KIND', 'SCHEDULE', 'STATE', 'LAST SUCCESS', 'NEXT RUN'], ...rows]),
    ...failures,
  ].join('\n');
}
