// A model of one client's calls to one server, for the model checker spin. It has three promises:
//
//   ran_at_most_once   No call's handler runs twice.
//   never_ran          A call that was reported as "did not run" has not run, and never does.
//   reply_is_its_own   A call gets a reply, or DATA_LOSS, only from a run of its own handler.
//
// The network keeps every packet that was ever sent, and may deliver any of them at any time, any
// number of times, or never. That covers loss, duplication, reordering and the client's resends.
// There is no clock: every timeout may expire at any moment. So the model has more histories than
// the code, and says nothing about progress.
//
// Each d_step is one event, and names the code that it stands for. A process only groups the events
// of one call, slot or packet, and has no state. tests/model/check runs the searches.

#ifndef CALLS
#define CALLS 2
#endif
#ifndef SLOTS
#define SLOTS 2
#endif
#ifndef CONNECTIONS
#define CONNECTIONS 2  // How often the client may connect.
#endif
#ifndef SESSIONS
#define SESSIONS 3  // How many sessions the server may open. A late Hello opens a further one.
#endif

// The rules that keep the promises. A search may leave one out, and must then break the promise
// that is named beside it.
#define DUPLICATE_IS_NOT_RUN 1             // ran_at_most_once
#define OLDER_CALL_IS_DROPPED 2            // ran_at_most_once
#define FLOOR_IS_OBEYED 3                  // ran_at_most_once
#define FLOOR_ONLY_RISES 4                 // ran_at_most_once
#define DONE_KEEPS_THE_NUMBER 5            // ran_at_most_once
#define OLDER_DONE_IS_DROPPED 6            // ran_at_most_once
#define EVICTION_KEEPS_THE_NUMBER 7        // ran_at_most_once
#define EACH_SESSION_HAS_A_NEW_TOKEN 8     // ran_at_most_once
#define SENT_CALLS_FAIL_ON_RECONNECT 9     // ran_at_most_once
#define FAREWELL_COUNTS_EVICTED_CALLS 10   // ran_at_most_once
#define FAREWELL_COUNTS_QUEUED_CALLS 11    // ran_at_most_once
#define FAREWELL_ENDS_THE_SESSION 12       // ran_at_most_once
#define FAREWELL_NEEDS_THE_TOKEN 13        // ran_at_most_once
#define REFUSAL_KEEPS_THE_NUMBER 14        // never_ran
#define EVICTED_CALL_HAS_RUN 15            // never_ran
#define SENT_CALL_MAY_HAVE_RUN 16          // never_ran
#define ANSWER_NEEDS_THE_NUMBER 17         // never_ran
#define ANSWER_NEEDS_THE_TOKEN 18          // never_ran
#define EACH_HANDSHAKE_HAS_A_NEW_NONCE 19  // reply_is_its_own

// The environment sets these, so that one compiled verifier serves every search.
byte rule_left_out;  // Zero for none.
bool checks_ran_at_most_once, checks_never_ran, checks_reply_is_its_own;
#define OBEYS(rule) (rule_left_out != rule)

// Marks an outcome that the full search must reach, and prints its name the first time.
#define REACHED(outcome) c_code { static int seen; if (!seen) seen = puts("reached " #outcome); }

// Calls, call numbers and tokens count from 1, so that 0 means none.
#define NUMBERS (CALLS + 1)
#define TOKENS (SESSIONS + 1)
#define NO_FAREWELL 255

// What really happened, which neither end can see.
byte runs[CALLS + 1];
bool reported_not_run[CALLS + 1];

// The client: ClientSession, ClientCalls and SlotTable.
mtype:stage = { over, in_flight, in_backlog };
typedef Call {
  mtype:stage stage = in_backlog;
  bool wholly_sent;
  byte slot;
  byte number;
}
Call calls[CALLS + 1];
byte connection;  // Counts from 0. It is also the nonce of the connection's handshake.
byte token;       // Zero while connecting.
byte next_number = 1;
byte call_in[SLOTS];

