// Lays a program's temporaries out in one block.
#include "runtime/arena.hpp"

#include <map>

#include "core/support.hpp"

namespace symx {
namespace {

constexpr std::int64_t kAlignment = 256;

/// First fit, with neighbouring gaps joined.
class Space {
 public:
  std::int64_t size() const { return size_; }

  std::int64_t take(std::int64_t bytes) {
    for (const auto& gap : gaps_) {
      const auto [offset, length] = gap;
      // A gap at the end can grow.
      if (length < bytes && offset + length < size_) continue;
      gaps_.erase(offset);
      if (length > bytes) gaps_[offset + bytes] = length - bytes;
      size_ = std::max(size_, offset + bytes);
      return offset;
    }
    return std::exchange(size_, size_ + bytes);
  }

  void give_back(std::int64_t offset, std::int64_t bytes) {
    if (const auto after = gaps_.extract(offset + bytes)) bytes += after.mapped();
    const auto gap = gaps_.emplace(offset, bytes).first;
    if (gap == gaps_.begin()) return;
    if (auto& [start, length] = *std::prev(gap); start + length == offset) {
      length += bytes;
      gaps_.erase(gap);
    }
  }

 private:
  std::map<std::int64_t, std::int64_t> gaps_;  // length by offset
  std::int64_t size_ = 0;
};

}  // namespace

ArenaLayout lay_out_arena(const Program& program) {
  std::map<BufferId, const Step*> last_use;
  for (const Step& step : program.steps) {
    for (const BufferId id : step.buffers) {
      if (program.buffers[id].role == Buffer::kTemporary) last_use[id] = &step;
    }
  }
  const auto bytes_of = [&](BufferId id) { return round_up(program.buffers[id].size_bytes(), kAlignment); };
  std::vector<std::int64_t> offsets(program.buffers.size(), -1);
  Space space;
  for (const Step& step : program.steps) {
    for (const BufferId id : step.buffers) {
      if (last_use.contains(id) && offsets[id] < 0) offsets[id] = space.take(bytes_of(id));
    }
    for (const BufferId id : step.buffers) {
      const auto found = last_use.find(id);
      if (found == last_use.end() || found->second != &step) continue;
      space.give_back(offsets[id], bytes_of(id));
      last_use.erase(found);
    }
  }
  return {std::move(offsets), space.size()};
}

}  // namespace symx
