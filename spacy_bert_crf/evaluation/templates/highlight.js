"use strict";
// Shared by the report and the server's page. User data enters the DOM only as text nodes.

function createElement(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

// Golden-angle steps give neighboring labels distant hues.
function getHue(labelIndex) {
  return (165 + 137.5 * labelIndex) % 360;
}

// Returns a paragraph of `text` in which each of `entities` is a <mark>, inner ones inside outer
// ones. An entity is {start, end, label, confidence, className}, with offsets in code points. One
// that crosses the end of another is split into two marks, and the last mark has the caption.
function highlightEntities(text, entities, labels) {
  const characters = Array.from(text);
  const byStart = Map.groupBy(entities, (entity) => entity.start);
  const offsets = new Set([0, ...entities.flatMap(({ start, end }) => [start, end])]);
  const boundaries = [...offsets].sort((a, b) => a - b);
  const paragraph = createElement("p", "text");
  paragraph.dir = "auto";
  const stack = [{ entity: {}, node: paragraph }];
  for (const [index, offset] of boundaries.entries()) {
    const depth = stack.findIndex(({ entity }) => entity.end === offset);
    const starting = byStart.get(offset) ?? [];
    for (const { entity, node } of depth < 0 ? [] : stack.splice(depth)) {
      const caption = `${entity.label} ${entity.confidence?.toFixed(2) ?? ""}`.trimEnd();
      if (entity.end === offset) node.append(createElement("small", "", caption));
      else starting.push(entity);
    }
    for (const entity of starting.sort((a, b) => b.end - a.end)) {
      const node = createElement("mark", entity.className ?? "");
      node.style.setProperty("--hue", getHue(labels.indexOf(entity.label)));
      stack.at(-1).node.append(node);
      stack.push({ entity, node });
    }
    stack.at(-1).node.append(characters.slice(offset, boundaries[index + 1]).join(""));
  }
  return paragraph;
}
