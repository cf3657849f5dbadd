// Profile now: a short run at a chosen rate, and the runs so far.
import { runHistory } from "../controls/history";
import { type Picker, processPicker } from "../controls/picker";
import { declared } from "../declarations";
import { refresh, remember } from "../router";
import { card, h } from "../ui/dom";
import { Requests } from "../ui/live";
import { dropdown, field, filterChips } from "../ui/selection";
import { emptyState } from "../ui/states";
import type { Context, View } from "../view";

const DEFAULT_SECONDS = "30";
const MOST_SECONDS = "300";

function runForm(picker: Picker, { api, route }: Context): HTMLElement {
  const rate = h("input", {
    id: "rate",

    spellcheck: "false",
    value: route.get("rate"),
  });
  const duration = h("input", {
    id: "duration",
    type: "number",
    required: "",
    min: "1",
    max: MOST_SECONDS,
    value: route.get("duration") || DEFAULT_SECONDS,
  });
  const meaning = h("p.note");
  let mode = route.get("mode") || (declared.runModes[0]?.name ?? "");
  const explain = (): void => {
    const known = declared.runModes.find(({ name }) => name === mode);
    meaning.textContent = known?.meaning ?? "";
    rate.placeholder = known?.defaultRate ?? "";
    rate.disabled = !known?.defaultRate;
  };
  explain();
  const choices = declared.runModes.map(({ name, title }): [string, string] => [name, title]);
  const modes = dropdown("Mode", choices, mode, (chosen) => {
    mode = chosen;
    rate.value = ""; // Another mode's rate has another meaning, or even another unit.
    explain();
  });

  const requests = new Requests();
  const start = async (): Promise<void> => {
    await api.startRun({
      processes: picker.chosen(),
      mode,
      rate: rate.disabled ? undefined : rate.value.trim() || undefined,
      durationSeconds: duration.valueAsNumber,
    });
    refresh();
  };
  const settings = [modes, field("Rate", rate), field("Duration in seconds", duration)];
  const form = h(
    "form.run.stack.padded",
    picker.element,
    h("div.controls", settings, h("button.button.primary", { id: "start" }, "Start")),
    meaning,
    requests.failure,
  );
  const keep = (): void => remember({ mode, rate: rate.value, duration: duration.value });
  form.addEventListener("change", keep);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    void requests.send(start);
  });
  return card("New run", "Afterwards each agent goes back to its own settings by itself.", form);
}

export const runsView: View = {
  title: "Profile now",
  takesWholeProcesses: true,
  isTimeless: true,

  controls: ({ route }) =>
    h("div.controls", h("h1", "Profile now"), filterChips(route, route.where)),

  async content(context) {
    const [picker, history] = await Promise.all([
      processPicker(context, context.route.where, "sampling"),
      runHistory(context),
    ]);
    return [
      picker
        ? runForm(picker, context)
        : emptyState("No JVM of this selection is running", "Only a live process can start a run."),
      history,
    ];
  },
};
