local on_site = quarto.doc.is_format("html:js")

-- The front page is also the README, which lies one folder above the notebooks.
function Link(link)
  if link.target:match("^%a[%w+.-]*:") or link.target:match("^#") then
    return nil
  end
  if not on_site then
    link.target = link.target:match("^%.%./(.*)") or "nbs/" .. link.target
    return link
  end
  -- The repository's other files are not on the site.
  if link.target:match("^%.%./") and quarto.project.offset == "." then
    return link.content
  end
end

-- Quarto would leave the summary out of the README.
function Pandoc(page)
  if not on_site and page.meta.description then
    page.blocks:insert(1, pandoc.Para(page.meta.description))
    return page
  end
end

-- In a table, Jupyter and GitHub need the bar in code written as \|, and Pandoc would show the backslash.
function Table(table)
  if on_site then
    return table:walk({ Code = function(code) return pandoc.Code((code.text:gsub("\\|", "|")), code.attr) end })
  end
end

-- Chromium misplaces combining accents, and raises a prime or a star that the font has already raised.
local SPACING = { ["\u{302}"] = "\u{2C6}", ["\u{303}"] = "\u{2DC}" }

function Math(formula)
  if not on_site then
    return nil
  end
  local html = pandoc.write(pandoc.Pandoc(pandoc.Plain(formula)), "html", { html_math_method = "mathml" })
  html = html:gsub('<mo accent="true">([^<]*)', function(accent)
    return SPACING[accent] and '<mo accent="true" stretchy="false">' .. SPACING[accent]
  end)
  html = html:gsub("<m[io]>′</m[io]>", '<mi class="prime">′</mi>'):gsub("<m[io]>%*</m[io]>", "<mo>∗</mo>")
  return pandoc.RawInline("html", html)
end

-- GitHub ignores the attribute in which Quarto would leave the alternative text.
function Image(image)
  if not on_site and image.attributes["fig-alt"] then
    return pandoc.Image(image.attributes["fig-alt"], image.src)
  end
end
