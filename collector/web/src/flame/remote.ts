// Asks the collector about profiles.
import { type Api, parameters } from "../api";
import type { Changes } from "../router";
import type { FrameList, Scaling, Source, Tree } from "./source";

/** Proxies commonly refuse a request line of more than 8 KB. */
const MAX_FOCUS_BYTES = 5000;

function prefixThatFits(focus: string[]): string[] {
  let bytes = 0;
  const end = focus.findIndex(
    (name) => (bytes += parameters({ focus: name }).toString().length + 1) > MAX_FOCUS_BYTES,
  );
  return end < 0 ? focus : focus.slice(0, end);
}

/** With `scaling`, it is a comparison. */
export function remoteSource(api: Api, selection: Changes, scaling?: Scaling): Source {
  const path = scaling ? "diff" : "profile";
  const query = { ...selection, scale: scaling && scaling !== "total" ? scaling : null };
  return {
    scaling,
    tree({ focus, search, reverse, minWidth }, signal) {
      // The rest of a path too long for a URL is found in the untrimmed tree below its beginning.
      const prefix = prefixThatFits(focus);
      return api.until(signal).get<Tree>(path, {
        ...query,
        format: "tree",
        focus: prefix,
        search,
        reverse: reverse ? "true" : null,
        "min-width": prefix.length === focus.length ? minWidth.toFixed(4) : null,
      });
    },
    frames: ({ search, sort, limit }, signal) =>
      api.until(signal).get<FrameList>(path, {
        ...query,
        format: "frames",
        search,
        sort: sort === "change" ? null : sort,
        limit: String(limit),
      }),
  };
}
