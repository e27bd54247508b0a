// Lays a program's temporaries out in one block.
#include "runtime/arena.hpp"

#include <map>

#include "core/error.hpp"
#include "core/support.hpp"

namespace symx {
namespace {

constexpr std::int64_t kAlignment = 256;
constexpr std::int64_t kPageBytes = 4096;
constexpr std::int64_t kLongMessageBytes = 16 * kPageBytes;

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

class Placer {
 public:
  explicit Placer(const Program& program)
      : program_(program),
        offsets_(program.buffers.size(), -1),
        margins_(program.buffers.size()),
        is_freed_(program.buffers.size()) {}

  /// A loop's body finds the buffers that outlive a step placed already.
  void place(const std::vector<Instruction>& list) {
    std::map<BufferId, const Instruction*> last_use;
    for (const Instruction& instruction : list) {
      for (const BufferId id : instruction.buffers) {
        if (program_.buffers[id].role == Buffer::kTemporary && offsets_[id] < 0) last_use[id] = &instruction;
      }
    }
    for (const Instruction& instruction : list) {
      for (const BufferId id : instruction.buffers) {
        ensure(!is_freed_[id], "a loop uses a buffer that it does not list");
        if (!last_use.contains(id) || offsets_[id] >= 0) continue;
        margins_[id] = is_long_message(id, instruction) ? kPageBytes / 2 : 0;
        offsets_[id] = space_.take(room_of(id)) + margins_[id];
      }
      if (const auto* repeat = std::get_if<Repeat>(&instruction.action)) {
        place(repeat->test);
        place(repeat->body);
      }
      for (const BufferId id : instruction.buffers) {
        const auto found = last_use.find(id);
        if (found == last_use.end() || found->second != &instruction) continue;
        space_.give_back(offsets_[id] - margins_[id], room_of(id));
        is_freed_[id] = true;
        last_use.erase(found);
      }
    }
  }

  ArenaLayout take() { return {std::move(offsets_), space_.size()}; }

 private:
  /// Large arrays tend to start at one place in their pages, and a processor stalls on a load that looks
  /// like a recent store by those bits alone. Half a page away, a halo arrives a tenth sooner on Zen 3.
  bool is_long_message(BufferId id, const Instruction& writer) const {
    return std::holds_alternative<LibraryCall>(writer.action) && writer.communicates() &&
           program_.buffers[id].size_bytes() >= kLongMessageBytes;
  }

  std::int64_t room_of(BufferId id) const {
    return round_up(program_.buffers[id].size_bytes(), kAlignment) + 2 * margins_[id];
  }

  const Program& program_;
  std::vector<std::int64_t> offsets_;
  std::vector<std::int64_t> margins_;  // in bytes, on either side
  std::vector<bool> is_freed_;
  Space space_;
};

}  // namespace

ArenaLayout lay_out_arena(const Program& program) {
  Placer placer(program);
  placer.place(program.steps);
  return placer.take();
}

}  // namespace symx
