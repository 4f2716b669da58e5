import { Argument, type Command } from 'commander';
import { print } from '../output/print.ts';

/** Each script passes the current words to `snapferry complete`, and falls back to file name completion. */
const SCRIPTS: Record<string, string> = {
  bash: `_snapferry() { mapfile -t COMPREPLY < <(snapferry complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}"); }
complete -o default -F _snapferry snapferry`,
  zsh: `_snapferry() { local -a found=(\${(f)"$(snapferry complete -- "\${(@)words[2,CURRENT]}")"}); compadd -a found || _files; }
(( $+functions[compdef] )) || { autoload -U compinit && compinit -i; }
compdef _snapferry snapferry`,
  fish: `function _snapferry; set -l typed (commandline -ct); snapferry complete -- (commandline -opc)[2..] "$typed"; end
complete -c snapferry -a '(_snapferry)'`,
};

export function addCompletion(program: Command): void {
  program
    .command('completion')
    .addArgument(new Argument('<shell>', 'the shell to generate it for').choices(Object.keys(SCRIPTS)))
    .description('print a shell completion script')
    .addHelpText('after', '\nExamples:\n  source <(snapferry completion bash)\n  snapferry completion fish | source')
    .action((shell: string) => print(SCRIPTS[shell] ?? ''));

  program
    .command('complete', { hidden: true })
    .argument('[words...]')
    .action((words: string[]) => {
      const prefix = words.pop() ?? '';
      for (const word of getCompletions(program, words, prefix)) if (word.startsWith(prefix)) print(word);
    });
}

function getCompletions(program: Command, previousWords: string[], prefix: string): string[] {
  const command = previousWords.reduce(
    (parent, word) => parent.commands.find((item) => item.name() === word) ?? parent,
    program,
  );
  const help = command.createHelp();
  const options = help.visibleOptions(command);
  const pendingOption = options.find(
    ({ long, required }) => required && [long, long?.slice(1)].includes(previousWords.at(-1) ?? ''),
  );
  if (pendingOption) return pendingOption.argChoices ?? [];
  // Long flags also accept a single dash.
  if (prefix.startsWith('-'))
    return options.flatMap(({ long }) => (/^-[^-]/.test(prefix) ? long?.slice(1) : long) ?? []);
  const subcommands = help.visibleCommands(command).map((item) => item.name());
  return [...subcommands, ...command.registeredArguments.flatMap(({ argChoices }) => argChoices ?? [])];
}
