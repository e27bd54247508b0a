// For each rewrite, a formula on which it fires.
#pragma once

#include <string>
#include <vector>

#include "support/arrays.hpp"

namespace tests {

struct RewriteExamples {
  struct Example {
    std::string rule;
    Var formula;
  };

  explicit RewriteExamples(DType dtype);

  /// The arguments for these values: a column, a vector, and the vector in int32.
  std::vector<Array> arguments_for(const Doubles& values) const;
  sx::Function compile(const std::vector<Example>& examples, const std::string& flags) const;

  Var x;
  Var y;
  Var i = sx::vector<int>("i");
  // By the level of `math` that first allows them.
  std::vector<Example> strict;
  std::vector<Example> stable;
  std::vector<Example> fast;
};

}  // namespace tests
