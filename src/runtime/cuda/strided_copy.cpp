// Copies between layouts within one GPU.
#include "core/support.hpp"
#include "runtime/cuda/procedure.hpp"

namespace symx::cuda {
namespace {

constexpr std::string_view kKernel =
#include "embedded/strided_kernel.inc"
    ;
constexpr int kBlock = 256;
constexpr std::int64_t kMostBlocks = 1 << 16;

/// As the kernel declares it.
struct Layouts {
  struct Axis {
    std::int64_t extent;
    std::int64_t to;
    std::int64_t from;
  };
  std::int64_t rank = 0;
  std::array<Axis, kMaxRank + 1> axes{};
};

}  // namespace

std::string strided_copy_source() { return std::string(kKernel); }

const GpuModule& Gpu::strided_copier(const Settings& settings) {
  const std::lock_guard lock(copier_mutex);
  if (!copier) copier = load(strided_copy_source(), {"copy_strided"}, settings);
  return *copier;
}

void copy_strided(Gpu& gpu, const View& from, const View& to) {
  const GpuModule& module = gpu.strided_copier(*current_settings());
  const int words = is_complex(to.dtype) ? 2 : 1;
  Layouts layouts;
  if (words > 1) layouts.axes[layouts.rank++] = {words, 1, 1};
  const Shape order = memory_order(to.shape, to.strides);
  for (std::size_t k = order.size(); k-- > 0;) {
    const std::int64_t axis = order[k];
    layouts.axes[layouts.rank++] = {to.shape[axis], words * to.strides[axis], words * from.strides[axis]};
  }
  const std::int64_t count = words * to.size();
  const Turn turn(gpu.queue);
  module.launch_on(gpu.queue.stream(), 0, std::min(ceil_div(count, kBlock), kMostBlocks), kBlock, to.data,
                   from.data, count, size_bytes(to.dtype) / words, layouts);
}

}  // namespace symx::cuda
