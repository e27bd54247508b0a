// Checks many expressions with one compiled function.
#pragma once

#include <string>
#include <vector>

#include "support/arrays.hpp"

namespace tests {

class Batch {
 public:
  /// An input with dynamic extents, which gets this value at the call.
  Var input(const Array& value);
  /// The same with fixed extents.
  Var fixed_input(const Array& value);

  /// Names the expectations that follow, in their failures.
  void label(std::string text) { label_ = std::move(text); }
  void expect(const Var& result, const Array& wanted, Tolerance tolerance = {},
              sx::detail::Location location = sx::detail::Location::here());
  /// Calls the function, and compares each result's dtype, shape and elements.
  void check(const std::string& flags = {}) const;

 private:
  struct Expectation {
    Array wanted;
    Tolerance tolerance;
    std::string label;
    sx::detail::Location location;
  };

  sx::Vars inputs_;
  std::vector<Array> arguments_;
  sx::Vars results_;
  std::vector<Expectation> expectations_;
  std::string label_;
};

}  // namespace tests
