// A question and its answer: while it is written, and with what can be done to it afterwards.

import { answerParts, stepLine } from "./answer.js";
import { call, events, url } from "./api.js";
import { refreshChats } from "./chats.js";
import { attempt, choose, copy, element, fileName, inTheQueue, notice } from "./dom.js";
import { showExplanation } from "./explain.js";
import { markdown } from "./markdown.js";

const SEARCHING = "Searching your files…";
const BROKEN_OFF = "The server went away before it had finished this answer. Your question is saved.";

function correction(mark, expected) {
  if (mark === "right") return element("p.soft", "Your correction is set aside. Press Right again, or Wrong, to have it back.");
  return element("p.notice.expected", expected ? `In your test set, the right answer is: ${expected}` : "You noted that the files don't say.");
}

export class TurnView {
  #reply = element("div.reply", { ariaLive: "polite" });
  #leaving = new AbortController();
  #onChange;

  /** `onChange` is called whenever it starts or ends. */
  constructor(turn, onChange) {
    this.photos = Array.from({ length: turn.photos }, (_, at) => url(`turns/${turn.id}/photos/${at}`));
    const photos = this.photos.map((src) => element("img", { src, alt: "The photo that was asked about" }));
    const asked = element("div.asked", photos, element("p", { dir: "auto" }, turn.question));
    this.element = element("article.turn", asked, this.#reply);
    this.#onChange = onChange;
    this.#show(turn);
  }

  /** The server goes on with the answer. */
  leave() {
    this.#leaving.abort();
  }

  #show(turn) {
    this.turn = turn;
    this.#onChange();
    if (turn.is_running) return this.#follow();
    const fault = turn.was_stopped ? element("p.soft", turn.answer ? "Stopped. This is the earlier answer." : "Stopped.") : turn.fault && notice(turn.fault, "bad");
    const partial = turn.partial && !turn.answer && element("div.answer", markdown(turn.partial));
    this.#reply.replaceChildren(...[partial, fault, ...(turn.answer ? answerParts(turn.answer) : []), ...this.#footer()].filter(Boolean));
  }

  async #follow() {
    const text = element("div.answer");
    const waiting = element("p.waiting", SEARCHING);
    this.#reply.replaceChildren(text, waiting);
    let written = "";
    let ended = { ...this.turn, is_running: false, fault: BROKEN_OFF };
    try {
      for await (const event of events(url(`turns/${this.turn.id}/events`), { signal: this.#leaving.signal })) {
        if ("queued" in event) waiting.textContent = event.queued ? inTheQueue(event.queued) : SEARCHING;
        if (event.step) text.before(stepLine(event.step));
        if (event.searched) waiting.textContent = "Reading, and checking each sentence…";
        if (event.text) this.#keepingInView(() => text.replaceChildren(...markdown((written += event.text))));
        ended = event.turn ?? ended;
      }
    } catch (error) {
      if (error.name === "AbortError") return;
      if (error.status) ended.fault = error.message;
      else call("health").catch(() => null); // which watches for its return
    }
    this.#keepingInView(() => this.#show(ended), true);
  }

  /** Unless the user has scrolled away from its end. The sources come last, and must not push the text out. */
  #keepingInView(change, isLast = false) {
    const bottom = () => this.element.getBoundingClientRect().bottom;
    const view = this.element.closest("#scroller")?.getBoundingClientRect();
    const wasInView = view && bottom() > view.top && bottom() < view.bottom + 40;
    const wasWhole = view && this.element.offsetHeight <= view.height;
    change();
    if (!wasInView) return;
    if (this.element.offsetHeight <= view.height) this.element.scrollIntoView({ block: "nearest" });
    else if (!isLast) this.element.scrollIntoView({ block: "end" });
    else if (wasWhole) this.element.scrollIntoView({ block: "start" });
  }

  #footer() {
    const { answer, mark, expected, question } = this.turn;
    const button = (name, action, more) => element("button.quiet", { onclick: attempt(action), ...more }, name);
    const retry = button("Retry", () => this.#retry());
    const again = () => dispatchEvent(new CustomEvent("again", { detail: question }));
    if (this.turn.is_hidden) return [!this.photos.length && element("div.footer", button("Ask again", again))];
    if (!answer) return [element("div.footer", retry)];
    const canExplain = !["tracks", "table", "library"].includes(answer.method);
    const isShort = answer.abstained || answer.missing || answer.claims.some(({ status }) => status === "unsupported");
    const canLookHarder = isShort && !this.photos.length && answer.steps.length === 0;
    return [
      canLookHarder && element("p", element("button", { onclick: attempt(() => this.#retry({ harder: true })) }, "Look harder")),
      answer.question !== question && element("p.soft", `Searched for “${answer.question}”`),
      expected != null && correction(mark, expected),
      element(
        "div.footer",
        button("Copy", () => copy(this.turn.markdown)),
        retry,
        button("Right", () => this.#mark(mark === "right" ? null : "right"), { ariaPressed: mark === "right" }),
        button("Wrong", () => this.#correct(), { ariaPressed: mark === "wrong" }),
        canExplain && button("What did retrieval change?", () => showExplanation(answer, this.photos, this.turn.under)),
        element("span.soft", [fileName(answer.model), `${answer.seconds.toFixed(1)} s`].filter(Boolean).join(" · ")),
      ),
    ];
  }

  async #retry(options) {
    const turn = await call(url(`turns/${this.turn.id}/retry`, options), { method: "POST" });
    dispatchEvent(new CustomEvent("retry", { detail: turn.question }));
    this.#show(turn);
  }

  async #correct() {
    const field = element("input", { dir: "auto", value: this.turn.expected ?? "", maxLength: 8000 });
    const contents = [
      element("label", "The right answer, in a few words", field),
      element("p.soft", "With it, this question joins your test set."),
    ];
    const choices = ["Save", "The files don't say", ...(this.turn.mark || this.turn.expected != null ? ["Remove the mark"] : [])];
    const at = choices.indexOf(await choose("Mark the answer as wrong", contents, ...choices));
    if (at >= 0) await this.#mark(at < 2 ? "wrong" : null, [field.value.trim() || null, "", null][at], "Wrong");
  }

  /** With no `expected`, an earlier correction stays. */
  async #mark(mark, expected, button = "Right") {
    this.#show(await call(url(`turns/${this.turn.id}`), { method: "PATCH", json: { mark, expected } }));
    [...this.#reply.querySelectorAll(".footer button")].find((each) => each.textContent === button).focus();
    refreshChats();
  }
}
