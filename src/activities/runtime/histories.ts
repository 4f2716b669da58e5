import { Context } from '@temporalio/activity';
import { WorkflowNotFoundError } from '@temporalio/common';
import { historyToJSON } from '@temporalio/common/proto-utils';
import type { WorkflowHistory } from '../../operations/drill/report-files.ts';

/** Yields the history of the activity's workflow so far, and those of its children and their earlier runs. */
export function fetchOwnHistories(): AsyncGenerator<WorkflowHistory> {
  const { workflowId = '', runId = '' } = Context.current().info.workflowExecution ?? {};
  return fetchHistories(workflowId, runId);
}

async function* fetchHistories(workflowId: string, runId: string): AsyncGenerator<WorkflowHistory> {
  const history = await Context.current().client.workflow.getHandle(workflowId, runId).fetchHistory();
  const events = history.events ?? [];
  const start = events[0]?.workflowExecutionStartedEventAttributes;
  if (start?.continuedExecutionRunId) yield* skipIfExpired(fetchHistories(workflowId, start.continuedExecutionRunId));
  yield { workflowType: start?.workflowType?.name ?? '', json: historyToJSON(history) };
  for (const event of events) {
    const closed =
      event.childWorkflowExecutionCompletedEventAttributes ?? event.childWorkflowExecutionFailedEventAttributes;
    const child = closed?.workflowExecution;
    if (child?.workflowId && child.runId) yield* skipIfExpired(fetchHistories(child.workflowId, child.runId));
  }
}

/** The namespace's retention can expire the closed workflows of a long run before it ends. */
async function* skipIfExpired(histories: AsyncGenerator<WorkflowHistory>): AsyncGenerator<WorkflowHistory> {
  try {
    yield* histories;
  } catch (error) {
    if (!(error instanceof WorkflowNotFoundError)) throw error;
  }
}
