// The GPU's schedule for a batch of tiny matrices. A thread has one entry of the batch, and the block moves
// the entries between memory and shared memory in one run.
#include <algorithm>
#include <set>

#include "codegen/cuda/emit.hpp"
#include "codegen/cuda/printer.hpp"
#include "core/support.hpp"

namespace symx::cuda {
namespace {

constexpr int kThreads = 128;
constexpr int kMostBytes = 48 << 10;
constexpr int kLongestDirect = 32;  // in bytes: a thread's own accesses then fill their sectors soon enough

/// The accesses to one buffer, each at a fixed place in its thread's record.
struct Records {
  std::int64_t length = 0;
  std::map<std::int64_t, Access> places{};
  bool is_regular = true;

  const Access& first() const { return places.begin()->second; }
  /// An odd pitch spreads the threads over the banks.
  int bytes() const { return static_cast<int>(kThreads * (length | 1) * size_bytes(first().dtype)); }
};

std::vector<Records> find_records(const Kernel& kernel, bool stored) {
  std::map<BufferId, Records> by_buffer;
  for (const Access& access : accesses_of(kernel)) {
    if (access.is_store != stored) continue;
    Records& own = by_buffer[access.buffer];
    const Size stride = access.address.stride(0).value_or(0);
    const Size& place = access.address.offset();
    if (own.places.empty()) own.length = stride.value();
    own.is_regular = own.is_regular && access.address.terms().size() == 1 && stride == own.length &&
                     place.is_constant() && place.value() >= 0 && place.value() < own.length;
    own.places.try_emplace(place.value(), access);
  }
  std::vector<Records> found;
  int bytes = 0;
  for (const auto& [buffer, own] : by_buffer) {
    const bool is_dense = std::ssize(own.places) * (stored ? 1 : 2) >= own.length;
    if (!own.is_regular || !is_dense || own.length <= 1) continue;
    bytes += own.bytes();
    if (bytes <= kMostBytes) found.push_back(own);
  }
  return found;
}

class RecordEmitter final : public ThreadPrinter {
 public:
  RecordEmitter(const Kernel& kernel, Buffers buffers) : ThreadPrinter(kernel, buffers) {}

  Section emit() {
    out_.line("const idx first = block * {};", kThreads);
    out_.line("const int count = least<idx>({} - first, {}), own = least<int>(threadIdx.x, count - 1);",
              size(domain_.extents[0]), kThreads);
    out_.line("const idx j0 = first + own;");
    const std::vector<Records> loaded = find_records(kernel_, false);
    const std::vector<Records> stored = find_records(kernel_, true);
    const int bytes = std::max(declare("in", loaded), declare("out", stored));
    for (std::size_t i = 0; i < loaded.size(); ++i) {
      // The array may end with the last element that is read.
      const Records& own = loaded[i];
      out_.line("in{}.fetch({}, count * {} - {});", i, start_of(own), own.length,
                own.length - 1 - own.places.rbegin()->first);
      for (const auto& [place, access] : own.places)
        bind(access.value, fmt::format("in{}.at(own, {})", i, place));
    }
    for (std::size_t i = 0; i < loaded.size(); ++i) out_.line("in{}.put();", i);
    out_.line("__syncthreads();");
    store(stored);
    Section section = finish("map over records", ceil_div(domain_.count(domain_.all()), kThreads), kThreads);
    section.launch.shared_bytes = bytes;
    section.needs_tiles = true;
    return section;
  }

 private:
  int declare(const char* name, const std::vector<Records>& all) {
    int bytes = 0;
    for (std::size_t i = 0; i < all.size(); ++i) {
      const std::string type = value_type(all[i].first().dtype);
      out_.line("Records<{0}, {1}, {2}> {3}{4}{{shared_memory<{0}>({5})}};", type, all[i].length, kThreads,
                name, i, bytes);
      bytes += all[i].bytes();
    }
    return bytes;
  }

  std::string start_of(const Records& records) {
    return fmt::format("{} + first * {}", buffer(records.first().buffer), records.length);
  }

  /// The results take the place of the operands.
  void store(const std::vector<Records>& stored) {
    for (const ExprId id : values_of(kernel_.stores)) {
      const std::string name = fmt::format("result{}", results_++);
      define(name, kernel_[id].dtype, values({id})[0]);
      bind(id, name);
    }
    out_.line("__syncthreads();");
    std::vector<Store> direct = kernel_.stores;
    for (std::size_t i = 0; i < stored.size(); ++i) {
      std::erase_if(direct, [&](const Store& each) { return each.buffer == stored[i].first().buffer; });
      for (const auto& [place, access] : stored[i].places)
        out_.line("out{}.at(threadIdx.x, {}) = {};", i, place, values({access.value})[0]);
    }
    block("if (own == threadIdx.x)", [&] { store_together(direct); });
    out_.line("__syncthreads();");
    for (std::size_t i = 0; i < stored.size(); ++i)
      out_.line("out{}.store({}, count * {});", i, start_of(stored[i]), stored[i].length);
  }

  int results_ = 0;
};

}  // namespace

bool suits_records(const Kernel& kernel, const Target& target) {
  const Domain& domain = kernel.domain;
  if (domain.extents.size() != 1 || domain.inner != 0 || kernel.scatter || kernel.is_tiled ||
      domain.count(domain.all()) < std::int64_t{target.multiprocessors} * kThreads)
    return false;
  const std::vector<Records> all = concatenated(find_records(kernel, false), find_records(kernel, true));
  return std::any_of(all.begin(), all.end(), [](const Records& own) {
    return own.length * size_bytes(own.first().dtype) > kLongestDirect;
  });
}

Section emit_records(const Kernel& kernel, Buffers buffers) { return RecordEmitter(kernel, buffers).emit(); }

}  // namespace symx::cuda
