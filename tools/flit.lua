-- Wireshark's dissector for Flit, on any UDP port. docs/protocol.md has the format.
--   tshark -X lua_script:tools/flit.lua -r CAPTURE -Y flit

local flit = Proto("flit", "Flit RPC")

local MAGIC, VERSION, HEADER_BYTES, FRAME_HEADER_BYTES = 0xF7, 1, 24, 4
local USUAL_PORT = 31850
local FIRST_SKIPPABLE_FRAME, SEALED = 128, 128
local CLIENT_DATA, CLIENT_CLOSE, REFUSE, SERVER_DATA = 2, 3, 18, 19

local packet_types = {
  [1] = "Hello", [2] = "ClientData", [3] = "ClientClose", [16] = "Cookie", [17] = "Welcome",
  [18] = "Refuse", [19] = "ServerData", [20] = "Reset", [21] = "Challenge",
}
local refusals = { "other version", "not listening", "full", "shutting down", "key required",
  "wrong key", "no keys", "only shared memory" }
local status_codes = {
  "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS",
  "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED", "OUT_OF_RANGE",
  "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED",
}

-- Each frame's fields, in order, and the field of whatever follows them.
local frames = {
  { "Call", { "slot", "call", "method", "timeout" }, "payload" },
  { "CallPiece", { "slot", "call", "method", "timeout", "total", "offset" }, "payload" },
  { "Pull", { "slot", "call", "offset", "length" } },
  { "Probe", { "slot", "call" } },
  { "Done", { "slot", "call" } },
  { "Settled", { "settled" } },
  { "Reply", { "slot", "call" }, "payload" },
  { "ReplyPiece", { "slot", "call", "total", "offset" }, "payload" },
  { "Failure", { "slot", "call", "code", "reserved" }, "message", flag = "did_not_run" },
  { "Permit", { "slot", "call" }, flag = "resend_eager" },
  { "PathProbe", {} },
  { "Parameters",
    { "features", "new_token", "new_session", "window", "max_message", "packet_limit", "lease_us" } },
  { "KeyOffer", { "key_id", "key_filter" }, "noise" },
  { "KeyAnswer", {}, "noise" },
  { "Order", { "slot", "call", "bulk_offset", "part", "length", "bulk", "floor" }, flag = "push" },
  { "OrderPiece", { "slot", "call", "part", "offset" }, "payload" },
  { "OrderPull", { "slot", "call", "part", "offset", "length", "reserved" } },
  { "Moved", { "slot", "call", "part", "offset", "length", "reserved" }, flag = "finished" },
  { "Borrow", { "slot", "call", "part", "sender_bytes" }, "queues" },
  { "Loan", { "slot", "call", "part", "sender_bytes", "address", "remote_key", "offset", "pace",
    "reserved" }, "queues", flag = "loan_answer" },
  { "Proof", { "challenge" } },
  { "Farewell", { "last_run" } },
  { "NearOffer", {}, "near_offer" },
  { "StreamPush", {}, "payload" },
  { "ContextReply", { "slot", "call" }, "payload" },
}
local CALL, CALL_PIECE, REPLY, REPLY_PIECE, STREAM_PUSH, CONTEXT_REPLY = 1, 2, 7, 8, 24, 25
local EXCHANGE_METHOD = 0xFFFFFF02
local record_types = { "Messages", "Message", "Headers", "End", "Forfeit", "Window", "Wants",
  "Reset", "Stop", "Attach", "GotPush", "Open" }
local MESSAGES, MESSAGE, END = 1, 2, 4
local frame_types = {}
for number, frame in ipairs(frames) do frame_types[number] = frame[1] end

local function compact(range)
  local bits = range:le_uint()
  return UInt64(bits % 2048):lshift(math.floor(bits / 2048))
end

local function seconds_left(range)
  local bits = range:le_uint()
  if bits == 0xFFFFFFFF then return math.huge end
  return bits < 2 ^ 31 and bits * 1024e-9 or (bits - 2 ^ 31) * 2 ^ 30 * 1e-9
end

local fields, sizes, decoders = {}, {}, {}
local function define(name, size, kind, title, ...)
  fields[name], sizes[name] = ProtoField[kind]("flit." .. name, title, ...), size
