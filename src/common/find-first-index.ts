/** Binary search for the first index at which a monotonic `predicate` is true. Returns `end` if there is none. */
export function findFirstIndex(start: number, end: number, predicate: (index: number) => boolean): number {
  let low = start;
  for (let high = end; low < high;) {
    const middle = (low + high) >>> 1;
    if (predicate(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}
