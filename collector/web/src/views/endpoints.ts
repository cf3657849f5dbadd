// The durations of incoming requests, by endpoint.
import { details, latencyControls, slowestFirst } from "../calls/details";
import { ENDPOINTS } from "../calls/subject";
import { fullName, totalsTable } from "../calls/tables";
import { Scope } from "../flame/scope";
import { withStatus } from "../process/reasons";
import type { Latency } from "../records";
import { card, type Child, h } from "../ui/dom";
import { emptyState } from "../ui/states";
import type { Context, View } from "../view";

function noRequests(context: Context): Child {
  const state = emptyState(
    "No requests were timed in this selection",
    "The agent times the requests of servlet containers, gRPC servers and the JDK's HTTP server.",
  );
  return withStatus(state, context, new Scope(context.route).processQuery, "endpoints");
}

export const endpointsView: View = {
  title: "Endpoints",
  takesWholeProcesses: true,

  controls: (context) => latencyControls(ENDPOINTS, context),

  async content(context) {
    const { api, route } = context;
    const totals = await api.get<Latency[]>("endpoints", { ...route.selection, per: "total" });
    const [slowest] = slowestFirst(totals);
    if (!slowest) return noRequests(context);
    const name = route.get("endpoint") || fullName(slowest);
    const note = "Every request is counted, not sampled. Processes are merged.";
    return [
      card("Timed endpoints", note, totalsTable(ENDPOINTS, totals, route, name)),
      totals.some((row) => fullName(row) === name)
        ? await details(ENDPOINTS, name, context)
        : emptyState(
            "No requests to this endpoint",
            h("code", name),
            " has none in this selection.",
          ),
    ];
  },
};
