// A plan's dealings with the other ranks.
#include "runtime/voyage.hpp"

#include "core/support.hpp"
#include "graph/ranks/collective.hpp"
#include "graph/ranks/messages.hpp"
#include "runtime/cuda/collectives.hpp"

namespace symx {

Itinerary::Itinerary(const Program& program, const Ranks& ranks, Device device, Mode mode, const Graph& graph,
                     const Taping& taping)
    : can_fail(!program.checks.empty()), may_spin(may_spin_alone(graph)), taped_states(taping.states) {
  const std::string code = mode == Mode::debug ? "compiled code in mode=debug" : "compiled code";
  claims.push_back(
      {{}, code + (taping.shifts.empty() ? "" : " with checkpoints at " + to_string(taping.shifts))});
  add(program.steps, device);
  checksum = checksum_of(claims, ranks);
}

void Itinerary::add(const std::vector<Instruction>& list, Device device) {
  for (const Instruction& instruction : list) {
    if (!instruction.communicates()) {
      can_fail |= instruction.calls_library();  // one may run out of memory, or be the user's own
      continue;
    }
    if (const auto* call = std::get_if<LibraryCall>(&instruction.action)) {
      const RoutineCall& routine = *call->routine;
      claims = concatenated(std::move(claims), claims_of(routine));
      staging_bytes =
          std::max(staging_bytes, device.is_gpu() ? cuda::staging_bytes(routine) : packing_bytes(routine));
    }
    if (const auto* repeat = std::get_if<Repeat>(&instruction.action)) {
      claims.push_back({*repeat->with_ranks, "a loop's test"});
      add(repeat->test, device);
      claims.push_back({*repeat->with_ranks, "a loop's body"});
      add(repeat->body, device);
      claims.push_back({*repeat->with_ranks, "a loop's end"});
    }
  }
}

Voyage::Voyage(const Itinerary& itinerary, Agreement& agreement, Backend& backend, bool ends_call)
    : agreement_(agreement), backend_(backend), ends_call_(ends_call) {
  Ranks& ranks = agreement.ranks();
  const Device device = backend.memory().device();
  const bool seeks_route = device.is_gpu() && ranks.connected_gpu != device.ordinal();
  if (!seeks_route && !(device.is_gpu() && ranks.direct)) lease_staging(itinerary.staging_bytes);

  const auto [on_gpus, seeking, fallible, spinning] =
      agreement.open(itinerary.claims, itinerary.checksum,
                     {device.is_gpu() ? 1U : 0U, seeks_route ? 1U : 0U, itinerary.can_fail ? 1U : 0U,
                      itinerary.may_spin ? 1U : 0U},
                     itinerary.taped_states);
  agreement.set_can_tell(false);
  can_fail_ = fallible > 0;
  is_wary_ = can_fail_ && spinning > 0;
  const bool all_on_gpus = std::cmp_equal(on_gpus, ranks.size);
  if (all_on_gpus && seeking > 0) cuda::choose_route(agreement, device.ordinal());
  is_direct_ = all_on_gpus && ranks.direct;
  if (on_gpus == 0 || is_direct_ || (all_on_gpus && seeking == 0)) return;
  agreement.attempt_locally([&] { lease_staging(itinerary.staging_bytes); });
  agreement.require({});
}

void Voyage::lease_staging(std::int64_t bytes) {
  if (!staging_) staging_.emplace(backend_.pinned_memory(), bytes);
}

void Voyage::communicate(const RoutineCall& call, Addresses addresses) {
  if (is_wary_) agreement_.require({});
  agreement_.count_collective();
  const Device device = backend_.memory().device();
  if (!device.is_gpu()) return send_from_host(call, addresses, staging_->data());
  is_direct_ ? cuda::send_by_nccl(call, addresses, device.ordinal())
             : cuda::send_by_host(call, addresses, device.ordinal(), staging_->data());
}

void Voyage::agree_on_count(const Origin& loop, std::int64_t steps) {
  agreement_.require(std::array{Claim{loop, fmt::format("{} steps", steps)}});
}

void Voyage::agree_on_test(const Origin& loop, bool goes_on) {
  agreement_.require(std::array{Claim{loop, goes_on ? "another step" : "no more steps"}});
}

void Voyage::end() {
  if (can_fail_) agreement_.close();
  agreement_.set_can_tell(!ends_call_);
}

}  // namespace symx
