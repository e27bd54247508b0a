// A plan's dealings with the other ranks.
#pragma once

#include "graph/control/passes.hpp"
#include "graph/ranks/agreement.hpp"
#include "runtime/backend.hpp"

namespace symx {

/// All the collectives of a program.
struct Itinerary {
  Itinerary(const Program& program, const Ranks& ranks, Device device, Mode mode, const Graph& graph,
            const Taping& taping);

  std::vector<Claim> claims;
  std::uint64_t checksum;
  bool can_fail;                   // other than by a fault of the device or of MPI
  bool may_spin;                   // on what a rank that has failed sends it
  std::int64_t staging_bytes = 0;  // on the host
  std::int64_t taped_states;       // as in Taping

 private:
  void add(const std::vector<Instruction>& list, Device device);
};

/// One call's way along an itinerary.
///
/// Between two agreements a rank that has failed cannot tell the others. So it goes on with its collectives,
/// whatever is in their buffers, and skips all else. No variable changes until the ranks have agreed once
/// more.
class Voyage {
 public:
  /// Agrees on the itinerary, and finds a route for it. In mode=debug the call goes on after the plan.
  Voyage(const Itinerary& itinerary, Agreement& agreement, Backend& backend, bool ends_call);

  /// For work that is this rank's own.
  template <class F>
  void attempt(const F& work) {
    can_fail_ ? agreement_.attempt_locally(work) : work();
  }

  /// Whether the ranks agree before each collective, so that none sends what it has failed to compute.
  bool is_wary() const { return is_wary_; }
  void communicate(const RoutineCall& call, Addresses addresses);
  void agree_on_count(const Origin& loop, std::int64_t steps);
  void agree_on_test(const Origin& loop, bool goes_on);
  void end();

 private:
  void lease_staging(std::int64_t bytes);

  Agreement& agreement_;
  Backend& backend_;
  bool ends_call_;
  bool can_fail_ = true;  // on any rank
  bool is_wary_ = false;
  bool is_direct_ = false;
  std::optional<Storage> staging_;
};

}  // namespace symx
