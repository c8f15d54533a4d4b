// A finger or a pointer near a figure's dot shows its values, and those of any dots that it hides.
{
  const [REACH, OVERLAP, MOST_SHOWN] = [24, 6, 3]; // the first two in pixels
  const tip = Object.assign(document.createElement("div"), { className: "tip", role: "status" });
  const ring = Object.assign(document.createElement("div"), { className: "tip-ring" });
  const hide = () => (tip.remove(), ring.remove());
  const apart = (one, other) => Math.hypot(one.x - other.x, one.y - other.y);

  const paragraph = (words) => {
    const [name, ...values] = words.split("\n");
    const shown = document.createElement("p");
    shown.append(Object.assign(document.createElement("b"), { textContent: name }), ["", ...values].join("\n"));
    return shown;
  };

  const show = (plot, event) => {
    const box = plot.getBoundingClientRect();
    const pointer = { x: event.clientX - box.x, y: event.clientY - box.y };
    const dots = [...plot.querySelectorAll("use[data-tip]")]
      .map((dot) => ({ x: dot.x.baseVal.value, y: dot.y.baseVal.value, words: dot.dataset.tip }))
      .sort((one, other) => apart(one, pointer) - apart(other, pointer));
    const [nearest] = dots;
    if (!nearest || apart(nearest, pointer) > REACH) return hide();
    const heap = [...new Set(dots.filter((dot) => apart(dot, nearest) < OVERLAP).map((dot) => dot.words))];
    const others = heap.slice(MOST_SHOWN).map((words) => words.split("\n")[0]);
    tip.replaceChildren(...heap.slice(0, MOST_SHOWN).map(paragraph));
    if (others.length) tip.append(paragraph(`Also here\n${others.join("; ")}`));
    plot.append(ring, tip);
    Object.assign(ring.style, { left: `${nearest.x}px`, top: `${nearest.y}px` });
    // Above the dot, where no finger covers it, unless the screen ends there.
    const { offsetWidth: width, offsetHeight: height } = tip;
    const left = Math.min(Math.max(nearest.x - width / 2, 8 - box.x), innerWidth - 8 - box.x - width);
    const top = box.y + nearest.y - height > 70 ? nearest.y - height - 14 : nearest.y + 14;
    Object.assign(tip.style, { left: `${left}px`, top: `${top}px` });
  };

  // Without scripts, the browser shows these titles itself.
  for (const title of document.querySelectorAll(".still use > title")) {
    title.parentNode.dataset.tip = title.textContent;
    title.remove();
  }
  const follow = (event) => {
    const plot = event.target.closest?.(".still")?.querySelector(".plot");
    return plot ? show(plot, event) : hide();
  };
  document.addEventListener("pointermove", (event) => event.pointerType === "mouse" && follow(event));
  document.addEventListener("pointerup", follow);
  document.addEventListener("keydown", (event) => event.key === "Escape" && hide());
}
