// What `function` was given, checked and put together as one graph.
#pragma once

#include <cstddef>
#include <vector>

#include "core/ranks.hpp"
#include "core/settings.hpp"
#include "graph/ir/graph.hpp"
#include "symx/function.hpp"

namespace symx {

struct Definition {
  /// The variables are the inputs, then the shared ones. The results are the outputs, then the updates.
  Graph graph;
  std::size_t input_count = 0;
  std::size_t output_count = 0;
  std::vector<int> updated;  // for each update, its variable
  Origin origin;
  std::shared_ptr<Ranks> ranks;  // of its collectives, if it has any
  bool is_loaded = false;        // from a file, so graph/untrusted/ must vouch for each plan
};

/// Takes its origin from the OriginScope.
Definition define(const Vars& inputs, const Vars& outputs, const Options& options, const Settings& settings);

/// A ValueError unless the Var is a shared variable.
SharedCell& cell_of(const Var& var);
/// A ValueError unless a variable that borrows this memory can change.
void check_writable(const Var& variable, const Array& memory);

}  // namespace symx
