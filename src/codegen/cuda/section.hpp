// The code of one kernel IR on a GPU. Several sections may share a launch.
#pragma once

#include "codegen/kernel/printer.hpp"

namespace symx::cuda {

inline constexpr int kWarp = 32;
inline constexpr int kBlock = 256;

/// Its body reads `block`, which counts its own blocks from 0.
struct Section {
  std::vector<Printer::Parameter> parameters;
  std::string index_type;
  std::string body;
  std::string schedule;  // in words
  Launch launch;
  int declared_bytes = 0;    // of shared memory
  int resident_blocks = 0;   // that a multiprocessor should have registers for, if it matters
  bool can_share = false;    // it takes blocks of kBlock threads or of one, and never looks at the grid
  bool needs_tiles = false;  // the helpers of tiles.cuh
  std::string listing{};     // of its kernel, if that is to be explained
  Account account{};
};

/// Sections that do not depend on each other, after one that every block runs first.
struct Bundle {
  std::vector<Section> sections;
  std::optional<Section> prologue{};
};

/// The same work in fewer launches. Small bundles join the earliest one that they do not depend on, and a
/// reduction's last stage is left to the kernel that uses it.
std::vector<Bundle> merge_launches(std::vector<Bundle> bundles, std::span<const Buffer> buffers,
                                   const Target& target);

struct Linkage {
  bool overlaps;    // the kernel lets the next one start, and waits for the one before it
  bool alternates;  // an argument may reverse the order of its blocks
};
EmittedKernel link(const Bundle& bundle, Linkage linkage);

}  // namespace symx::cuda
