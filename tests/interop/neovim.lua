-- Plays the scene that the first argument names, and prints what Neovim showed as JSON.

---@param what string
---@param condition fun(): boolean
local function await(what, condition)
  assert(vim.wait(60000, condition, 10), "Neovim never showed " .. what)
end

---@param keys string
local function press(keys)
  vim.api.nvim_feedkeys(vim.keycode(keys), "tx", false)
end

---@param buffer integer
---@return string[]
local function lines(buffer)
  return vim.api.nvim_buf_get_lines(buffer, 0, -1, true)
end

---@return string[]
local function errors()
  local all = vim.diagnostic.get(0, { severity = vim.diagnostic.severity.ERROR })
  return vim.tbl_map(function(diagnostic)
    return diagnostic.code
  end, all)
end

---The line and byte columns of everything that is drawn with this highlight.
---@param group string
---@return integer[][]
local function highlighted(group)
  local ranges = {}
  for _, mark in ipairs(vim.api.nvim_buf_get_extmarks(0, -1, 0, -1, { details = true })) do
    if mark[4].hl_group == group then
      table.insert(ranges, { mark[2] + 1, mark[3], mark[4].end_col })
    end
  end
  return ranges
end

---The text of the terminal in view, once it has `text` in it.
---@param text string
---@return string
local function terminal_with(text)
  local shown = ""
  await(text .. " in a terminal", function()
    for _, window in ipairs(vim.api.nvim_list_wins()) do
      local buffer = vim.api.nvim_win_get_buf(window)
      if vim.bo[buffer].buftype == "terminal" then
        shown = table.concat(lines(buffer), "\n")
      end
    end
    return shown:find(text, 1, true) ~= nil
  end)
  return shown
end

---Answers each menu with the first entry that has `text` in it.
---@param text string
local function choose(text)
  ---@diagnostic disable-next-line: duplicate-set-field
  vim.ui.select = function(items, options, answer)
    answer(vim.iter(items):find(function(item)
      return options.format_item(item):lower():find(text, 1, true) ~= nil
    end))
  end
end

---@param line integer
---@param title string
local function run_lens(line, title)
  await("a lens", function()
    return #vim.lsp.codelens.get({ bufnr = 0 }) > 0
  end)
  choose(title)
  press(line .. "Ggrx")
end

---@type table<string, fun(...: string): any>
local scenes = {}

function scenes.squiggle(line, column, replacement)
  local seen = {}
  await("a squiggle", function()
    return #highlighted("DiagnosticUnderlineError") > 0
  end)
  seen.errors, seen.underlined = errors(), highlighted("DiagnosticUnderlineError")

  vim.api.nvim_win_set_cursor(0, { tonumber(line), tonumber(column) })
  press("K")
  await("a hover", function()
    return vim.b.lsp_floating_preview ~= nil
  end)
  seen.hover = lines(vim.api.nvim_win_get_buf(vim.b.lsp_floating_preview))
  seen.hovered = highlighted("LspReferenceTarget")

  press("ciw" .. replacement .. "<Esc>")
  await("the edit's effect", function()
    return not vim.deep_equal(errors(), seen.errors)
  end)
  seen.errors_after_edit = errors()
  return seen
end

function scenes.hints()
  await("a hint", function()
    return #vim.lsp.inlay_hint.get({ bufnr = 0 }) > 0
  end)
  return vim.tbl_map(function(shown)
    return { shown.inlay_hint.position.character, shown.inlay_hint.label }
  end, vim.lsp.inlay_hint.get({ bufnr = 0 }))
end

function scenes.quick_fix(title)
  await("an error", function()
    return #errors() > 0
  end)
  choose(title)
  press("]dgra")
  await("the fix's effect", function()
    return #errors() == 0
  end)
  return lines(0)
end

function scenes.format()
  await("its client", function()
    return #vim.lsp.get_clients({ bufnr = 0, method = "textDocument/formatting" }) > 0
  end)
  vim.lsp.buf.format({ timeout_ms = 60000 })
  return lines(0)
end

function scenes.lens(line, title, expected)
  run_lens(assert(tonumber(line)), title)
  return terminal_with(expected)
end

function scenes.values(line, keys)
  local function shown()
    local labels = vim.tbl_map(function(hint)
      return hint.inlay_hint.label
    end, vim.lsp.inlay_hint.get({ bufnr = 0 }))
    return vim.tbl_filter(function(label)
      return label:find("‹") ~= nil
    end, labels)
  end
  run_lens(assert(tonumber(line)), "run")
  await("values", function()
    return #shown() > 0 and #vim.diagnostic.get(0) > 0
  end)
  local seen = { values = shown(), marked = vim.diagnostic.get(0)[1].lnum }
  press(keys)
  await("the edit's effect", function()
    return #shown() == 1
  end)
  seen.after_edit = shown()
  return seen
end

function scenes.repl_and_run(line)
  vim.cmd.CgSend()
  local height = vim.api.nvim_win_get_height(0)
  run_lens(assert(tonumber(line)), "run")
  await("three windows", function()
    return #vim.api.nvim_list_wins() == 3
  end)
  return { height, vim.api.nvim_win_get_height(0) }
end

function scenes.picture(line)
  local opened
  ---@diagnostic disable-next-line: duplicate-set-field
  vim.ui.open = function(path)
    opened = path
  end
  run_lens(assert(tonumber(line)), "draw")
  await("a picture", function()
    return opened ~= nil
  end)
  return table.concat(vim.fn.readfile(opened), "\n")
end

function scenes.repl(...)
  vim.keymap.set({ "n", "x" }, "gs", "<Plug>(cg-send)")
  local steps, shown = { ... }, ""
  for step = 1, #steps, 2 do
    press(steps[step])
    shown = terminal_with(steps[step + 1])
  end
  return shown
end

function scenes.keys(keys)
  press(keys)
  return lines(0)
end

function scenes.colours(...)
  return vim.tbl_map(function(text)
    local line, column = unpack(vim.fn.searchpos("\\V" .. text, "cn"))
    return vim.fn.synIDattr(vim.fn.synID(line, column, 1), "name")
  end, { ... })
end

function scenes.health(program)
  vim.lsp.config("cg", { cmd = { program, "lsp" } })
  vim.cmd.checkhealth("cg")
  return table.concat(lines(0), "\n")
end

vim.cmd.edit(vim.fn.fnameescape(arg[2]))
io.write(vim.json.encode(scenes[arg[1]](unpack(arg, 3))))
