#include "flit/rpc/link/rail.h"

#include <algorithm>

namespace flit::internal {
namespace {

cc::RateParameters RateParametersFor(const EndpointOptions& options,
                                     const TransportProperties& device) {
  const CongestionOptions& given = options.congestion;
  return {.timely = {.gradient_unit = given.gradient_unit,
                     .smoothing = given.gradient_smoothing,
                     .decrease = given.decrease,
                     .high_decrease = given.high_decrease,
                     .hyperactive_after = given.hyperactive_after,
                     .hyperactive_factor = given.hyperactive_factor,
                     .fairness_patch = given.fairness_patch},
          .thresholds = {given.low_rtt + device.timing_noise, given.high_rtt + device.timing_noise},
          .low_per_base_rtt = given.low_per_base_rtt,
          .high_per_base_rtt = given.high_per_base_rtt,
          .step = given.step_bits_per_s / 8,
          .min_rate = given.min_bits_per_s / 8,
          .loss_decrease = given.loss_decrease,
          .bypass = options.shortcuts.timely_bypass,
          .queue_margin = given.low_rtt / 16 + device.timing_noise / 2};
}

cc::CreditBudget CreditBudgetFor(const CongestionOptions& given,
                                 const TransportProperties& device) {
  const uint32_t session = given.session_credit_bytes.value_or(device.session_credit);
  const uint32_t total =
      given.receive_budget_bytes.value_or(std::max(device.receive_budget, session));
  return given.enabled ? cc::CreditBudget(total, session) : cc::CreditBudget(UINT32_MAX, session);
}

}  // namespace

Rail::Rail(uint32_t rail_index, Transport& device, Environment& environment,
           const EndpointOptions& options, EndpointStats& stats)
    : index(rail_index),
      transport(device),
      near(device.near_paths()),
      clock(environment),
      properties(device.properties()),
      shortcuts(options.shortcuts),
      frames_per_packet(shortcuts.packet_sharing ? properties.flush_frames : 1),
      controls_congestion(options.congestion.enabled),
      check_after_idle(options.check_after_idle),
      tag_bytes(options.keys ? wire::kTagBytes : 0),
      rate_parameters(RateParametersFor(options, properties)),
      has_rdma(UsesRdma(options, properties)),
      rdma_chunk(options.rdma.chunk_bytes),
      credits(CreditBudgetFor(options.congestion, properties)),
      writer(device, clock, index, stats, /*seals=*/static_cast<bool>(options.keys)) {}

}  // namespace flit::internal