end
define("magic", 1, "uint8", "Magic", base.HEX)
define("version", 1, "uint8", "Version")
define("type", 1, "uint8", "Type", base.DEC, packet_types)
define("flags", 1, "uint8", "Flags", base.HEX)
define("refusal", 1, "uint8", "Refusal", base.DEC, refusals)
define("wants_credit", 1, "bool", "Wants credit", 8, nil, 1)
define("spare_rail", 1, "bool", "Spare rail", 8, nil, 2)
define("partial", 1, "bool", "More answers follow", 8, nil, 1)
define("no_offload", 1, "bool", "No offload", 8, nil, 4)
define("patience", 1, "uint8", "Patience, a power of two of 1,024 ns", base.DEC, nil, 0x78)
define("saw_mark", 1, "bool", "Saw a congestion mark", 8, nil, 4)
define("draining", 1, "bool", "Draining", 8, nil, 2)
define("session", 4, "uint32", "Session")
define("token", 8, "uint64", "Token or nonce", base.HEX)
define("number", 8, "uint64", "Packet number or cookie")
define("client_session", 4, "uint32", "Client's session")
define("max_packet", 2, "uint16", "Path's largest packet")
define("reply_grant", 2, "uint16", "Reply grant")
define("ack_bits", 8, "uint64", "Acknowledgement bits", base.HEX)
define("ack", 4, "uint32", "Acknowledged packet")
define("hold_ns", 2, "uint64", "Hold time, ns")
define("grant", 2, "uint64", "Grant")
define("frame", 1, "uint8", "Frame", base.DEC, frame_types)
define("frame_length", 2, "uint16", "Length")
define("did_not_run", 1, "bool", "Did not run", 8, nil, 1)
define("resend_eager", 1, "bool", "Send the eager part again", 8, nil, 1)
define("slot", 2, "uint16", "Slot")
define("call", 6, "uint64", "Call number")
define("method", 4, "uint32", "Method")
define("timeout", 4, "double", "Timeout, s")
define("total", 4, "uint32", "Message size")
define("offset", 4, "uint32", "Offset")
define("length", 4, "uint32", "Bytes")
define("settled", 8, "uint64", "Settled below call")
define("last_run", 8, "uint64", "The last call that may have run")
define("code", 4, "uint32", "Status", base.DEC, status_codes)
define("reserved", 4, "uint32", "Reserved")
define("features", 8, "uint64", "Features", base.HEX)
define("new_token", 8, "uint64", "Session's token", base.HEX)
define("new_session", 4, "uint32", "Server's session")
define("window", 4, "uint32", "Window")
define("max_message", 4, "uint32", "Largest message")
define("packet_limit", 4, "uint32", "Largest packet")
define("lease_us", 8, "uint64", "Lease, us")
define("key_id", 8, "uint64", "Key's id", base.HEX)
define("key_filter", 8, "uint64", "Filter", base.HEX)
define("bulk_offset", 8, "uint64", "Offset in the handle")
define("part", 4, "uint32", "Part")
define("bulk", 4, "uint32", "Handle")
define("floor", 4, "uint32", "Finished below part")
define("push", 1, "bool", "Push", 8, nil, 1)
define("finished", 1, "bool", "The part is whole", 8, nil, 1)
define("sender_bytes", 4, "uint32", "Length of the sender's queue address")
define("address", 8, "uint64", "Remote address", base.HEX)
define("remote_key", 4, "uint32", "Remote key", base.HEX)
define("pace", 4, "uint32", "Pace")
define("loan_answer", 1, "uint8", "Answer", base.DEC,
  { [0] = "lent", "refused", "not now", "reconnect" })
define("challenge", 8, "uint64", "Challenge")
define("renewing", 1, "bool", "A new session follows", 8, nil, 1)
define("has_context", 1, "bool", "Starts with a context", 8, nil, 2)
define("metadata_bytes", 2, "uint16", "Bytes of metadata")
define("payloads_bytes", 2, "uint16", "Bytes of status payloads")
define("text_bytes", 2, "uint16", "Bytes of status text")
define("status", 1, "uint8", "Status", base.DEC, status_codes)
define("opens_stream", 1, "bool", "Opens a stream", 8, nil, 2)
define("key", 0, "string", "Key", base.UNICODE)
define("value", 0, "bytes", "Value")
define("carrier", 8, "uint64", "Carrier", base.HEX)
define("push_number", 4, "uint32", "Push")
define("large_lane", 1, "bool", "Large lane", 8, nil, 1)
define("more_small", 1, "bool", "More small records", 8, nil, 2)
define("more_large", 1, "bool", "More large messages", 8, nil, 4)
define("no_such_carrier", 1, "bool", "No such carrier", 8, nil, 8)
define("record", 1, "uint8", "Record", base.DEC, record_types)
define("record_size", 4, "uint32", "Size or value")
define("stream", 8, "uint64", "Stream")
define("stream_offset", 8, "uint64", "Offset in the stream")
define("stream_message", 0, "bytes", "Stream's message")
define("queues", 0, "bytes", "Queue addresses")
define("near_offer", 0, "bytes", "Offer of shared memory")
define("noise", 0, "bytes", "Noise message")
define("sealed", 0, "bytes", "Encrypted frames and tag")
define("payload", 0, "bytes", "Payload")
define("message", 0, "string", "Message", base.UNICODE)
decoders.hold_ns, decoders.grant, decoders.timeout = compact, compact, seconds_left
flit.fields = fields

