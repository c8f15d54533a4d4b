-- Adds the banner, lifts each chapter's verdict to the top, and serves scripts from the site itself.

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
  quarto.log.warning("plotly is not installed, so figures show their descriptions. Run `make report`.")
end

local function banner(facts)
  local simulated = pandoc.utils.stringify(facts.kind) == "simulated"
  local notes = {
    simulated and "<strong>Simulated data.</strong> Nothing in this book describes a real country."
      or "<strong>Measured data.</strong>",
  }
  if not facts.executed then
    table.insert(notes, "Rendered from the committed notebooks, not executed for this build.")
  end
  if facts.companion then
    local address = quarto.project.offset .. "/" .. pandoc.utils.stringify(facts.companion) .. "/index.html"
    local other = simulated and "the book on real data" or "the same book on simulated data"
    table.insert(notes, ('See <a href="%s" data-noresolveinput="true">%s</a>.'):format(address, other))
  end
  local class = simulated and "banner banner-simulated" or "banner"
  return pandoc.RawBlock("html", ('<p class="%s">%s</p>'):format(class, table.concat(notes, " ")))
end

function Pandoc(document)
  local has_chart, verdict = false, nil
  document = document:walk({
    RawBlock = function(raw)
      has_chart = has_chart or raw.text:find('class="chart"', 1, true) ~= nil
    end,
    Div = function(div)
      if not verdict and div.classes:includes("verdict") then
        verdict = div
        return {}
      end
    end,
  })

  local top = document.blocks[1] and document.blocks[1].level == 1 and 2 or 1
  if verdict then
    document.blocks:insert(top, verdict)
  end
  document.blocks:insert(top, banner(document.meta.heldout))

  local function serve(name, path)
    quarto.doc.add_html_dependency({ name = name, scripts = { { path = path, attribs = { defer = "true" } } } })
  end
  serve("tables", "tables.js")
  local plotly = has_chart and find_plotly()
  if plotly then
    serve("plotly", plotly)
    serve("charts", "charts.js")
  end
  return document
end
