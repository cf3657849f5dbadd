// What a collector shows before any agent has reported.
import { button, h } from "../ui/dom";
import { refreshWhen } from "../ui/live";
import type { Context } from "../view";

export function welcome({ api, signal }: Context, needsToken: boolean): HTMLElement {
  refreshWhen(signal, async () => (await api.fresh().processes({ limit: "1" })).length > 0);
  const collector = (location.origin + location.pathname).replace(/\/$/, "");
  const token = needsToken ? ",token_file=/path/to/agent-token" : "";
  const flag = h(
    "code",
    `-agentpath:/opt/jvmpulse/libjvmpulse.so=collector=${collector}${token},service=my-service`,
  );
  const copy = button("Copy", () => {
    getSelection()?.selectAllChildren(flag);
    // Over plain HTTP there is no clipboard, and the flag stays selected for the user to copy.
    if (isSecureContext)
      void navigator.clipboard
        .writeText(flag.textContent)
        .then(() => (copy.textContent = "Copied"));
  });
  return h(
    "div.state",
    h("h2", "No JVM has reported yet"),
    h(
      "p",
      "Add this flag to a ",
      h("code", "java"),
      " command, with the path of your copy of the agent.",
    ),
    h("div.command", flag, copy),
    h("p", "The process appears here by itself, within ten seconds of its start."),
  );
}
