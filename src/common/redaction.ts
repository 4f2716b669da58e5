// Marks the parts of a message that come from a table's data, so that they stay out of Temporal's histories.

/** Text that was truncated may have lost its closing mark. */
const SENSITIVE_SPAN = /«[^»]*(»|$)/g;

/** Use it in any message for a row key, a column name or a server's reply, which may quote either. */
export function quoteSensitive(text: string): string {
  return `«${text.replace(/[«»]/g, '"')}»`;
}

export function redactSensitive(text: string): string {
  return text.replace(SENSITIVE_SPAN, '«encrypted»');
}

export function hasSensitive(text: string): boolean {
  return text.includes('«');
}
