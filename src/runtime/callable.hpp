// What lies behind a Function: one call from its arguments to its results and updates.
#pragma once

#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "core/shared_cell.hpp"
#include "runtime/destinations.hpp"
#include "runtime/planner.hpp"

namespace symx {

class detail::Callable {
 public:
  using Arguments = std::span<const Passed>;

  /// The overrides win over the flags, but are not saved with them.
  Callable(Definition definition, std::string flags, std::string_view overrides = {});

  const Definition& definition() const { return definition_; }
  const std::string& flags() const { return own_flags_; }
  Outputs call(Arguments arguments) const;
  void call_into(std::span<const Destination> destinations, Arguments arguments) const;
  void compile(std::span<const Destination> destinations, Arguments arguments) const;
  std::vector<Shape> output_shapes(Arguments arguments) const;
  std::string explain(Arguments arguments) const;
  std::string source(Arguments arguments) const;
  std::string dot(Arguments arguments) const;

  struct State {
    Array value;
    std::optional<SharedCell::Stream> stream;
  };
  /// Of each variable after the inputs, all at one moment. No later call changes them.
  std::vector<State> snapshot() const;

 private:
  class Call;
  struct Cell {
    SharedCell* cell;
    bool updated;
    bool stays_locked;
  };

  Destinations places_of(std::span<const Destination> destinations, CallMemory& memory) const;
  /// Runs `call`, which is given the agreement with the other ranks, or null.
  template <class F>
  auto with_ranks(const F& call) const;
  /// The function's own flags over those in force.
  std::shared_ptr<const Settings> settings() const;

  Definition definition_;
  std::string own_flags_;
  std::string flags_;
  std::vector<Cell> cells_;  // in the order of locking, which is the same for every function
  bool borrows_ = false;
  mutable Planner planner_;

  mutable std::mutex settings_mutex_;
  mutable std::shared_ptr<const Settings> last_outer_;
  mutable std::shared_ptr<const Settings> last_own_;
};

}  // namespace symx
