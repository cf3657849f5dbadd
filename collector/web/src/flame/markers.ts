/** What the bracketed frames stand for. */
export const MARKERS = new Map([
  [
    "[no_java_frames]",
    "Threads that ran no Java code, such as the JIT compilers and the garbage collector.",
  ],
  ["[unknown_java]", "Java code whose stack could not be walked. Its weight is kept."],
  ["[table_full]", "Stacks that did not fit in the agent's memory. Their weight is kept."],
  ["[truncated]", "Stacks deeper than the agent's depth option. Their innermost frames are kept."],
]);