local malformed = ProtoExpert.new("flit.malformed", "Malformed Flit packet",
  expert.group.MALFORMED, expert.severity.ERROR)
flit.experts = { malformed }

-- Returns the offset after the fields, or nil if they run past `stop`.
local function add_fields(tree, bytes, at, stop, names)
  for _, name in ipairs(names) do
    if at + sizes[name] > stop then return nil end
    local range = bytes(at, sizes[name])
    if decoders[name] then
      tree:add(fields[name], range, decoders[name](range))
    else
      tree:add_le(fields[name], range)
    end
    at = at + sizes[name]
  end
  return at
end

local function has_bit(range, bit) return math.floor(range:uint() / bit) % 2 == 1 end

-- The functions for contexts and batches show as much as lies before `stop`, since the rest of a
-- large message is in other packets.

local function add_entries(tree, bytes, at, stop)
  while at + 4 <= stop do
    local key_end = at + 4 + bytes(at, 2):le_uint()
    local value_end = key_end + bytes(at + 2, 2):le_uint()
    if key_end == at + 4 or value_end > stop then return end
    local item = tree:add_packet_field(fields.key, bytes(at + 4, key_end - at - 4), ENC_UTF_8)
    if value_end > key_end then item:add(fields.value, bytes(key_end, value_end - key_end)) end
    at = value_end
  end
end

-- Returns the offset after the context, and whether it opens a stream.
local function add_context(tree, bytes, at, stop)
  if at + 8 > stop then return stop, false end
  add_fields(tree, bytes, at, stop, { "metadata_bytes", "payloads_bytes", "text_bytes", "status" })
  local flags = bytes(at + 7, 1)
  tree:add(fields.did_not_run, flags)
  tree:add(fields.opens_stream, flags)
  local text = at + 8 + bytes(at, 2):le_uint() + bytes(at + 2, 2):le_uint()
  local after = math.min(text + bytes(at + 4, 2):le_uint(), stop)
  add_entries(tree, bytes, at + 8, math.min(text, stop))
  if text < after then tree:add_packet_field(fields.message, bytes(text, after - text), ENC_UTF_8) end
  return after, has_bit(flags, 2)
end

local function add_messages(tree, bytes, at, stop)
  while at + 4 <= stop do
    local after = math.min(at + 4 + bytes(at, 4):le_uint(), stop)
    if after > at + 4 then tree:add(fields.stream_message, bytes(at + 4, after - at - 4)) end
    at = after
  end
end

local function add_batch(tree, bytes, at, stop)
  if at + 16 > stop then return end
  add_fields(tree, bytes, at, stop, { "carrier", "push_number" })
  for _, flag in ipairs({ "large_lane", "more_small", "more_large", "no_such_carrier" }) do
    tree:add(fields[flag], bytes(at + 12, 1))
  end
  at = at + 16
  while at + 24 <= stop do
    local kind = bytes(at, 1):uint()
    local after = math.min(at + 24 + (kind <= END and bytes(at + 4, 4):le_uint() or 0), stop)
    local item = tree:add(fields.record, bytes(at, 1)):set_len(after - at)
    add_fields(item, bytes, at + 4, stop, { "record_size", "stream", "stream_offset" })
    if kind == MESSAGES then
      add_messages(item, bytes, at + 24, after)
    elseif kind == MESSAGE and after > at + 24 then
      item:add(fields.stream_message, bytes(at + 24, after - at - 24))
    else
      add_context(item, bytes, at + 24, after)
    end
    at = after
  end
end

-- Only its call shows that a reply is a batch. The keys are a session's token and a call's name.
local calls_with_batches = {}
function flit.init() calls_with_batches = {} end

-- Shows the context and the batch with which a message may start. `frame` is the frame's offset.
local function add_start_of_message(tree, bytes, frame, at, stop, token)
  local number, flags = bytes(frame, 1):uint(), bytes(frame + 1, 1)
  if number == STREAM_PUSH then return add_batch(tree, bytes, at, stop) end
  local is_call = number == CALL or number == CALL_PIECE
  local is_piece = number == CALL_PIECE or number == REPLY_PIECE
  if not (is_call or is_piece or number == REPLY or number == CONTEXT_REPLY) then return end
  if is_call or is_piece then tree:add(fields.has_context, flags) end
  if is_piece and bytes(at - 4, 4):le_uint() ~= 0 then return end
  local opens_stream = false
  if number == CONTEXT_REPLY or has_bit(flags, 2) then
    at, opens_stream = add_context(tree, bytes, at, stop)
  end
  local call = token .. bytes:raw(frame + FRAME_HEADER_BYTES, 8)
  if is_call and (opens_stream or bytes(frame + 12, 4):le_uint() == EXCHANGE_METHOD) then
    calls_with_batches[call] = true
  end
  if calls_with_batches[call] then add_batch(tree, bytes, at, stop) end
