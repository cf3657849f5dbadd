import type { Api } from "./api";
import type { Process } from "./records";
import type { Route } from "./router";
import type { Child } from "./ui/dom";

export interface Context {
  route: Route;
  api: Api;
  /** Every process that the collector knows, whatever the selection. */
  processes: Process[];
  /** Aborts when the user leaves the view. */
  signal: AbortSignal;
}

export interface View {
  title: string;
  /** Filters on samples are dropped on the way to this view. */
  takesWholeProcesses?: boolean;
  /** Drawn above the content, and kept if the content fails to load. */
  controls?(context: Context): Child;
  content(context: Context): Promise<Child>;
}
