// What a collector with tokens shows first. The address stays, so a link leads on to its view.
import type { Api } from "../api";
import { h } from "../ui/dom";
import { Requests } from "../ui/live";

async function enter(api: Api, token: string): Promise<void> {
  if (!/^[!-~]+$/.test(token)) throw new Error("a token is one word of ASCII characters");
  await api.signIn(token);
  if (!(await api.session()).signedIn)
    throw new Error("the token is right, but this browser did not keep the cookie");
}

export function signIn(api: Api, onDone: () => void): HTMLElement {
  const requests = new Requests();
  const input = h("input", {
    id: "token",
    type: "password",
    autocomplete: "current-password",
    required: "",
  });
  const form = h(
    "form.state.sign-in",
    h("h2", "Sign in"),
    h("p", "This collector shows its profiles to those who have a read token."),
    h(
      "div.controls",
      h("div.field", h("label", { for: input.id }, "Read token"), input),
      h("button.button", { type: "submit" }, "Sign in"),
    ),
    requests.failure,
    h(
      "p.note",
      "It is in the collector's ",
      h("code", "--read-token-file"),
      ", or else in ",
      h("code", "read-token"),
      " in its data folder.",
    ),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    input.select();
    void requests.send(() => enter(api, input.value.trim()).then(onDone));
  });
  return form;
}
