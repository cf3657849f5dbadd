// What the views of methods and of endpoints differ in.
import { type Changes, NO_ZOOM } from "../router";

export interface Subject {
  /** Names both the view and its query. */
  query: "methods" | "endpoints";
  /** The URL's parameter for the chosen one. */
  parameter: "method" | "endpoint";
  /** The filter key that chooses its samples. */
  key: "call" | "endpoint";
  noun: "call" | "request";
  /** What counts as thrown. */
  thrown: string;
}

export const METHODS: Subject = {
  query: "methods",
  parameter: "method",
  key: "call",
  noun: "call",
  thrown: "Calls that ended in an exception",
};
export const ENDPOINTS: Subject = {
  query: "endpoints",
  parameter: "endpoint",
  key: "endpoint",
  noun: "request",
  thrown: "Requests that failed, as with an exception or an HTTP status of 500 or more",
};

/** Takes the choice of slow calls out of a URL. */
export const NO_TAIL: Changes = { ...NO_ZOOM, "slower-than": null };
