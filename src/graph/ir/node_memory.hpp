// Memory for nodes and their operands, in which those that are made together lie together.
#pragma once

#include <cstddef>

namespace symx {

/// Passes visit nodes in about the order of their making, so this lets the processor fetch ahead. The general
/// heap, once a large graph has been freed into it, would scatter them. A block is freed with the last node
/// in it.
void* allocate_node(std::size_t bytes);
void free_node(void* memory) noexcept;

template <class T>
struct NodeAllocator {
  using value_type = T;

  NodeAllocator() = default;
  template <class U>
  NodeAllocator(const NodeAllocator<U>& /*other*/) {}

  T* allocate(std::size_t count) { return static_cast<T*>(allocate_node(count * sizeof(T))); }
  void deallocate(T* memory, std::size_t /*count*/) noexcept { free_node(memory); }
  bool operator==(const NodeAllocator&) const = default;
};

}  // namespace symx
