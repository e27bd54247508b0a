// What mode=debug adds to a call.
#pragma once

#include "graph/interpreter.hpp"
#include "runtime/definition.hpp"

namespace symx {

struct CheckedCall {
  const Definition& definition;
  const std::string& flags;  // the function's own
  const Settings& settings;
  Values variables;  // on the host
  Agreement* agreement;
};

/// Interprets the stabilised graph. If a result differs, throws a NumericError that names the first node that
/// does.
void check_results(const CheckedCall& call, Values compiled);

}  // namespace symx
