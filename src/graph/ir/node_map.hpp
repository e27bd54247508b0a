// A table with an entry for some of a graph's nodes.
#pragma once

#include <cstdint>
#include <deque>
#include <utility>
#include <vector>

#include "graph/ir/node.hpp"

namespace symx {

/// Every pass spends most of its time in one of these, and std::unordered_map would take a cache miss and an
/// allocation for each node. Nodes that were made together lie together here. References stay valid.
template <class T>
class NodeMap {
 public:
  /// Null if there is no entry.
  const T* find(const Node* node) const { return slots_[position_of(node->serial)].value; }
  bool contains(const Node* node) const { return find(node) != nullptr; }
  bool empty() const { return values_.empty(); }

  const T& at(const Node* node) const {
    const T* value = find(node);
    ensure(value != nullptr, "a pass looked for a node that it had not met");
    return *value;
  }
  T& operator[](const Node* node) { return *try_emplace(node).first; }

  /// Returns the entry, and whether it is new.
  template <class... A>
  std::pair<T*, bool> try_emplace(const Node* node, A&&... arguments) {
    if (2 * values_.size() >= slots_.size()) grow();
    Slot& slot = slots_[position_of(node->serial)];
    if (slot.value != nullptr) return {slot.value, false};
    slot = {node->serial, &values_.emplace_back(std::forward<A>(arguments)...)};
    return {slot.value, true};
  }

  NodeMap() = default;
  NodeMap(NodeMap&&) noexcept = default;
  NodeMap& operator=(NodeMap&&) noexcept = default;

 private:
  static constexpr std::size_t kRun = 16;  // of serials that share a stretch of slots

  struct Slot {
    std::size_t serial = 0;
    T* value = nullptr;
  };

  std::size_t position_of(std::size_t serial) const {
    std::size_t position = (serial / kRun * 0x9E3779B97F4A7C15 >> 24) + serial % kRun;
    for (;; position += kRun + 1) {
      position &= slots_.size() - 1;
      if (slots_[position].value == nullptr || slots_[position].serial == serial) return position;
    }
  }

  void grow() {
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(4 * slots_.size()))) {
      if (slot.value != nullptr) slots_[position_of(slot.serial)] = slot;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(kRun);
  std::deque<T> values_;
};

}  // namespace symx
