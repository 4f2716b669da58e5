export const COMPARE_MODES = ['off', 'sample', 'full'] as const;

export type CompareMode = (typeof COMPARE_MODES)[number];
