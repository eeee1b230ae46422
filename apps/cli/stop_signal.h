// Turns SIGINT, SIGTERM and SIGHUP into requests that a program handles in its own time.
#pragma once

#include <functional>

namespace flit::apps {

// From now on SIGINT and SIGTERM ask for a stop, instead of ending the process.
void CatchStopSignals();

// Asks for a stop as those signals do, from any thread. Call it after CatchStopSignals().
void RequestStop();

// Whether a stop has been requested. Thread-safe, and as cheap as reading a variable.
bool StopRequested();

// From now on SIGHUP has WaitForStop() run `action`. Call it after CatchStopSignals().
void OnHangup(std::function<void()> action);

// Sleeps until a stop is requested. Call it after CatchStopSignals(), from one thread.
void WaitForStop();

}  // namespace flit::apps
