// Quarto gives Fuse the whole query as one phrase, so "Iran shutdown" would find nothing.
// Here the words may stand apart, and a country that the query names comes first.
{
  const KEYS = ["title", "section", "text", "names"];
  const FILLERS = new Set("a an and did happened in of on the was what when".split(" "));
  const wordsOf = (text) => text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
  const spaced = (text) => ` ${wordsOf(text).join(" ")} `;

  // The letters of the longest name that the query holds: "South Sudan" holds Sudan too.
  // A code counts only by itself, as "in" and "no" are words.
  const named = ({ names = [] }, query) => {
    const isHeld = (name) => (name.length > 4 ? query.includes(name) : query === name);
    return Math.max(0, ...names.map(spaced).filter(isHeld).map((name) => name.length));
  };

  // Countries' pages share most of their words, and must not crowd out the chapters.
  const rank = (entry, query, words) => {
    const isBegun = (word) => entry.names.some((name) => name.length > 2 && spaced(name).includes(` ${word}`));
    return named(entry, query) || (!entry.names || words.some(isBegun) ? 0 : -1);
  };

  window.Fuse = class extends window.Fuse {
    countries = [];

    constructor(entries, options) {
      super(entries, { ...options, keys: [...options.keys, { name: "names", weight: 10 }] });
    }

    add(entry) {
      if (entry.names && !entry.href.includes("#")) this.countries.push(entry);
      super.add(entry);
    }

    search(query, { limit }) {
      const words = wordsOf(query).filter((word) => !FILLERS.has(word));
      const anywhere = (word) => ({ $or: KEYS.map((key) => ({ [key]: word.replace(/(?<=.{4}[^s])s$/, "") })) });
      const found = [...super.search(query), ...(words.length ? super.search({ $and: words.map(anywhere) }) : [])];
      const asked = spaced(query);
      const entries = new Set([...this.countries.filter((page) => named(page, asked)), ...found.map(({ item }) => item)]);
      const ranked = [...entries].map((item) => ({ item, rank: rank(item, asked, words) }));
      return ranked.sort((one, other) => other.rank - one.rank).slice(0, limit);
    }
  };
}