// The server: SessionTable, ServerCalls and CallSlots. A session's index here is its token.
mtype:held = { evicted, verdict, refusal, reply, queued, arriving };
typedef Slot {
  byte number;
  mtype:held holds;  // Zero for nothing.
  byte call;         // Only while it is arriving or queued.
}
typedef Session {
  bool is_open;
  byte nonce;
  byte floor;
  Slot slots[SLOTS];
}
Session sessions[TOKENS];
byte tokens_drawn;
byte session_of_hello[CONNECTIONS];
byte cancelled_but_queued[CALLS + 1];  // Out of their slots, though a worker may yet start them.

// The packets that the client has sent on each connection.
typedef Request {
  byte call;  // Set once any piece has been sent.
  byte slot;
  bool is_whole;
  bool has_done;
}
typedef FromClient {
  byte token;
  byte floor;  // Of the highest Settled. Each lower one counts as sent too.
  Request requests[NUMBERS];
}
FromClient from_client[CONNECTIONS];

// The packets that the server has sent in each session, beside its Welcome.
#define REPLY 1
#define DID_NOT_RUN 2
#define DATA_LOSS 4
typedef FromServer {
  byte answers[SLOTS * NUMBERS];  // A set of the three bits above.
  byte farewell = NO_FAREWELL;
}
FromServer from_server[TOKENS];
#define ANSWERS(t, s, n) from_server[t].answers[(s) * NUMBERS + (n)]

// Scratch, which is zero between steps.
byte i, j, found, x, y, z;

// Whether the client ignores every answer that it does not await.
#define CLIENT_IS_STRICT (OBEYS(ANSWER_NEEDS_THE_NUMBER) && OBEYS(ANSWER_NEEDS_THE_TOKEN) && \
                          OBEYS(EACH_HANDSHAKE_HAS_A_NEW_NONCE))
#define IS_AWAITED(t, s, n) (token == t && call_in[s] != 0 && calls[call_in[s]].number == n)
#define MAY_BE_USED(t) (token == t || (token == 0 && sessions[t].nonce == connection))

// Erases the packets that their receiver will always ignore. That removes no history, and merges
// states which differ only in such packets.
inline EraseDeadPackets() {
  for (x : 1 .. SESSIONS) {
    if
    :: CLIENT_IS_STRICT ->
      for (y : 0 .. SLOTS - 1) {
        for (z : 1 .. CALLS) { ANSWERS(x, y, z) = (IS_AWAITED(x, y, z) -> ANSWERS(x, y, z) : 0) }
      }
      if
      :: !MAY_BE_USED(x) && !sessions[x].is_open && OBEYS(FAREWELL_NEEDS_THE_TOKEN) ->
        from_server[x].farewell = NO_FAREWELL
      :: else
      fi
    :: else
    fi
  }
  for (x : 0 .. CONNECTIONS - 1) {
    if
    :: x < connection && !sessions[from_client[x].token].is_open &&
       OBEYS(EACH_SESSION_HAS_A_NEW_TOKEN) ->
      from_client[x].token = 0;
      from_client[x].floor = 0;
      for (z : 1 .. CALLS) {
        from_client[x].requests[z].call = 0;
        from_client[x].requests[z].slot = 0;
        from_client[x].requests[z].is_whole = false;
        from_client[x].requests[z].has_done = false
      }
    :: else
    fi
  }
  x = 0;
  y = 0;
  z = 0
}

inline CheckPromises(which) {
  assert(!checks_ran_at_most_once || runs[which] <= 1);
  assert(!checks_never_ran || !reported_not_run[which] || runs[which] == 0)
}

// ---------------------------------------------------------------------------------------------
// The client.

#define ON_WIRE(c) from_client[connection].requests[calls[c].number]

// SlotTable::Vacate.
inline LeaveSlot(which) {
  call_in[calls[which].slot] = 0;
  calls[which].slot = 0;
  calls[which].number = 0;
  calls[which].wholly_sent = false
}

inline Finish(which, did_not_run) {
  reported_not_run[which] = did_not_run;
  printf("client: call %d ends; did not run: %d\n", which, reported_not_run[which]);
  calls[which].stage = over;
  LeaveSlot(which);
  CheckPromises(which)
}

