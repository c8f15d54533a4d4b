-- Serves each script from the site itself, and only to the pages that use it.

-- plotly.js comes from the installed wheel, so that it matches the figures.
local function find_plotly()
  local ask = "import importlib.util as u; print(u.find_spec('plotly').submodule_search_locations[0])"
  local pythons = { os.getenv("HELDOUT_PYTHON") or quarto.project.directory .. "/.venv/bin/python", "python3" }
  for _, python in ipairs(pythons) do
    local found, folder = pcall(pandoc.pipe, python, { "-c", ask }, "")
    if found then
      return folder:gsub("%s+$", "") .. "/package_data/plotly.min.js"
    end
  end
  quarto.log.warning("plotly is not installed, so figures cannot be explored. Run `make report`.")
end

local function serve(name, resources)
  local script = { path = name .. ".js", attribs = { defer = "true" } }
  quarto.doc.add_html_dependency({ name = name, scripts = { script }, resources = resources })
end

function Pandoc(document)
  local has = {}
  -- `heldout report` makes the countries' pages. After a plain `quarto render` there are none.
  local has_country_pages = document.meta.heldout and document.meta.heldout.country_pages
  local function read(raw)
    has.chart = has.chart or raw.text:find('class="chart"', 1, true)
    if not has_country_pages then
      raw.text = raw.text:gsub(' href="/countries/%u%u%.html"', "")
    end
    return raw
  end
  document = document:walk({
    RawBlock = read,
    RawInline = read,
    Table = function() has.table = true end,
    Div = function(div)
      has.finder = has.finder or div.classes:includes("finder")
      if div.classes:includes("finder") and not has_country_pages then
        return { pandoc.Para({ "This copy has no country pages. They are built by ", pandoc.Code("make report"), "." }), div }
      end
    end,
  })

  local plotly = has.chart and find_plotly()
  if plotly then
    serve("charts", { { name = "plotly.min.js", path = plotly } })
  end
  -- The countries' pages take their scripts from the page with the finder.
  if has.chart or has.finder then
    serve("tips")
  end
  serve("search")
  if has.table then
    serve("tables")
  end
  if has.finder and has_country_pages then
    serve("finder")
  end
  return document
end
