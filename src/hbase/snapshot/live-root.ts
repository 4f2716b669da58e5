import type { Store } from '../../store/store.ts';

export async function isLiveRoot(store: Store): Promise<boolean> {
  const markers = await Promise.all([store.stat('hbase.id'), store.stat('hbase.version')]);
  return markers.some((marker) => marker !== undefined);
}