// The code sends Done and Settled only now and then. Here they leave as early as they ever could.
// ClientCalls::Withdraw, ReleaseAnswers and SendSettled, and SlotTable::Floor.
inline FinishAndTell(which, did_not_run) {
  ON_WIRE(which).has_done = true;
  Finish(which, did_not_run);
  found = next_number;
  for (i : 0 .. SLOTS - 1) {
    if
    :: call_in[i] != 0 && calls[call_in[i]].number < found -> found = calls[call_in[i]].number
    :: else
    fi
  }
  from_client[connection].floor = found;
  i = 0;
  found = 0;
  EraseDeadPackets()
}

// ClientCalls::OnConnectionLost, and ClientSession::DropConnection.
inline Reconnect(last_run) {
  for (i : 1 .. CALLS) {
    if
    :: calls[i].stage != in_flight
    :: else ->
      if
      :: calls[i].wholly_sent && calls[i].number <= last_run &&
         OBEYS(SENT_CALLS_FAIL_ON_RECONNECT) ->
        REACHED(sent_call_failed_on_reconnect);
        Finish(i, false)
      :: else ->
        if
        :: calls[i].wholly_sent -> REACHED(sent_call_moved_after_a_farewell)
        :: else -> REACHED(half_sent_call_moved)
        fi;
        printf("client: call %d returns to the backlog\n", i);
        calls[i].stage = in_backlog;
        LeaveSlot(i)
      fi
    fi
  }
  i = 0;
  token = 0;
  next_number = 1;
  connection++;
  EraseDeadPackets()
}

// ClientCalls::StartCalls, and SlotTable::Assign. A large request starts with some of its pieces.
inline Start(whole) {
  printf("client: sends call %d in slot %d as number %d; whole: %d\n", call, s, next_number, whole);
  call_in[s] = call;
  calls[call].stage = in_flight;
  calls[call].slot = s;
  calls[call].number = next_number;
  calls[call].wholly_sent = whole;
  ON_WIRE(call).call = call;
  ON_WIRE(call).slot = s;
  ON_WIRE(call).is_whole = whole;
  next_number++
}

// Any free slot will do. Calls are alike until they are sent, so at first they may go in order.
#define MAY_START (token != 0 && calls[call].stage == in_backlog && call_in[s] == 0 && \
                   s < next_number &&                                                  \
                   (connection > 0 || call == 1 || calls[call - 1].stage != in_backlog))

proctype Starter(byte call, s) {
end:
  do
  :: d_step { MAY_START -> Start(true) }
  :: d_step { MAY_START -> Start(false) }
  od
}

proctype ClientCall(byte call) {
end:
  do
  :: d_step {  // ClientTransfers::OnSent.
      calls[call].stage == in_flight && !calls[call].wholly_sent ->
      printf("client: sends the last piece of call %d\n", call);
      calls[call].wholly_sent = true;
      ON_WIRE(call).is_whole = true
    }
  :: d_step {  // ClientCalls::Fail, for a cancellation or a deadline.
      calls[call].stage == in_flight ->
      printf("client: cancels call %d\n", call);
      FinishAndTell(call, !calls[call].wholly_sent || !OBEYS(SENT_CALL_MAY_HAVE_RUN))
    }
  od
}

// ClientSession::OnData and SlotTable::Find.
#define AWAITS(kind) (token != 0 && (ANSWERS(t, s, n) & kind) && call_in[s] != 0 && \
                      (token == t || !OBEYS(ANSWER_NEEDS_THE_TOKEN)) &&             \
                      (calls[call_in[s]].number == n || !OBEYS(ANSWER_NEEDS_THE_NUMBER)))

inline TakeAnswer(did_not_run) {
  j = call_in[s];
  printf("client: takes the answer with token %d, slot %d and number %d\n", t, s, n);
  assert(!checks_reply_is_its_own || did_not_run || runs[j] > 0);
  FinishAndTell(j, did_not_run);
  j = 0
}

