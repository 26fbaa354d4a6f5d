// A model's Markdown as elements. It may repeat a document's text, so nothing in it links, loads or runs.

import { attempt, copy, element, scrolling } from "./dom.js";
import markdownIt from "./vendor/markdown-it.js";

const parser = markdownIt({ html: false, breaks: true }).disable(["link", "image", "autolink", "reference"]);
const HEADING = /^h\d$/;
const SLOTS = / \uFDD0\d+\uFDD1/g; // where answer.js puts a claim's marks

/** Built from its tokens, so that no HTML is ever parsed. */
export function markdown(source) {
  const root = document.createElement("div");
  build(parser.parse(source, {}), root);
  for (const wide of root.querySelectorAll("table, pre")) {
    const frame = scrolling();
    wide.replaceWith(frame);
    frame.append(wide);
    const code = wide.textContent.replace(/\n$/, "");
    if (wide.tagName === "PRE") frame.after(element("p", element("button.quiet.soft", { onclick: attempt(() => copy(code.replace(SLOTS, ""))) }, "Copy the code")));
  }
  for (const block of root.children) block.dir = "auto";
  return [...root.children];
}

function build(tokens, parent) {
  const add = (tag) => parent.appendChild(document.createElement(HEADING.test(tag) ? "h2" : tag));
  for (const token of tokens.filter(({ hidden }) => !hidden)) {
    if (token.children) build(token.children, parent);
    else if (token.nesting > 0) parent = add(token.tag);
    else if (token.nesting < 0) parent = parent.parentNode;
    else if (token.type === "text") parent.append(token.content);
    else add(token.block && token.tag === "code" ? "pre" : token.tag).append(token.content);
    if (token.attrGet("start")) parent.start = token.attrGet("start");
  }
}
