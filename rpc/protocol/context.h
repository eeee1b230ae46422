#pragma once

#include "flit/cc/credit_budget.h"
#include "flit/cc/rate_control.h"
#include "flit/rpc/options.h"
#include "flit/rpc/protocol/buffer_pool.h"
#include "flit/rpc/protocol/crypto.h"
#include "flit/rpc/protocol/log.h"
#include "flit/rpc/protocol/packet_writer.h"
#include "flit/rpc/protocol/secrets.h"
#include "flit/rpc/protocol/timers.h"
#include "flit/rpc/stats.h"
#include "flit/transport/transport.h"

namespace flit::internal {

// When a burst of packets came.
struct BurstTime {
  Instant now;
  // The burst arrived no earlier than this. Since then, it may have been waiting for this host
  // rather than crossing the network.
  Instant earliest;
};

// What an endpoint's client and server halves share.
struct Context {
  Context(const EndpointOptions& endpoint_options, Transport& device, BufferPool& buffers);

  const EndpointOptions options;
  Transport& transport;
  const TransportProperties properties;
  const uint32_t max_packet;
  const cc::RateParameters rate_parameters;
  const std::unique_ptr<Crypto> crypto;  // Null without keys.
  const uint32_t tag_bytes;
  BufferPool& pool;
  EndpointStats stats;
  Log log;
  Secrets secrets;
  TimerQueue timers;
  cc::CreditBudget credits;  // Shared by requests that come in and by replies that are pulled.
  PacketWriter writer;
};

}  // namespace flit::internal
