// Random programs of nested loops, branches and batches, each built as written and unrolled.
#pragma once

#include <string>

#include "support/control_form.hpp"
#include "support/finite_differences.hpp"

namespace tests {

struct ControlProgram {
  Bindings bindings;
  DType dtype = DType::float64;

  ControlForm form{false};
  sx::Vars outputs;
  /// The same values, for the interpreter.
  sx::Vars oracle;
  std::vector<Shape> shapes;
  std::string recipe;
};

/// The oracle has no control flow and no draws. The recipe is set even if symx's own form throws.
void build_control_program(std::uint64_t seed, ControlProgram& program);
/// One vmap over more rows than could be unrolled, so that it is its own oracle.
void build_ensemble(std::uint64_t seed, ControlProgram& program);

}  // namespace tests
