// Garbage collection: pauses, which stop the application, and cycles, which run beside it.
import { type CpuAndMemory, itemsOf } from "../records";

/**
 * ZGC and Shenandoah report each collection twice: whole, under a name that ends in "Cycles", and
 * as its pauses. Every other name counts only pauses, also "G1 Concurrent GC" (Remark and Cleanup),
 * "ConcurrentMarkSweep" and JDK 11's "ZGC".
 */
export const countsCycles = (name: string): boolean => name.endsWith(" Cycles");

/** The entries of a list that have a name, as those of collectors and pools should. */
export function namedItems<Item extends { name: string }>(list: Item[] | undefined): Item[] {
  return itemsOf(list).filter(({ name }) => typeof name === "string");
}

/** Since the process started. Pauses never overlap, so they add up. */
export function pauseMillis(record: CpuAndMemory | undefined): number | undefined {
  return (
    record?.gc &&
    namedItems(record.gc)
      .filter(({ name }) => !countsCycles(name))
      .reduce((sum, { collectionTime }) => sum + Math.max(collectionTime, 0), 0)
  );
}

/** Those that have run. They do not add up: ZGC's minor cycles run during its major ones. */
export function cycleCollectors(record: CpuAndMemory | undefined): NonNullable<CpuAndMemory["gc"]> {
  const all = namedItems(record?.gc);
  return all.filter(({ name, collectionTime }) => countsCycles(name) && collectionTime > 0);
}
