// Cuts a program's source into parts, which compile side by side.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "codegen/program.hpp"
#include "core/side_by_side.hpp"

namespace symx {

/// The prelude and some kernels.
struct SourcePart {
  std::string source;
  std::vector<std::string> names;
};

/// In the kernels' order. The cuts follow from the text alone, so that machines can share a cache.
std::vector<SourcePart> split_source(const Program& program);

/// Like `collect`, but side by side.
template <class F>
auto compile_each(const std::vector<SourcePart>& parts, const F& compile) {
  using Result = decltype(compile(parts[0]));
  std::vector<std::optional<Result>> slots(parts.size());
  Jobs jobs;
  for (std::size_t i = 0; i < parts.size(); ++i) jobs.emplace_back([&, i] { slots[i] = compile(parts[i]); });
  run_side_by_side(jobs);
  std::vector<Result> results;
  results.reserve(slots.size());
  for (std::optional<Result>& slot : slots) results.push_back(std::move(*slot));
  return results;
}

}  // namespace symx
