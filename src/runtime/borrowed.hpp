// One call's updates of shared variables that borrow the user's memory.
#pragma once

#include "runtime/destinations.hpp"

namespace symx {

/// An update goes in place where the plan can do that. Otherwise it is computed elsewhere, and copied in once
/// nothing else can fail. Results are numbered as in the graph.
class BorrowedUpdates {
 public:
  /// Throws if two things that the call writes overlap.
  BorrowedUpdates(const Definition& definition, std::span<const Bound> variables,
                  const Destinations* destinations);

  /// Forbids overwriting what kernels cannot write, or may read under another name.
  void route(Device device, std::span<int> overwrites) const;
  bool needs_staging(Device device) const;
  void prepare(const Settings& settings) const;
  /// Throws if the result is for one of these variables, and does not fit it.
  void check_shape(std::size_t result, const Shape& shape) const;

  // A result that is in place is empty.
  void stage(std::span<Array> results) const;
  void deliver(std::span<const Array> results) const;

 private:
  /// Calls `visit(result, variable, memory)`.
  template <class F>
  void for_each(const F& visit) const;

  const Definition& definition_;
  std::span<const Bound> variables_;
};

}  // namespace symx
