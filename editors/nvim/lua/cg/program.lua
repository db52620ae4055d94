-- Finds `cg`, and runs it in a terminal.
local M = {}

---The program that the language server is started with, so that one setting moves both.
---@return string
function M.path()
  local command = vim.lsp.config.cg.cmd
  return type(command) == "table" and command[1] or "cg"
end

---@return string? advice What to do, if the program is not there.
function M.missing()
  if vim.fn.executable(M.path()) == 1 then
    return nil
  end
  return ("cannot find `%s`: put it on your PATH, or give its path with %s"):format(
    M.path(),
    'vim.lsp.config("cg", { cmd = { "/path/to/cg", "lsp" } })'
  )
end

---The REPL and a run share the bottom third, so that the source keeps its height.
---@return vim.api.keyset.win_config
local function placement()
  for _, window in ipairs(vim.api.nvim_tabpage_list_wins(0)) do
    if vim.b[vim.api.nvim_win_get_buf(window)].cg_terminal then
      return { split = "right", win = window }
    end
  end
  return { split = "below", win = -1, height = math.ceil(vim.o.lines / 3) }
end

---Shows `buffer` below, scrolled to its end, unless it is in view. The cursor stays where it is.
---@param buffer integer
function M.show(buffer)
  local window = vim.fn.bufwinid(buffer)
  if window == -1 then
    window = vim.api.nvim_open_win(buffer, false, placement())
  end
  vim.api.nvim_win_set_cursor(window, { vim.api.nvim_buf_line_count(buffer), 0 })
end

---Starts `cg` in a new terminal, with no shell between.
---@param arguments string[]
---@param folder string?
---@param on_exit function?
---@return integer? buffer Nil if the program is missing, which has then been said.
function M.start(arguments, folder, on_exit)
  local advice = M.missing()
  if advice then
    vim.notify(advice, vim.log.levels.ERROR)
    return nil
  end
  local buffer = vim.api.nvim_create_buf(false, true)
  vim.b[buffer].cg_terminal = true
  M.show(buffer)
  vim.api.nvim_buf_call(buffer, function()
    local command = { vim.fs.abspath(vim.fn.exepath(M.path())), unpack(arguments) }
    vim.fn.jobstart(command, { term = true, cwd = folder, on_exit = on_exit })
  end)
  M.show(buffer)
  return buffer
end

return M
