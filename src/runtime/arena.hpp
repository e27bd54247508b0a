// Lays a program's temporaries out in one block, reusing the space of those that are dead.
#pragma once

#include <cstdint>
#include <vector>

#include "codegen/program.hpp"

namespace symx {

struct ArenaLayout {
  std::vector<std::int64_t> offsets;  // for each buffer; only a temporary's means anything
  std::int64_t size_bytes = 0;
};

ArenaLayout lay_out_arena(const Program& program);

}  // namespace symx
