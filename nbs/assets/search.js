// A search box over the Pagefind index. An entry with the query as its name comes first, and the internals come last.
const MAX_RESULT_COUNT = 15;

function normalizeName(text) {
  return text.trim().toLowerCase().replace(/^iv\./, "");
}

// An entry's identifier is its name.
function describePage(page, query) {
  const entry = page.anchors.find((anchor) => normalizeName(anchor.id) === normalizeName(query));
  const result = { url: page.url, title: page.meta.title, excerpt: page.excerpt, rank: 1 };
  if (page.raw_url.startsWith("/api/")) return { ...result, title: `Internals: ${result.title}`, rank: 2 };
  return entry ? { ...result, url: `${page.url}#${entry.id}`, title: `${result.title} › ${entry.id}`, rank: 0 } : result;
}

function createItem(result) {
  const item = document.createElement("li");
  const link = Object.assign(document.createElement("a"), { href: result.url, textContent: result.title });
  // Pagefind escapes the excerpt, and adds only <mark>.
  item.append(link, Object.assign(document.createElement("p"), { innerHTML: result.excerpt }));
  return item;
}

export function addSearch(root) {
  const input = Object.assign(document.createElement("input"), { type: "search", placeholder: "Search the manual" });
  input.setAttribute("aria-label", input.placeholder);
  const list = document.createElement("ol");
  const container = Object.assign(document.createElement("search"), { id: "site-search" });
  container.append(input, list);
  document.querySelector("main").prepend(container);

  input.addEventListener("input", async () => {
    const query = input.value;
    const pagefind = await import(new URL("pagefind/pagefind.js", root));
    const { results } = await pagefind.search(query);
    const pages = await Promise.all(results.map((result) => result.data()));
    if (query !== input.value) return;
    const ranked = pages.map((page) => describePage(page, query)).toSorted((first, second) => first.rank - second.rank);
    list.replaceChildren(...ranked.slice(0, MAX_RESULT_COUNT).map(createItem));
    if (query.trim() && !ranked.length) list.append("No page has all of these words.");
    list.dataset.query = query;
  });
}
