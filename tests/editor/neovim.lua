-- Edits models/board.sql through Neovim's own client, and writes what it saw to seen.json.

local PATIENCE = 60000
local LINE = 5
local seen = {}

local function wait(condition)
  assert(vim.wait(PATIENCE, condition, 10), "the server did not answer")
end

local function line()
  return vim.api.nvim_buf_get_lines(0, LINE, LINE + 1, true)[1]
end

local function drive()
  vim.cmd("edit models/board.sql")
  local config = {
    name = "sqlweir",
    cmd = { vim.env.SQLWEIR, "lsp" },
    root_dir = vim.fn.getcwd(),
    on_init = function()
      seen.started = true
    end,
    on_exit = function(code)
      seen.exit = code
    end,
  }
  -- Debian 12's Neovim has only the second.
  local id = (vim.lsp.start or vim.lsp.start_client)(config)
  vim.lsp.buf_attach_client(0, id)
  wait(function()
    return seen.started
  end)

  local function ask(method, more)
    local params = vim.tbl_extend("force", vim.lsp.util.make_position_params(0, "utf-16"), more or {})
    local answer = assert(vim.lsp.buf_request_sync(0, "textDocument/" .. method, params, PATIENCE))[id]
    return assert(answer.result, vim.inspect(answer))
  end

  vim.api.nvim_buf_set_lines(0, LINE, LINE + 1, true, { "SELECT '🚕' AS cab, zone, totl" })
  wait(function()
    return #vim.diagnostic.get(0) > 0
  end)
  local problem = vim.diagnostic.get(0)[1]
  seen.marked = line():sub(problem.col + 1, problem.end_col)

  vim.api.nvim_win_set_cursor(0, { LINE + 1, problem.col + 1 })
  local range = vim.lsp.util.make_range_params(0, "utf-16").range
  local actions = ask("codeAction", { range = range, context = { diagnostics = {} } })
  vim.lsp.util.apply_workspace_edit(actions[1].edit, "utf-16")
  seen.fixed = line()
  wait(function()
    return #vim.diagnostic.get(0) == 0
  end)

  vim.api.nvim_win_set_cursor(0, { LINE + 1, problem.col + 1 })
  seen.completions = vim.tbl_map(function(item)
    return item.label
  end, ask("completion").items)
  seen.hover = ask("hover").contents.value
  seen.lens = ask("codeLens")[1].command.title
  vim.lsp.util.apply_workspace_edit(ask("rename", { newName = "takings" }), "utf-16")
  vim.cmd("wall")

  vim.lsp.stop_client(id)
  wait(function()
    return seen.exit ~= nil
  end)
  vim.fn.writefile({ vim.fn.json_encode(seen) }, "seen.json")
end

local is_done, failure = xpcall(drive, debug.traceback)
if not is_done then
  io.stderr:write(failure)
end
vim.cmd(is_done and "qall!" or "cquit")
