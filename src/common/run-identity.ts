/** Identifies a run. It does not change when the run is resumed. */
export interface RunIdentity {
  id: string;
  workflowId: string;
  /** The Temporal namespace of the run. Workflow ids are unique only within one. */
  owner: string;
  /** ISO 8601. */
  startedAt: string;
}
