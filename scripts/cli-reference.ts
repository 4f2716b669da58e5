import type { Command } from 'commander';
import { EXIT_CODES } from '../src/cli/exit.ts';
import { createProgram } from '../src/cli/program.ts';

const INTRODUCTION = `# Command line reference

\`npm run docs\` generates this page from the command definitions. \`snapferry COMMAND --help\` prints the same text.

Long flags of top-level commands take one dash or two, as in Hadoop's tools. Results go to stdout; progress, warnings and
errors go to stderr.`;

/** Returns the Markdown of docs/cli.md. */
export function renderCliReference(): string {
  const commands = listLeafCommands(createProgram());
  const index = commands.map((command) => [
    `[${formatCode(getName(command))}](#${getName(command).replace(' ', '-')})`,
    escapeText(command.summary() || command.description()),
  ]);
  const exitCodes = EXIT_CODES.map(({ code, name, detail }) => [String(code), name, detail]);
  return `${[
    INTRODUCTION,
    renderTable(['Command', 'Description'], index),
    '## Exit codes',
    renderTable(['Code', 'Name', 'Meaning'], exitCodes),
    ...commands.flatMap(renderCommand),
  ].join('\n\n')}\n`;
}

function listLeafCommands(command: Command): Command[] {
  const visible = command.createHelp().visibleCommands(command);
  const children = command.commands.filter((child) => visible.includes(child));
  return children.length === 0 ? [command] : children.flatMap(listLeafCommands);
}

function getName(command: Command): string {
  return command.parent?.parent ? `${getName(command.parent)} ${command.name()}` : command.name();
}

function renderCommand(command: Command): string[] {
  const help = command.createHelp();
  const argumentRows = command.registeredArguments.map((argument) => [
    formatCode(argument.name()),
    escapeText(help.argumentDescription(argument)),
  ]);
  const options = help.visibleOptions(command).filter(({ long }) => long !== '--help');
  const flagTables = [...Map.groupBy(options, (option) => option.helpGroupHeading?.replace(/:$/, '') ?? 'Flag')].map(
    ([heading, group]) =>
      renderTable(
        [heading, 'Description'],
        group.map((option) => [
          formatCode(option.flags),
          escapeText(`${help.optionDescription(option)}${option.mandatory ? ' (required)' : ''}`),
        ]),
      ),
  );
  return [
    `## ${getName(command)}`,
    renderCodeBlock('text', help.commandUsage(command)),
    escapeText(command.description().replace(/^./, (first) => first.toUpperCase())).replace(/\.?$/, '.'),
    ...(argumentRows.length > 0 ? [renderTable(['Argument', 'Description'], argumentRows)] : []),
    ...flagTables,
    renderCodeBlock('sh', getExamples(command)),
  ];
}

/** Commander exposes the text of `addHelpText` only by printing it. */
function getExamples(command: Command): string {
  let helpText = '';
  command.configureOutput({ writeOut: (text) => (helpText += text) }).outputHelp();
  const examples = /\nExamples?:\n((?: {2}.*\n)+)/.exec(helpText)?.[1];
  if (!examples) throw new Error(`The help of "${getName(command)}" has no example.`);
  return examples.replace(/^ {2}/gm, '').trimEnd();
}

function renderTable(headings: string[], rows: string[][]): string {
  return [headings, headings.map(() => '---'), ...rows]
    .map((cells) => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`)
    .join('\n');
}

function renderCodeBlock(language: string, text: string): string {
  return `\`\`\`${language}\n${text}\n\`\`\``;
}

function formatCode(text: string): string {
  return `\`${text}\``;
}

function escapeText(text: string): string {
  return text.replace(/[\\*<~]/g, '\\$&');
}
