"""Open every page of a built site in headless Chromium, and list what is broken.

Usage: python .ci/browse.py _docs
"""

import re
import shutil
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import unquote, urldefrag, urlsplit

from playwright.sync_api import sync_playwright

HOST = "127.0.0.1"
MOBILE_VIEWPORT = {"width": 390, "height": 800}
EXPECTED_FIRST_RESULTS = {
    "Model.bounds": "reference/model.html#Model.bounds",
    "vitamin": "",
    "missing data": "",
    "data missing": "",
    "diagnostic test": "",
    "specificity sensitivity": "",
    "misclassification": "",
    "Proposition 4": "guide/paper.html",
}
RAW_MARKUP = re.compile(r"\\[A-Za-z]{2,}|\\[(\[]|\$\$|\$[^\s$](?:[^$\n]*[^\s$])?\$(?!\d)|:::|\]\(\S+\.ipynb")
READ_PAGE_SCRIPT = """async () => {
    await document.fonts.ready;
    const all = (selector) => [...document.querySelectorAll(selector)];
    const prose = document.body.cloneNode(true);
    prose.querySelectorAll("pre, code, script, style, annotation").forEach((node) => node.remove());
    return {
        links: all("a[href]").map((link) => link.href),
        anchors: all("[id]").map((node) => node.id),
        prose: prose.textContent,
        unrendered: all(".math, merror").map((node) => node.textContent),
        figures: all("img").filter((image) => !image.naturalWidth).map((image) => image.getAttribute("src")),
        outputs: all(".cell-output").map((node) => node.textContent.trim()),
        directives: all("pre").flatMap((node) => node.textContent.match(/^# ?\\| ?(?:export|hide|code-).*/) ?? []),
        undescribed: all("img").filter((image) => !image.alt).map((image) => image.getAttribute("src")),
        scrolling: all("pre.sourceCode").filter((node) => node.scrollWidth > node.parentNode.clientWidth + 1).length,
        overflow: document.documentElement.scrollWidth - innerWidth,
    };
}"""


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def find_content_errors(content):
    for match in RAW_MARKUP.finditer(content["prose"]):
        yield f"raw LaTeX or Markdown: {content['prose'][match.start() : match.end() + 30]!r}"
    yield from (f"formula not rendered: {text!r}" for text in content["unrendered"])
    yield from (f"missing figure: {source}" for source in content["figures"])
    yield from (f"missing figure: {text}" for text in content["outputs"] if text.startswith("<Figure size"))
    yield from (f"directive shown: {line}" for line in content["directives"])
    yield from (f"figure without alt text: {source}" for source in content["undescribed"])
    if content["scrolling"]:
        yield f"{content['scrolling']} code blocks scroll sideways"
    if content["overflow"] > 0:
        yield f"{content['overflow']} px wider than the mobile viewport"


def find_link_errors(links, site_directory, origin, pages):
    for link in sorted({link for link in links if urlsplit(link).hostname == HOST}):
        path, anchor = map(unquote, urldefrag(link.removeprefix(origin)))
        path += "index.html" if (site_directory / path).is_dir() else ""
        is_unrendered = path.endswith(".ipynb") and not path.startswith("downloads/")
        if is_unrendered or not (site_directory / path).is_file():
            yield f"broken link: {path}"
        elif anchor and path in pages and anchor not in pages[path]["anchors"]:
            yield f"broken anchor: {path}#{anchor}"


def find_search_errors(tab, origin):
    """Search from a page in a subdirectory. The first result must be the expected one, and never an internal page."""
    tab.goto(origin + "reference/model.html")
    for query, expected in EXPECTED_FIRST_RESULTS.items():
        tab.locator("#site-search input").fill(query)
        results = tab.locator(f'#site-search ol[data-query="{query}"]')
        results.wait_for(state="attached")
        links = results.locator("a").evaluate_all("links => links.map((link) => link.href)")
        if not links or not links[0].startswith(origin + expected) or links[0].startswith(origin + "api/"):
            yield f"searching for {query!r} gives {links[:1]} first"


def find_download_errors(name, links):
    expected = {"guide/getting_started.html": ".whl"}.get(name, ".ipynb" if name.startswith("tutorials/") else None)
    if expected and not any("/downloads/" in link and link.endswith(expected) for link in links):
        yield f"no {expected} file to download"


def check_pages(site_directory, origin, tab):
    """Return the errors of each page."""
    names = sorted(path.relative_to(site_directory).as_posix() for path in site_directory.rglob("*.html"))
    errors = {name: [] for name in ["search", *names]}
    browser_errors = []

    def block_external_request(route):
        if route.request.url.startswith(origin):
            route.continue_()
        else:
            browser_errors.append(f"request to another host: {route.request.url}")
            route.abort()

    def record_console_error(message):
        if message.type == "error":
            browser_errors.append(f"console error: {message.text} ({message.location['url']})")

    tab.route("**/*", block_external_request)
    tab.on("console", record_console_error)
    tab.on("pageerror", lambda error: browser_errors.append(f"uncaught error: {error.message}"))
    pages = {}
    for name in names:
        tab.goto(origin + name)
        pages[name] = tab.evaluate(READ_PAGE_SCRIPT)
        errors[name] += [*browser_errors, *find_content_errors(pages[name])]
        browser_errors.clear()
    for name, content in pages.items():
        errors[name] += find_link_errors(content["links"], site_directory, origin, pages)
        errors[name] += find_download_errors(name, content["links"])
    errors["search"] += [*find_search_errors(tab, origin), *browser_errors]
    return errors


def main(site_directory):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium or not (site_directory / "index.html").is_file():
        sys.exit(f"This needs chromium on PATH, and the site that `make docs` builds in {site_directory}.")
    # GitHub Pages serves a project from a subdirectory, where a link that starts with a slash is broken.
    handler = partial(QuietHandler, directory=site_directory.parent)
    with ThreadingHTTPServer((HOST, 0), handler) as server, sync_playwright() as playwright:
        Thread(target=server.serve_forever, daemon=True).start()
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])
        errors = check_pages(
            site_directory,
            f"http://{HOST}:{server.server_port}/{site_directory.name}/",
            browser.new_page(viewport=MOBILE_VIEWPORT),
        )
        server.shutdown()
    for name, messages in errors.items():
        for message in messages:
            print(f"{name}: {message}")
    failure_count = sum(map(bool, errors.values()))
    print(f"site: {len(errors) - failure_count} passed, {failure_count} failed")
    return failure_count


if __name__ == "__main__":
    sys.exit(bool(main(Path(sys.argv[1]).resolve())))
