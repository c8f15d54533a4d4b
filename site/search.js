// Takes the place of Fuse in Quarto's search box. Fuse reads a query as one phrase, so "Iran shutdown"
// found nothing, and word by word it is too slow for the countries' pages.
{
  const FILLERS = new Set("a an and did happened in internet of on the was what when".split(" "));
  const SHUTDOWN = [" shutdown", " blackout", " outage"];
  const wordsOf = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
  const spaced = (text) => ` ${wordsOf(text).join(" ")} `;
  // Quarto makes further indexes of earlier results, which a longer query may outgrow. All share this.
  const entries = new Map();

  // Each word of a query must begin a word of the entry, in one of these forms.
  const forms = (word) => {
    const stem = ` ${word.replace(/(?<=.{4}[^s])s$/, "")}`;
    return SHUTDOWN.includes(stem) ? SHUTDOWN : [stem];
  };

  // The letters of the longest name that the query holds: "South Sudan" holds Sudan too.
  // A code counts only by itself, as "in" and "no" are words.
  const named = ({ names }, query) => {
    const isHeld = (name) => (name.length > 4 ? query.includes(name) : query === name);
    return Math.max(0, ...names.filter(isHeld).map((name) => name.length));
  };

  const score = (entry, query, words) => {
    const { item, names, heading, text } = entry;
    const count = (part) => words.filter((word) => word.some((form) => part.includes(form))).length;
    const country = named(entry, query);
    if (country && !item.href.includes("#")) return 1000 * country + 999;
    if (!words.length || count(heading + text) < words.length) return 0;
    // Countries' pages share most of their words, and must not crowd out the chapters.
    const isMeant = !names.length || words.some(([form]) => form.length > 3 && names.join("").includes(form));
    const mentions = Math.min(9, (heading + text).split(query.trimEnd()).length - 1);
    return 1 + 1000 * country + 100 * isMeant + 10 * count(heading) + mentions;
  };

  window.Fuse = class {
    add(item) {
      const names = (item.names ?? []).map(spaced);
      const heading = spaced(`${item.title} ${item.section}`) + names.join("");
      entries.set(item.href, { item, names, heading, text: spaced(item.text) });
    }

    search(typed, { limit }) {
      const [query, telling] = [spaced(typed), wordsOf(typed).filter((word) => !FILLERS.has(word))];
      const words = (telling.length ? telling : wordsOf(typed)).map(forms);
      const scored = [...entries.values()].map((entry) => ({ item: entry.item, score: score(entry, query, words) }));
      return scored.filter((one) => one.score).sort((one, other) => other.score - one.score).slice(0, limit);
    }
  };
}