end

local function add_frame(tree, bytes, at, counts, token)
  if at + FRAME_HEADER_BYTES > bytes:len() then return nil end
  local number = bytes(at, 1):uint()
  local stop = at + FRAME_HEADER_BYTES + bytes(at + 2, 2):le_uint()
  local shown = math.min(stop, bytes:len())
  local item = tree:add(fields.frame, bytes(at, 1)):set_len(shown - at)
  item:add_le(fields.frame_length, bytes(at + 2, 2))
  local frame = frames[number]
  if not frame then return number >= FIRST_SKIPPABLE_FRAME and stop or nil end
  counts[number] = (counts[number] or 0) + 1
  if frame.flag then item:add(fields[frame.flag], bytes(at + 1, 1)) end
  local rest = add_fields(item, bytes, at + FRAME_HEADER_BYTES, shown, frame[2])
  if rest and frame[3] and rest < shown then
    item:add_packet_field(fields[frame[3]], bytes(rest, shown - rest),
      frame[3] == "message" and ENC_UTF_8 or ENC_NA)
    add_start_of_message(item, bytes, at, rest, shown, token)
  end
  return rest and stop
end

local function add_header(tree, bytes, at)
  local kind, flags = bytes(at + 2, 1):uint(), bytes(at + 3, 1)
  at = add_fields(tree, bytes, at, bytes:len(),
    { "magic", "version", "type", "flags", "session", "token", "number" })
  if kind == REFUSE then tree:add(fields.refusal, flags) end
  if kind == CLIENT_CLOSE then tree:add(fields.renewing, flags) end
  if kind == CLIENT_DATA then
    tree:add(fields.wants_credit, flags)
    tree:add(fields.spare_rail, flags)
    tree:add(fields.no_offload, flags)
    tree:add(fields.patience, flags)
    return add_fields(tree, bytes, at, bytes:len(), { "client_session", "max_packet", "reply_grant" })
  elseif kind == SERVER_DATA then
    tree:add(fields.partial, flags)
    tree:add(fields.draining, flags)
    tree:add(fields.saw_mark, flags)
    return add_fields(tree, bytes, at, bytes:len(), { "ack_bits", "ack", "hold_ns", "grant" })
  end
  return at
end

local function starts_packet(bytes, at)
  return at + HEADER_BYTES <= bytes:len() and bytes(at, 1):uint() == MAGIC
      and bytes(at + 1, 1):uint() == VERSION and packet_types[bytes(at + 2, 1):uint()] ~= nil
end

-- A capture on the sending or receiving host shows a run of segmented packets as one datagram.
-- Nothing marks their ends but the next header, where a frame would be.
local function add_packet(root, bytes, start, counts)
  local tree = root:add(flit, bytes(start, HEADER_BYTES))
  local at = add_header(tree, bytes, start)
  if at and at < bytes:len() and bytes(start + 3, 1):uint() >= SEALED then
    -- The next packet of a run has the same session and token.
    local next_id = bytes:raw():find(bytes:raw(start + 4, 12), at + 6, true)
    local stop = next_id and next_id - 5 or bytes:len()
    tree:add(fields.sealed, bytes(at, stop - at))
    at = stop
  end
  while at and at < bytes:len() and not starts_packet(bytes, at) do
    at = add_frame(tree, bytes, at, counts, bytes:raw(start + 8, 8))
  end
  tree:set_len(math.min(at or bytes:len(), bytes:len()) - start)
  local cut_by_capture = bytes:len() < bytes:reported_len()
  if (not at and not cut_by_capture) or (at and at > bytes:reported_len()) then
    tree:add_proto_expert_info(malformed)
  end
  return at
end

local function dissect(bytes, info, root)
  if not starts_packet(bytes, 0) then return false end
  local at, packets, counts = 0, 0, {}
  while at and starts_packet(bytes, at) do
    at, packets = add_packet(root, bytes, at, counts), packets + 1
  end
  local summary = packet_types[bytes(2, 1):uint()] .. (packets > 1 and " x" .. packets or "")
  for number, name in ipairs(frame_types) do
    local count = counts[number]
    if count then summary = summary .. ", " .. name .. (count > 1 and " x" .. count or "") end
  end
  info.cols.protocol = "Flit"
  info.cols.info = summary
  return true
end

function flit.dissector(bytes, info, root) return dissect(bytes, info, root) and bytes:len() or 0 end

flit:register_heuristic("udp", dissect)
DissectorTable.get("udp.port"):add(USUAL_PORT, flit)
