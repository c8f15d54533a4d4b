-- Says how much room each table needs. With less, theme.scss stacks each row under its name,
-- so every cell carries its column's title.
local LETTER, PADDING = 7.9, 12 -- pixels, in a wide font
local PROSE = 24 -- a column with a cell of more letters than this holds sentences
local SCROLLING_FROM_ROWS = 30

-- The letters in a cell's longest word and in all of it. An interval stands on a line of its own.
local function measure(cell)
  local longest = 0
  local main = cell.contents:walk({
    Span = function(span)
      if span.classes:includes("interval") then
        longest = math.max(longest, 0.86 * utf8.len(pandoc.utils.stringify(span)))
        return {}
      end
    end,
  })
  local words = pandoc.utils.stringify(main)
  for word in words:gmatch("[^ ]+") do
    longest = math.max(longest, utf8.len(word))
  end
  return longest, utf8.len(words)
end

function Table(shown)
  local head, body = shown.head.rows[1], shown.bodies[1]
  if not head or not body then
    return nil
  end
  local width = 0
  for place, heading in ipairs(head.cells) do
    local widest, fullest = 1.08 * measure(heading), 0
    for _, row in ipairs(body.body) do
      local longest, all = measure(row.cells[place] or heading)
      widest, fullest = math.max(widest, longest), math.max(fullest, all)
    end
    local is_prose = fullest > PROSE and shown.colspecs[place][1] ~= "AlignRight"
    width = width + PADDING + LETTER * math.max(widest, is_prose and 16 or 0)
    for _, row in ipairs(body.body) do
      local cell = row.cells[place]
      if cell and place > 1 then
        cell.attributes["data-column"] = pandoc.utils.stringify(heading.contents)
        cell.classes = is_prose and { "prose" } or {}
      end
    end
  end
  local classes = { "rows", "needs-" .. math.min(1000, 20 * math.ceil(width / 20)) }
  if #body.body >= SCROLLING_FROM_ROWS then
    table.insert(classes, "long")
    return pandoc.Div(shown, pandoc.Attr("", classes, { tabindex = "0" }))
  end
  return pandoc.Div(shown, pandoc.Attr("", classes))
end