// Delivers the answers about one call number: ClientCalls::OnReply and OnFailure.
proctype Answer(byte t, s, n) {
end:
  do
  :: d_step { AWAITS(REPLY) -> REACHED(reply_taken); TakeAnswer(false) }
  :: d_step { AWAITS(DATA_LOSS) -> REACHED(data_loss_taken); TakeAnswer(false) }
  :: d_step { AWAITS(DID_NOT_RUN) -> REACHED(refusal_taken); TakeAnswer(true) }
  od
}

// Delivers one session's Welcome and Farewell.
proctype Control(byte t) {
end:
  do
  :: d_step {  // Connector::AnsweredBy, and ClientSession::OnWelcome.
      token == 0 && connection < CONNECTIONS && t <= tokens_drawn &&
      (sessions[t].nonce == connection || !OBEYS(EACH_HANDSHAKE_HAS_A_NEW_NONCE)) ->
      printf("client: connects with token %d\n", t);
      token = t;
      from_client[connection].token = t;
      EraseDeadPackets()
    }
  :: d_step {  // ClientSession::OnControl.
      token != 0 && from_server[t].farewell != NO_FAREWELL &&
      (token == t || !OBEYS(FAREWELL_NEEDS_THE_TOKEN)) ->
      printf("client: takes the Farewell with token %d\n", t);
      Reconnect(from_server[t].farewell)
    }
  :: d_step {
      // A plain Reset, a closed port, silence, a lease in doubt or a change of keys. None of them
      // says which calls ran, and the server may still have the session.
      token == t ->
      printf("client: gives up its connection\n");
      Reconnect(CALLS)
    }
  od
}

// ---------------------------------------------------------------------------------------------
// The server.

#define SLOT(t, s) sessions[t].slots[s]

// ServerCalls::Vacate and EndCall.
inline Vacate(id, index) {
  if
  :: SLOT(id, index).holds == queued -> cancelled_but_queued[SLOT(id, index).call]++
  :: else
  fi;
  SLOT(id, index).holds = 0;
  SLOT(id, index).call = 0
}

// AnswerWriter::SendAnswer and SendVerdict.
#define ANSWER_IN(t, s)                                                       \
  (SLOT(t, s).holds == reply -> REPLY :                                       \
   (SLOT(t, s).holds == refusal || SLOT(t, s).holds == verdict -> DID_NOT_RUN : \
    (SLOT(t, s).holds != evicted -> 0 :                                       \
     (OBEYS(EVICTED_CALL_HAS_RUN) -> DATA_LOSS : DID_NOT_RUN))))
#define SENT_ABOUT(t, s) ANSWERS(t, s, SLOT(t, s).number)

inline Keep(id, index, what) {
  SLOT(id, index).holds = what;
  SLOT(id, index).call = 0;
  SENT_ABOUT(id, index) = SENT_ABOUT(id, index) | ANSWER_IN(id, index);
  EraseDeadPackets()
}

inline Forget(id, index) {
  SLOT(id, index).holds = 0;
  SLOT(id, index).number = 0
}

// ServerCalls::EndWithVerdict, for a call that has not reached its handler.
inline Refuse(id, index) {
  printf("server: refuses number %d of session %d\n", SLOT(id, index).number, id);
  Keep(id, index, verdict);
  if
  :: !OBEYS(REFUSAL_KEEPS_THE_NUMBER) -> Forget(id, index)
  :: else
  fi
}

inline RunHandler(which) {
  printf("server: runs the handler of call %d\n", which);
  if
  :: calls[which].stage == in_flight && connection > 0 -> REACHED(call_ran_after_a_reconnect)
  :: else
  fi;
  runs[which]++;
  CheckPromises(which)
}

// CallSlots::Settle.
inline DropSlotsBelow(id, number_to_keep) {
  for (i : 0 .. SLOTS - 1) {
    if
    :: SLOT(id, i).number < number_to_keep -> Vacate(id, i); Forget(id, i)
    :: else
    fi
  }
  i = 0
}

// SessionTable::Close.
inline Close(id) {
  DropSlotsBelow(id, NUMBERS);
  sessions[id].is_open = false;
  sessions[id].floor = 0;
  EraseDeadPackets()
}

