// Names for the identifiers of processes. Only those that a view shows are asked for.
import type { Api } from "../api";
import type { Process } from "../records";
import { Route, valuesOf } from "../router";
import { type Child, fill, h, later, link } from "../ui/dom";
import { processName } from "./summary";

/** As many as fit in a URL that proxies accept. */
const AT_ONCE = 100;

type Found = Map<string, Process>;

/** Those of these processes that pass the filters, whenever they ran. */
export async function processesAmong(api: Api, ids: string[], where: string[]): Promise<Found> {
  const chosen = valuesOf(where, "process");
  const wanted = [...new Set(ids)].filter((id) => chosen.length === 0 || chosen.includes(id));
  const others = where.filter((filter) => !filter.startsWith("process="));
  const replies = [];
  while (wanted.length > 0) {
    const filters = wanted.splice(0, AT_ONCE).map((id) => `process=${id}`);
    replies.push(api.processes({ where: [...others, ...filters] }));
  }
  return new Map((await Promise.all(replies)).flat().map((each) => [each.processUuid, each]));
}

export class Names {
  private readonly asked = new Map<string, Promise<Found>>();
  private gathering?: { ids: string[]; reply: Promise<Found> };

  constructor(private readonly api: Api) {}

  /** All that are asked for while one part of a view is drawn share a request. */
  async find(id: string): Promise<Process | undefined> {
    if (!this.asked.has(id)) {
      const batch = (this.gathering ??= this.startBatch());
      batch.ids.push(id);
      this.asked.set(id, batch.reply);
    }
    return (await this.asked.get(id))?.get(id);
  }

  /** A process whose records have expired has only its identifier left. */
  text(id: string, describe: (process: Process) => Child): HTMLElement {
    const element = h("span", h("code", id));
    later(element, this.find(id), (process) => process && fill(element, describe(process)));
    return element;
  }

  link(id: string): HTMLElement {
    const route = new Route("process").with({ where: `process=${id}` });
    return this.text(id, (process) => [`${process.service} `, link(route, processName(process))]);
  }

  private startBatch(): { ids: string[]; reply: Promise<Found> } {
    const ids: string[] = [];
    const send = (): Promise<Found> => {
      this.gathering = undefined;
      return processesAmong(this.api, ids, []);
    };
    return { ids, reply: Promise.resolve().then(send) };
  }
}
