-- Lays a notebook out as a chapter: the verdict first, the build's details last, prose as prose, nothing from a CDN.

-- As PROSE_MAGICS in lib/heldout/report/magics.py.
local PROSE_MAGICS = pandoc.List({ "say", "answer", "front_page", "figure", "table", "caveats" })
-- What a plain `quarto render` shows. `heldout report` puts in the facts of its own build.
local BANNER = '<p class="banner"><strong>Measured data.</strong> '
  .. "Rendered from the committed notebooks, not executed for this build.</p>"

local function without_prose_source(code)
  if code.classes:includes("cell-code") and PROSE_MAGICS:includes(code.text:match("^%s*%%%%([%w_]+)")) then
    return {}
  end
end

local function holds_heading(block)
  return block.t == "Div" and block.content:find_if(function(part) return part.t == "Header" end)
end

-- Pandoc leaves a heading out of "On this page" while it lies inside a cell.
local function lift_headings(cell)
  local lifted = pandoc.Blocks({})
  local inside = pandoc.Blocks({})
  for _, block in ipairs(cell.content) do
    if holds_heading(block) and block.classes:includes("cell-output") then
      lifted:extend(block.content)
    else
      (#lifted > 0 and lifted or inside):insert(block)
    end
  end
  if #inside > 0 then
    cell.content = inside
    lifted:insert(1, cell)
  end
  return lifted
end

-- Quarto adds require.js and jQuery for any HTML output, such as a DataFrame.
local function without_cdn(raw)
  raw.text = raw.text
    :gsub('<script src="https://cdn%.jsdelivr%.net/[^>]*></script>', "")
    :gsub("<script[^>]*>define%('jquery'.-</script>", "")
  return raw
end

-- In a user's notebook, "@name" is text unless it names a reference or a label.
local function with_mentions(document)
  local page = pandoc.path.split_extension(pandoc.path.filename(quarto.doc.input_file))
  local own = document.meta.heldout and document.meta.heldout.own_chapters or {}
  if not pandoc.List(own):map(pandoc.utils.stringify):includes(page) then
    return document
  end
  local bibliography = io.open(quarto.project.directory .. "/site/references.bib"):read("a")
  return document:walk({
    Cite = function(cite)
      local name = cite.citations[1].id
      local is_label = pandoc.List({ "fig", "tbl", "sec", "eq" }):includes(name:lower():match("^(%a+)%-"))
      if not (is_label or bibliography:find("{" .. name .. ",", 1, true)) then
        return cite.content
      end
    end,
  })
end

function Pandoc(document)
  local verdict
  document = with_mentions(document)
  document = document:walk({
    CodeBlock = without_prose_source,
    Div = function(div)
      if div.classes:includes("cell") then
        return lift_headings(div)
      elseif not verdict and div.classes:includes("verdict") then
        verdict = div
        return {}
      end
    end,
  })
  for i, include in ipairs(document.meta["header-includes"] or {}) do
    document.meta["header-includes"][i] = include:walk({ RawBlock = without_cdn })
  end

  local top = document.blocks[1] and document.blocks[1].level == 1 and 2 or 1
  if verdict then
    document.blocks:insert(top, verdict)
  end
  document.blocks:insert(pandoc.RawBlock("html", BANNER))
  return document
end
