// Puts a search box at the top of the page. Without scripts, the list of countries is enough.
{
  const MOST_SHOWN = 8;
  const plain = (name) => {
    const words = name.normalize("NFKD").replace(/\p{M}|['\u2019.]/gu, "").toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
    const telling = words.filter((word) => word !== "the" && word !== "and");
    return (telling.length ? telling : words).join(" ").replace(/^st /, "saint ");
  };
  const countries = [...document.querySelectorAll(".finder a")].map((link) => ({
    link,
    names: [link.textContent, ...link.dataset.names.split(";")].map(plain),
  }));

  // A whole name comes first, so that "Oman" is not Romania and "Niger" is not Nigeria.
  const matches = (typed) => {
    const tests = [
      ({ names }) => names[0] === typed,
      ({ names }) => names.some((name) => name.replaceAll(" ", "") === typed.replaceAll(" ", "")),
      ({ names }) => names[0].startsWith(typed),
      ({ names }) => names.some((name) => ` ${name}`.includes(` ${typed}`)),
      ({ names }) => names[0].includes(typed),
    ];
    return typed ? [...new Set(tests.flatMap((test) => countries.filter(test)))].map(({ link }) => link) : [];
  };

  const form = Object.assign(document.createElement("form"), { className: "find", role: "search" });
  form.innerHTML = `<label>Find a country <input type="search" autocomplete="off" placeholder="Name or code"></label>
    <p aria-live="polite"></p>`;
  const [input, found] = [form.querySelector("input"), form.querySelector("p")];
  input.addEventListener("input", () => {
    const links = matches(plain(input.value)).slice(0, MOST_SHOWN).map((link) => link.cloneNode(true));
    found.replaceChildren(...(links.length || !input.value ? links : ["No country has that name."]));
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    found.querySelector("a")?.click();
  });
  document.querySelector("main > section").before(form);
}
