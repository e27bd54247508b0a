// Memory for nodes.
#include "graph/ir/node_memory.hpp"

#include <array>
#include <atomic>
#include <cstring>
#include <utility>

#include "core/support.hpp"

namespace symx {
namespace {

/// Small, since one surviving node keeps it all. Each allocation follows a pointer to its block, which is
/// null for one that is too large to share any.
struct Block {
  std::atomic<int> holders = 1;  // its nodes, and the thread that is filling it
  std::size_t used_bytes = 0;
  std::array<std::byte, 16 << 10> bytes;
};

void release(Block* block) noexcept {
  if (block != nullptr && block->holders.fetch_sub(1, std::memory_order_acq_rel) == 1) delete block;
}

void* with_header(std::byte* start, Block* block) {
  std::memcpy(start, static_cast<const void*>(&block), sizeof(void*));
  return start + sizeof(void*);
}

// The pointer outlives its owner, so that static objects can still make nodes while they are destroyed.
thread_local Block* filling = nullptr;
struct Owner {
  ~Owner() { release(std::exchange(filling, nullptr)); }
};

}  // namespace

void* allocate_node(std::size_t bytes) {
  const std::size_t needed = sizeof(void*) + round_up(static_cast<std::int64_t>(bytes), sizeof(void*));
  if (needed > sizeof(Block::bytes))
    return with_header(static_cast<std::byte*>(operator new(needed)), nullptr);
  if (filling == nullptr || filling->used_bytes + needed > filling->bytes.size()) {
    thread_local const Owner owner;
    release(std::exchange(filling, new Block));
  }
  std::byte* start = &filling->bytes[std::exchange(filling->used_bytes, filling->used_bytes + needed)];
  filling->holders.fetch_add(1, std::memory_order_relaxed);
  return with_header(start, filling);
}

void free_node(void* memory) noexcept {
  Block* block = nullptr;
  std::byte* start = static_cast<std::byte*>(memory) - sizeof(void*);
  std::memcpy(static_cast<void*>(&block), start, sizeof(void*));
  block != nullptr ? release(block) : operator delete(start);
}

}  // namespace symx
