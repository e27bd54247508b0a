// What a graph keeps of the user's own operations.
#pragma once

#include "graph/ir/primitives.hpp"
#include "symx/custom.hpp"

namespace symx {

/// A CustomOp without its Vars, which are the node's operands.
struct UserOp {
  std::string name;
  decltype(CustomOp::host) host;
  std::string source;
  std::string kernel;
  CustomOp::Rule jvp;
  CustomOp::Rule vjp;
  std::optional<std::string> label{};  // of a debug_print, which graph/ops/print.hpp lays out
};

struct detail::ScalarCode : CustomScalar::Definition {
  /// For the interpreter. It takes a compiler, which the graph knows nothing of.
  Array (*evaluate)(const std::shared_ptr<const ScalarCode>& self, Values operands);
};

}  // namespace symx