// In ClientPacket: the request, and the session and slot that it names.
#define REQUEST from_client[k].requests[n]
#define T from_client[k].token
#define S REQUEST.slot
#define ARRIVES (REQUEST.call != 0 && sessions[T].is_open)

// CallSlots::UnlessStale.
#define BELOW_FLOOR (n < sessions[T].floor && OBEYS(FLOOR_IS_OBEYED))
#define IS_STALE(rule) (BELOW_FLOOR || (n < SLOT(T, S).number && OBEYS(rule)))
#define IS_NEW (!IS_STALE(OLDER_CALL_IS_DROPPED) && \
                (n != SLOT(T, S).number || !OBEYS(DUPLICATE_IS_NOT_RUN)))

// ServerCalls::Admit.
inline Admit(phase) {
  printf("server: number %d takes slot %d of session %d\n", n, S, T);
  Vacate(T, S);
  SLOT(T, S).number = n;
  SLOT(T, S).holds = phase;
  SLOT(T, S).call = REQUEST.call
}

// Delivers the packets about call number n of connection k.
proctype ClientPacket(byte k, n) {
end:
  do
  // ServerCalls::OnAnyCall and OnCallPiece.
  :: d_step { ARRIVES && IS_NEW && REQUEST.is_whole -> Admit(queued) }
  :: d_step { ARRIVES && IS_NEW -> Admit(arriving) }
  :: d_step { ARRIVES && IS_NEW -> Admit(arriving); Refuse(T, S) }
  :: d_step {  // ServerCalls::OnRequestWhole.
      ARRIVES && REQUEST.is_whole && SLOT(T, S).number == n && SLOT(T, S).holds == arriving ->
      printf("server: has all of number %d of session %d\n", n, T);
      REACHED(pieces_joined);
      SLOT(T, S).holds = queued
    }
  :: d_step {  // ServerCalls::ResendAnswer, for a duplicate or a probe.
      ARRIVES && SLOT(T, S).number == n && (IS_AWAITED(T, S, n) || !CLIENT_IS_STRICT) &&
      (ANSWER_IN(T, S) & ~SENT_ABOUT(T, S)) ->
      printf("server: repeats its answer to number %d of session %d\n", n, T);
      REACHED(kept_reply_sent_again);
      SENT_ABOUT(T, S) = SENT_ABOUT(T, S) | ANSWER_IN(T, S)
    }
  :: d_step {  // ServerCalls::OnDone.
      ARRIVES && REQUEST.has_done && !IS_STALE(OLDER_DONE_IS_DROPPED) ->
      printf("server: takes the Done for number %d of session %d\n", n, T);
      Vacate(T, S);
      SLOT(T, S).number = (OBEYS(DONE_KEEPS_THE_NUMBER) -> n : 0)
    }
  :: d_step {  // A Settled, in ServerCalls::OnOtherFrames.
      ARRIVES && n < from_client[k].floor &&
      (n + 1 > sessions[T].floor || !OBEYS(FLOOR_ONLY_RISES)) ->
      printf("server: the floor of session %d becomes %d\n", T, n + 1);
      REACHED(settled);
      sessions[T].floor = n + 1;
      DropSlotsBelow(T, n + 1)
    }
  od
}

proctype ServerSlot(byte t, s) {
end:
  do
  :: d_step {  // ServerCalls::Run and Answer.
      SLOT(t, s).holds == queued ->
      RunHandler(SLOT(t, s).call);
      Keep(t, s, reply)
    }
  :: d_step {  // The same, but the reply is lost, so that only the kept one can reach the client.
      SLOT(t, s).holds == queued ->
      RunHandler(SLOT(t, s).call);
      SLOT(t, s).holds = reply;
      SLOT(t, s).call = 0
    }
  :: d_step {  // RefuseIfUseless, an interceptor, or Request::Refuse.
      SLOT(t, s).holds == queued ->
      printf("server: turns away queued call %d\n", SLOT(t, s).call);
      REACHED(queued_call_refused);
      Keep(t, s, refusal)
    }
  :: d_step {  // ServerCalls::GiveUp.
      SLOT(t, s).holds == arriving -> REACHED(stalled_request_given_up); Refuse(t, s)
    }
  :: d_step {  // ServerCalls::EvictReplies.
      SLOT(t, s).holds == reply ->
      printf("server: evicts the reply to number %d of session %d\n", SLOT(t, s).number, t);
      Keep(t, s, evicted);
      if
      :: !OBEYS(EVICTION_KEEPS_THE_NUMBER) -> Forget(t, s)
      :: else
      fi
    }
  od
}

