// Implements eRPC's view of a session's congestion control.
#include "erpc/timely.h"

#include <algorithm>
#include <chrono>

#include "flit/rpc/erpc/complaints.h"
#include "flit/rpc/erpc/sessions.h"

namespace erpc {

Timely::Rate::operator double() const {
  return std::min(session_->link->stats().rate_bits_per_s / 8,
                  session_->loop.settings().link_bytes_per_s);
}

Timely::Rate& Timely::Rate::operator=(double bytes_per_s) {
  internal::ThrowIfError(session_->link->SetRateLimit(bytes_per_s * 8), "cannot set Timely::rate_");
  return *this;
}

double Timely::get_rtt_perc(double /*fraction*/) const {
  return std::chrono::duration<double, std::micro>(rate_.session_->link->stats().rtt).count();
}

}  // namespace erpc
