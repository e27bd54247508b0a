// Sorting on a GPU. CUB's would need its headers at run time, or nvcc to build symx.
#include <bit>

#include "core/support.hpp"
#include "runtime/cuda/procedure.hpp"

namespace symx::cuda {
namespace {

constexpr std::string_view kSortKernels =
#include "embedded/sort_kernels.inc"
    ;
enum SortKernel : std::uint8_t { kSortRuns, kMergeRuns };
constexpr std::int64_t kTile = 2048;
constexpr int kThreads = 512;

class Sort final : public GpuProcedure {
 public:
  Sort(Gpu& gpu, const RoutineCall& call, const Settings& settings)
      : GpuProcedure(gpu, call),
        kernels_(gpu.load(sort_source(call.cores[0].dtype), {"sort_runs", "merge_runs"}, settings)),
        length_(call.cores[0].size()),
        merges_(static_cast<int>(std::bit_width(static_cast<std::uint64_t>((length_ - 1) / kTile)))),
        key_bytes_(merges_ == 0 ? 0 : round_up(call.count * call.cores[0].bytes(), 256)) {}

  std::int64_t scratch_bytes() const override {
    return merges_ == 0 ? 0 : 2 * key_bytes_ + call_.count * call_.result(0).bytes();
  }
  bool can_be_replayed() const override { return true; }

  void submit(Stream stream, Addresses addresses, std::byte* scratch) const override {
    // By the number of merges still to come.
    const auto keys = [&](int left) { return left == 0 ? nullptr : scratch + left % 2 * key_bytes_; };
    const auto positions = [&](int left) { return left % 2 == 0 ? addresses[1] : scratch + 2 * key_bytes_; };
    const auto run = static_cast<int>(std::bit_ceil(static_cast<std::uint64_t>(std::min(length_, kTile))));
    const std::int64_t tiles = ceil_div(call_.count * round_up(length_, run), kTile);
    kernels_->launch_on(stream, kSortRuns, tiles, kThreads, addresses[0], keys(merges_), positions(merges_),
                        call_.count, length_, run);
    for (int left = merges_; left > 0; --left) {
      kernels_->launch_on(stream, kMergeRuns, tiles, kThreads, keys(left), positions(left), keys(left - 1),
                          positions(left - 1), length_, kTile << (merges_ - left));
    }
  }

 private:
  std::shared_ptr<const GpuModule> kernels_;
  std::int64_t length_;
  int merges_;
  std::int64_t key_bytes_;
};

}  // namespace

std::string sort_source(DType dtype) {
  const bool is_wide = size_bytes(dtype) == 8;
  const std::string integer = is_wide ? "long long" : "int";
  const std::string value =
      is_floating(dtype) ? (is_wide ? "double" : "float") : (is_signed(dtype) ? "" : "unsigned ") + integer;
  return fmt::format(
      "using Value = {};\nusing Key = unsigned {};\nconstexpr int kTile = {}, kThreads = {};\n\n{}", value,
      integer, kTile, kThreads, kSortKernels);
}

std::unique_ptr<Procedure> prepare_sort(Gpu& gpu, const RoutineCall& call, const Settings& settings) {
  return std::make_unique<Sort>(gpu, call, settings);
}

}  // namespace symx::cuda
