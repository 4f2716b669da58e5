import { condition, setCurrentDetails } from '@temporalio/workflow';
import { escapeSummary, type Progress } from '../../temporal/protocol.ts';
import { runState, updateMemo } from './run-state.ts';

/** Temporal limits a workflow's details to 20,000 bytes. */
const MAX_STEPS_SHOWN = 40;

/** Waits while the run is paused, publishes `name` as the current step, and runs `work`. */
export async function runStep<Result>(name: string, work: () => Promise<Result>): Promise<Result> {
  await waitWhilePaused();
  reportProgress({ step: name });
  const result = await work();
  runState.finishedSteps.push(name);
  return result;
}

export function waitWhilePaused(): Promise<void> {
  return condition(() => !runState.controls.paused);
}

export function reportProgress(progress: Progress): void {
  runState.progress = progress;
  updateMemo({ progress });
  publishDetails();
}

/** Lists the steps in the details panel of Temporal's UI. */
export function publishDetails(): void {
  const { progress, finishedSteps, controls } = runState;
  const { step, done, total } = progress;
  const finished = finishedSteps.slice(-MAX_STEPS_SHOWN).map((name) => `- ${escapeSummary(name)}: done`);
  const counts =
    done && total
      ? `, ${done.files} of ${total.files} ${total.unit ?? 'files'} and ${done.bytes} of ${total.bytes} bytes`
      : '';
  setCurrentDetails(
    [...finished, `- **${escapeSummary(step)}**: ${controls.paused ? 'paused' : 'running'}${counts}`].join('\n'),
  );
}