// A worker may start a call at the moment that it is cancelled.
proctype Worker(byte call) {
end:
  do
  :: d_step {
      cancelled_but_queued[call] > 0 ->
      cancelled_but_queued[call]--;
      REACHED(cancelled_call_ran);
      RunHandler(call)
    }
  od
}

proctype SessionEnd(byte t) {
end:
  do
  :: d_step {  // The lease expires, a ClientClose arrives, or the server dies and restarts.
      sessions[t].is_open ->
      printf("server: loses session %d\n", t);
      Close(t)
    }
  :: d_step {  // ServerSession::Close at a shutdown, and CallSlots::LastThatMayHaveRun.
      sessions[t].is_open && from_server[t].farewell == NO_FAREWELL ->
      found = sessions[t].floor - 1;
      for (i : 0 .. SLOTS - 1) {
        if
        :: SLOT(t, i).number > found && SLOT(t, i).holds != verdict &&
           (SLOT(t, i).holds != evicted || OBEYS(FAREWELL_COUNTS_EVICTED_CALLS)) &&
           (SLOT(t, i).holds != queued || OBEYS(FAREWELL_COUNTS_QUEUED_CALLS)) ->
          found = SLOT(t, i).number
        :: else
        fi
      }
      printf("server: ends session %d with a Farewell of %d\n", t, found);
      from_server[t].farewell = found;
      i = 0;
      found = 0;
      if
      :: OBEYS(FAREWELL_ENDS_THE_SESSION) -> Close(t)
      :: else
      fi
    }
  od
}

// Delivers the Hello of connection k: SessionTable::OnHello. Its cookie is taken to be good for
// ever. While the session of a Hello is open, a copy only draws the same Welcome.
proctype Hello(byte k) {
end:
  do
  :: d_step {
      k <= connection && tokens_drawn < SESSIONS && !sessions[session_of_hello[k]].is_open ->
      if
      :: session_of_hello[k] != 0 && !OBEYS(EACH_SESSION_HAS_A_NEW_TOKEN)
      :: else ->
        if
        :: session_of_hello[k] != 0 -> REACHED(late_hello_opened_a_session)
        :: else
        fi;
        tokens_drawn++;
        session_of_hello[k] = tokens_drawn
      fi;
      printf("server: opens session %d for the Hello of connection %d\n", session_of_hello[k], k);
      sessions[session_of_hello[k]].is_open = true;
      sessions[session_of_hello[k]].nonce = k;
      sessions[session_of_hello[k]].floor = 1
    }
  od
}

init {
  byte a, b, c;
  atomic {
    c_code {
      const char* rule = getenv("RULE_LEFT_OUT");
      const char* only = getenv("ONLY_PROMISE");
      now.rule_left_out = rule ? atoi(rule) : 0;
      now.checks_ran_at_most_once = !only || !strcmp(only, "ran_at_most_once");
      now.checks_never_ran = !only || !strcmp(only, "never_ran");
      now.checks_reply_is_its_own = !only || !strcmp(only, "reply_is_its_own");
    };
    for (a : 1 .. CALLS) {
      run ClientCall(a);
      run Worker(a);
      for (b : 0 .. SLOTS - 1) { run Starter(a, b) }
    }
    for (a : 0 .. CONNECTIONS - 1) {
      run Hello(a);
      for (b : 1 .. CALLS) { run ClientPacket(a, b) }
    }
    for (a : 1 .. SESSIONS) {
      run Control(a);
      run SessionEnd(a);
      for (b : 0 .. SLOTS - 1) {
        run ServerSlot(a, b);
        for (c : 1 .. CALLS) { run Answer(a, b, c) }
      }
    }
  }
}
