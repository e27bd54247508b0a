// Everything about one call that its plan may depend on.
#pragma once

#include <vector>

#include "core/support.hpp"
#include "graph/ir/call_shapes.hpp"

namespace symx {

/// How one variable's value lies in memory.
struct Layout {
  Binding binding;
  Shape strides;
  bool aligned = true;     // its first element, to 16 bytes
  bool by_value = false;   // one element on the host, which travels to a GPU as a kernel argument
  bool can_scale = false;  // a host scalar that is finite and not 0
};

struct Signature {
  static constexpr int kNothing = -1;

  std::vector<Layout> variables;
  /// For each result, the row-major variable whose memory it may take over.
  std::vector<int> overwrites;
  bool has_ranks = false;  // others make the call too

  std::vector<Binding> bindings() const {
    return collect(variables, [](const Layout& layout) { return layout.binding; });
  }
};

}  // namespace symx
