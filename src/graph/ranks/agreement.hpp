// How the ranks keep in step during one call.
//
// At an *agreement* each rank adds a few words to one all-reduce: whether it has failed, and a checksum of
// its claims about what comes next. Every agreement is the same message, so a rank that fails, wherever it
// is, need only join the others' next one. The checksums cancel if the claims fit together. Only if they do
// not is any text sent.
#pragma once

#include <exception>
#include <optional>
#include <string>

#include "core/ranks.hpp"
#include "graph/routines/call.hpp"

namespace symx {

struct Claim {
  Origin origin;
  std::string action;  // the same on every rank, as is the dtype
  std::string dtype{};
  std::string shape{};
  /// It sends that shape to one rank and expects it from another. Without them, all have the same.
  std::optional<std::pair<int, int>> to_and_from{};
};
using Claims = std::span<const Claim>;

/// For an ordered collective.
std::vector<Claim> claims_of(const RoutineCall& call);
std::uint64_t checksum_of(Claims claims, const Ranks& ranks);

/// Thrown on every rank if they would cut a loop's history at different steps. The call then starts again.
struct TapesDiffer {};

class Agreement {
 public:
  /// Numbers that are added up over the ranks on the way.
  using Tally = std::array<std::uint64_t, 4>;

  Agreement(Ranks& ranks, const Origin& origin);
  Agreement(const Agreement&) = delete;
  Agreement& operator=(const Agreement&) = delete;
  ~Agreement() { ranks_.caller = std::thread::id(); }

  Ranks& ranks() const { return ranks_; }

  /// Keeps the exception that is being handled, unless there has been one, until the next agreement.
  void note_failure();
  /// Of several failures, the one after the fewest collectives is reported: it may have caused the others.
  void count_collective() { collectives_ += failure_ ? 0 : 1; }
  /// Does work that is this rank's own, unless it has failed, and notes what that throws.
  template <class F>
  void attempt_locally(const F& work) {
    try {
      if (!failure_) work();
    } catch (...) {
      note_failure();
    }
  }

  // These throw the same error on every rank if any has failed, or if the claims do not fit.
  /// The first of a plan. `taped_states` is as in Taping.
  Tally open(Claims claims, std::uint64_t checksum, Tally own, std::int64_t taped_states);
  void require(Claims claims);
  /// The last of the call.
  void close();

  /// Whether the others will come to an agreement before any collective, and so can be told of a failure.
  void set_can_tell(bool can_tell) { can_tell_ = can_tell; }
  /// In a handler, for what has ended the call on this rank.
  [[noreturn]] void abandon();

  /// As in Settings, once the ranks have found that they need one number.
  std::optional<std::int64_t> most_taped_states() const { return most_taped_states_; }

 private:
  [[noreturn]] void explain(Claims claims);
  std::vector<std::string> gather(const std::string& own);
  [[noreturn]] void raise_first_failure();

  Ranks& ranks_;
  Origin origin_;
  std::unique_lock<std::mutex> lock_;
  std::exception_ptr failure_;
  std::int64_t collectives_ = 0;  // before that
  bool can_tell_ = true;
  std::optional<std::int64_t> most_taped_states_;
};

}  // namespace symx
