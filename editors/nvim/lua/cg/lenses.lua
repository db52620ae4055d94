-- The commands of the server's code lenses. The server runs nothing itself.
local program = require("cg.program")

---The terminal of the latest run, which the next replaces.
---@type integer?
local output

---Saves every edited source, since `cg` reads the disk, and gives the file that a lens is in.
---@param context { bufnr: integer }
---@return string? path Nil if the buffer has no file, which has then been said.
local function saved(context)
  local path = vim.api.nvim_buf_get_name(context.bufnr)
  if path == "" then
    vim.notify("cg: save this buffer to a file first", vim.log.levels.WARN)
    return nil
  end
  for _, edited in ipairs(vim.fn.getbufinfo({ bufmodified = 1 })) do
    if edited.name ~= "" and vim.bo[edited.bufnr].filetype == "cg" then
      vim.api.nvim_buf_call(edited.bufnr, function()
        vim.cmd("silent write")
      end)
    end
  end
  return path
end

---Has each server show the values of a run. Neovim removes the file when it ends.
---@param summary string
local function show_values(summary)
  for _, client in ipairs(vim.lsp.get_clients({ name = "cg" })) do
    client:request("workspace/executeCommand", { command = "cg.showValues", arguments = { summary } }, function() end)
  end
end

---@param arguments string[]
local function run(arguments)
  if output and vim.api.nvim_buf_is_valid(output) then
    vim.api.nvim_buf_delete(output, { force = true })
  end
  local summary = vim.fn.tempname() .. ".json"
  if vim.g.cg_show_values ~= false then
    table.insert(arguments, "--summary=" .. summary)
  end
  output = program.start(arguments, nil, function()
    show_values(summary)
  end)
end

---Opens a picture in the system's viewer.
---@param picture string
---@param drawn vim.SystemCompleted
local function view(picture, drawn)
  if drawn.code ~= 0 and not vim.uv.fs_stat(picture) then
    vim.notify(vim.trim(drawn.stderr or ""), vim.log.levels.ERROR)
    return
  end
  local _, failure = vim.ui.open(picture)
  if failure then
    vim.notify(("cg: drew %s, but found nothing to open it with"):format(picture), vim.log.levels.WARN)
  end
end

---@param handler fun(path: string, name: string)
---@return fun(command: lsp.Command, context: { bufnr: integer })
local function on_saved_file(handler)
  return function(command, context)
    local path = saved(context)
    if path then
      handler(path, command.arguments[2] --[[@as string]])
    end
  end
end

return {
  ["cg.run"] = on_saved_file(function(path)
    run({ "run", path })
  end),
  ["cg.test"] = on_saved_file(function(path, test)
    run({ "test", path, "--name=" .. test })
  end),
  ["cg.draw"] = on_saved_file(function(path, graph)
    local picture = vim.fn.tempname() .. ".svg"
    local command = { program.path(), "draw", path, "--graph=" .. graph, "-o", picture }
    vim.system(command, { text = true }, function(drawn)
      vim.schedule(function()
        view(picture, drawn)
      end)
    end)
  end),
}
