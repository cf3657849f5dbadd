/** What the bracketed frames stand for. */
export const MARKERS = new Map([
  ["[no_java_frames]", "A Java thread that had no Java frame on its stack."],
  ["[unknown_java]", "Java code whose stack could not be walked. Its weight is kept."],
  ["[unknown_native]", "Native code that could not be walked or lies in no known library."],
  ["[table_full]", "Stacks that did not fit in the agent's memory. Their weight is kept."],
  ["[truncated]", "Stacks deeper than the agent's depth option. Their innermost frames are kept."],
  ["[pruned]", "Rare stacks that a rollup has cut short. Their weight is kept."],
  ["[gc_pause]", "Time for which a garbage collection had stopped the thread, at this stack."],
  ["[cpu_wait]", "Time for which the thread was ready to run at this stack, but had no core."],
  ["[gc_active]", "Samples that AsyncGetCallTrace could not walk during a garbage collection."],
  ["[deoptimizing]", "Compiled frames that the JVM was replacing with interpreted ones."],
  ["[frozen]", "A virtual thread's outer frames, which lay on the heap and could not be read."],
  ["[jvm_start]", "CPU time that the JVM took to start, before any thread could be sampled."],
  ["[unsampled]", "Time that was measured but for which no stack was taken."],
  ["[unloaded]", "A method whose class was unloaded before its name was read."],
  ["[unknown_method]", "A frame for which the JVM gave no valid method."],
  ["[allocated_by_thread]", "Bytes allocated on JDK 8, which gives no stacks for them."],
]);
