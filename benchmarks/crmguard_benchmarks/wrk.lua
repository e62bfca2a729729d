-- For wrk.py: sends the job's requests in turn, checks every reply, and prints the totals as JSON.
local requests, expected, threads = {}, {}, {}
local sent, first_serial = 0, 0
bytes, wrong, first_wrong = 0, 0, ""

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  for each in io.open(args[1], "rb"):read("*a"):gmatch("[^%z]+") do
    table.insert(requests, each)
  end
  first_serial = tonumber(args[2])
  expected = { unpack(args, 3) }
end

function request()
  local text, serial = requests[sent % #requests + 1], first_serial + math.floor(sent / #requests)
  sent = sent + 1
  if not text:find("<--serial-->", 1, true) then
    return text
  end
  return (text:gsub("<%-%-serial%-%->", string.format("%012.0f", serial)))
end

function response(status, headers, body)
  bytes = bytes + #body
  for _, text in ipairs(expected) do
    if status == 200 and body:find(text, 1, true) then
      return
    end
  end
  if wrong == 0 then
    first_wrong = string.format("HTTP %d %s", status, body:sub(1, 300))
  end
  wrong = wrong + 1
end

function done(summary, latency)
  local lost = summary.errors.connect + summary.errors.read + summary.errors.write + summary.errors.timeout
  io.stderr:write(threads[1]:get("first_wrong"))
  print(string.format(
    '{"calls": %d, "seconds": %f, "bytes": %.0f, "p50_ms": %f, "p99_ms": %f, "generator_seconds": %f, "failed": %d}',
    summary.requests, summary.duration / 1e6, threads[1]:get("bytes"),
    latency:percentile(50) / 1000, latency:percentile(99) / 1000, os.clock(), threads[1]:get("wrong") + lost
  ))
end
