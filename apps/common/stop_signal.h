#pragma once

namespace flit::apps {

// From now on SIGINT and SIGTERM ask for a stop, instead of ending the process.
void CatchStopSignals();

// Whether one has arrived. Thread-safe, and as cheap as reading a variable.
bool StopRequested();

// Sleeps until one has arrived. Call it after CatchStopSignals(), from one thread.
void WaitForStop();

}  // namespace flit::apps
