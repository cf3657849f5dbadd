import type { Api } from "./api";
import type { Names } from "./process/names";
import type { Route } from "./router";
import type { Child } from "./ui/dom";

export interface Context {
  route: Route;
  api: Api;
  names: Names;
  /** Aborts when the user leaves the view. */
  signal: AbortSignal;
  /** Resolves once the content is on the page. What only annotates it is asked for after that. */
  shown: Promise<void>;
}

export interface View {
  title: string;
  /** Filters on samples are dropped on the way to this view. */
  takesWholeProcesses?: boolean;
  /** It shows the present, whatever the time range. */
  isTimeless?: boolean;
  /** Drawn above the content, and kept if the content fails to load. */
  controls?(context: Context): Child;
  content(context: Context): Promise<Child>;
}
