import { SnapferryError } from '../../common/errors.ts';

export interface DoctorStep {
  step: string;
  /** `skipped` steps do not apply, or depend on one that failed. */
  status: 'ok' | 'warning' | 'failed' | 'skipped';
  detail: string;
  fix?: string;
}

/** A string is the detail of an `ok` result. */
export type StepResult = string | Omit<DoctorStep, 'step'>;

export function createSkippedResult(detail: string): StepResult {
  return { status: 'skipped', detail };
}

export function createWarningResult(detail: string, fix: string): StepResult {
  return { status: 'warning', detail, fix };
}

/** Runs dependent steps in order. After a failure, `runStep` skips the remaining ones. */
export class DiagnosticRunner {
  readonly steps: DoctorStep[] = [];

  async runStep(step: string, work: () => Promise<StepResult>): Promise<void> {
    const failedStep = this.steps.find(({ status }) => status === 'failed');
    await this.runStepAlways(
      step,
      failedStep ? async () => createSkippedResult(`not attempted, because ${failedStep.step} failed`) : work,
    );
  }

  async runStepAlways(step: string, work: () => Promise<StepResult>): Promise<void> {
    try {
      const result = await work();
      this.steps.push({ step, ...(typeof result === 'string' ? { status: 'ok', detail: result } : result) });
    } catch (error) {
      const fix = error instanceof SnapferryError ? error.hint : undefined;
      this.steps.push({ step, status: 'failed', detail: (error as Error).message, fix });
    }
  }
}
