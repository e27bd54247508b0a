// What lies behind a Function: one call from its arguments to its results and updates.
#pragma once

#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "runtime/destinations.hpp"
#include "runtime/planner.hpp"

namespace symx {

class detail::Callable {
 public:
  using Arguments = std::span<const Passed>;

  Callable(Definition definition, std::string flags);

  const Definition& definition() const { return definition_; }
  Outputs call(Arguments arguments) const;
  void call_into(std::span<const Destination> destinations, Arguments arguments) const;
  std::string explain(Arguments arguments) const;
  std::string source(Arguments arguments) const;
  std::string dot(Arguments arguments) const;

 private:
  class Call;
  struct Cell {
    SharedCell* cell;
    bool updated;
  };

  /// The function's own flags over those in force.
  std::shared_ptr<const Settings> settings() const;

  Definition definition_;
  std::string flags_;
  std::vector<Cell> cells_;  // in the order of locking, which is the same for every function
  mutable Planner planner_;

  mutable std::mutex settings_mutex_;
  mutable std::shared_ptr<const Settings> last_outer_;
  mutable std::shared_ptr<const Settings> last_own_;
};

}  // namespace symx
