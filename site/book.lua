-- Adds the banner, and lifts each chapter's verdict to the top.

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
  local verdict
  document = document:walk({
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
  return document
end
