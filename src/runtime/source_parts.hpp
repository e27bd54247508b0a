// Cuts a program's source into parts, which compile side by side.
#pragma once

#include <future>
#include <string>
#include <vector>

#include "codegen/program.hpp"
#include "core/support.hpp"

namespace symx {

/// The prelude and some kernels.
struct SourcePart {
  std::string source;
  std::vector<std::string> names;
};

/// In the kernels' order. The cuts follow from the text alone, so that machines can share a cache.
std::vector<SourcePart> split_source(const Program& program);

/// Like `collect`, with a thread for each part.
template <class Part, class F>
auto compile_each(const std::vector<Part>& parts, const F& compile) {
  using Result = decltype(compile(parts[0]));
  std::vector<std::future<Result>> others;
  for (std::size_t i = 1; i < parts.size(); ++i) others.push_back(std::async(compile, std::cref(parts[i])));
  std::vector<Result> results;
  results.push_back(compile(parts[0]));
  for (std::future<Result>& other : others) results.push_back(other.get());
  return results;
}

}  // namespace symx
