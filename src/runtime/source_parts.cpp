// Cuts a program's source into parts.
#include "runtime/source_parts.hpp"

#include <fmt/core.h>

namespace symx {
namespace {

// Each part costs some 40 ms to start a compiler and read the prelude, as do kernels of 1 KB or so.
constexpr std::size_t kLeastSplitBytes = 6000;
constexpr std::size_t kLeastPartBytes = 1024;
constexpr std::size_t kMostParts = 8;

}  // namespace

std::vector<SourcePart> split_source(const Program& program) {
  const std::string& source = program.source;
  const std::vector<std::size_t>& starts = program.kernel_starts;
  const std::size_t bytes = source.size() - starts[0];
  // Text is a poor guide to time, so it is shared out only among many kernels.
  const std::size_t fair = starts.size() > kMostParts ? bytes / kMostParts + 1 : 0;
  const std::size_t share = bytes < kLeastSplitBytes ? bytes : std::max(kLeastPartBytes, fair);
  std::vector<SourcePart> parts;
  for (std::size_t number = 0, part_start = 0; number < starts.size(); ++number) {
    const std::size_t start = starts[number];
    if (parts.empty() || (start - part_start >= share && source.size() - start >= kLeastPartBytes)) {
      parts.push_back({source.substr(0, starts[0]), {}});
      part_start = start;
    }
    const std::size_t end = number + 1 < starts.size() ? starts[number + 1] : source.size();
    parts.back().source.append(source, start, end - start);
    parts.back().names.push_back(fmt::format("k{}", number));
  }
  return parts;
}

}  // namespace symx
