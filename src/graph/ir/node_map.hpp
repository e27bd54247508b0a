// A table with an entry for some of a graph's nodes.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "graph/ir/node.hpp"

namespace symx {

/// Every pass spends much of its time in one of these, and std::unordered_map would take a cache miss and an
/// allocation for each node. Here nodes that were made together share a page. References stay valid.
template <class T>
class NodeMap {
 public:
  /// Null if there is no entry.
  const T* find(const Node* node) const {
    const Page* page = slots_[position_of(node->serial / kPageSize)].page.get();
    return page != nullptr && (*page)[node->serial % kPageSize] ? &*(*page)[node->serial % kPageSize]
                                                                : nullptr;
  }
  bool contains(const Node* node) const { return find(node) != nullptr; }

  const T& at(const Node* node) const {
    const T* value = find(node);
    ensure(value != nullptr, "a pass looked for a node that it had not met");
    return *value;
  }
  T& at(const Node* node) { return const_cast<T&>(std::as_const(*this).at(node)); }
  T& operator[](const Node* node) { return *try_emplace(node).first; }

  /// Returns the entry, and whether it is new.
  template <class... A>
  std::pair<T*, bool> try_emplace(const Node* node, A&&... arguments) {
    std::optional<T>& entry = page_for(node->serial / kPageSize)[node->serial % kPageSize];
    if (entry) return {&*entry, false};
    return {&entry.emplace(std::forward<A>(arguments)...), true};
  }

 private:
  static constexpr std::size_t kPageSize = 32;
  using Page = std::array<std::optional<T>, kPageSize>;
  struct Slot {
    std::size_t number = 0;
    std::unique_ptr<Page> page;
  };

  std::size_t position_of(std::size_t number) const {
    for (std::size_t position = number * 0x9E3779B97F4A7C15 >> 32;; ++position) {
      position &= slots_.size() - 1;
      if (!slots_[position].page || slots_[position].number == number) return position;
    }
  }

  Page& page_for(std::size_t number) {
    if (const auto& page = slots_[position_of(number)].page) return *page;
    if (2 * ++pages_ > slots_.size()) {
      for (Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
        if (slot.page) slots_[position_of(slot.number)] = std::move(slot);
      }
    }
    return *(slots_[position_of(number)] = {number, std::make_unique<Page>()}).page;
  }

  std::vector<Slot> slots_ = std::vector<Slot>(4);
  std::size_t pages_ = 0;
};

}  // namespace symx
