// Real matrix products in register tiles. A thread packs a panel of b, a few vectors wide, and goes down its
// rows of a, which it reads where they lie. This file is compiled to fuse multiplications and additions.
#include "runtime/cpu/product.hpp"

#include <omp.h>

#include <array>
#include <cstring>

#include "core/parallel_region.hpp"
#include "core/support.hpp"
#include "runtime/cpu/threads.hpp"

namespace symx::cpu {
namespace {

constexpr int kRows = 6;                // of a tile, whose sums fill three quarters of the registers
constexpr std::int64_t kDeepest = 384;  // of a panel
constexpr std::int64_t kWidestBytes = 256;
constexpr std::int64_t kLeastBandRows = 48;  // that repay packing b once more
constexpr std::int64_t kChunkRows = 24;      // that stay in cache while a block of panels passes

template <class T>
struct Factor {
  explicit Factor(const BlasCall::Matrix& matrix)
      : data(static_cast<const T*>(matrix.data)),
        down(matrix.transposed ? 1 : matrix.leading),
        across(matrix.transposed ? matrix.leading : 1) {}
  const T* at(std::int64_t row, std::int64_t column) const { return data + row * down + column * across; }

  const T* data;
  std::int64_t down;
  std::int64_t across;
};

struct Range {
  std::int64_t first;
  std::int64_t end;

  std::int64_t size() const { return end - first; }
  Range part(std::int64_t number, std::int64_t count) const {
    return {first + size() * number / count, first + size() * (number + 1) / count};
  }
};

/// What some columns of b, over some of their depth, add to some rows of the result.
template <class T>
struct Panel {
  Factor<T> a;
  Factor<T> b;
  T* c;
  std::int64_t c_down;
  T alpha;
  T beta;
  Range rows{};
  Range columns{};
  Range terms{};
  Range next_columns{};  // that this thread will pack after these
  std::byte* packed = nullptr;
  bool is_packed = false;
};

/// Its functions are inlined into others that may use wider registers.
template <class T, int Bytes, int Vectors>
class Tiler {
 public:
  [[gnu::always_inline]] void run(const Panel<T>& panel) {
    packed_ = reinterpret_cast<T(*)[kWidth]>(panel.packed);
    if (!panel.is_packed) pack(panel);
    const std::int64_t tiles = ceil_div(panel.rows.size(), kRows);
    for (std::int64_t number = 0; number < tiles; ++number) {
      if (!panel.is_packed) fetch_ahead(panel, number, tiles);
      tile(panel, panel.rows.first + number * kRows);
    }
  }

 private:
  using Vector [[gnu::vector_size(Bytes)]] = T;
  static constexpr int kLanes = Bytes / sizeof(T);
  static constexpr int kWidth = Vectors * kLanes;
  static constexpr int kInLine = 64 / sizeof(T);

  /// Packing would otherwise wait for each line of b, which another core may have just written. Each tile
  /// fetches a share of the next panel's terms.
  [[gnu::always_inline]] static void fetch_ahead(const Panel<T>& panel, std::int64_t number,
                                                 std::int64_t tiles) {
    const auto [down, across] = panel.b.across == 1 ? std::pair(1, kInLine) : std::pair(kInLine, 1);
    const std::int64_t share = round_up(ceil_div(panel.terms.size(), tiles), down);
    const std::int64_t first = panel.terms.first + number * share;
    const std::int64_t end = std::min(first + share, panel.terms.end);
    for (std::int64_t j = panel.next_columns.end - 1; j >= panel.next_columns.first; j -= across) {
      for (std::int64_t k = first; k < end; k += down) __builtin_prefetch(panel.b.at(k, j), 0, 2);
    }
  }

  [[gnu::always_inline]] void pack(const Panel<T>& panel) {
    const std::int64_t width = panel.columns.size();
    const std::int64_t across = panel.b.across;
    for (std::int64_t k = 0; k < panel.terms.size(); ++k) {
      const T* const row = panel.b.at(panel.terms.first + k, panel.columns.first);
      if (width == kWidth && across == 1) {
        std::memcpy(packed_[k], row, sizeof(packed_[k]));
        continue;
      }
      std::fill_n(packed_[k] + kWidth - kLanes, kLanes, T(0));
      for (std::int64_t j = 0; j < width; ++j) packed_[k][j] = row[j * across];
    }
  }

  /// Beyond the last row, it takes that one again.
  [[gnu::always_inline]] void tile(const Panel<T>& panel, std::int64_t top) {
    const std::int64_t height = std::min<std::int64_t>(kRows, panel.rows.end - top);
    T* const corner = panel.c + top * panel.c_down + panel.columns.first;
    const T* rows[kRows];
#pragma GCC unroll 6
    for (int i = 0; i < kRows; ++i) {
      const std::int64_t row = std::min<std::int64_t>(i, height - 1);
      rows[i] = panel.a.at(top + row, panel.terms.first);
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) __builtin_prefetch(corner + row * panel.c_down + v * kLanes, 1);
    }
    Vector sums[kRows][Vectors] = {};
    for (std::int64_t k = 0, place = 0; k < panel.terms.size(); ++k, place += panel.a.across) {
      const auto* const line = reinterpret_cast<const Vector*>(packed_[k]);
#pragma GCC unroll 6
      for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 4
        for (int v = 0; v < Vectors; ++v) sums[i][v] += rows[i][place] * line[v];
      }
    }
#pragma GCC unroll 6
    for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) {
        const std::int64_t left = v + 1 < Vectors ? kLanes : panel.columns.size() - v * kLanes;
        if (i < height) finish(panel, corner + i * panel.c_down + v * kLanes, sums[i][v], left);
      }
    }
  }

  /// With a beta of 0, the old contents may be anything.
  [[gnu::always_inline]] static void finish(const Panel<T>& panel, T* place, const Vector& sum,
                                            std::int64_t count) {
    Vector result = panel.alpha * sum;
    if (count == kLanes) {
      Vector old;
      std::memcpy(&old, place, Bytes);
      if (panel.beta != 0) result = panel.beta * old + result;
      std::memcpy(place, &result, Bytes);
      return;
    }
    const Vector scaled = result;
    for (std::int64_t j = 0; j < count; ++j)
      place[j] = panel.beta != 0 ? panel.beta * place[j] + scaled[j] : scaled[j];
  }

  T (*packed_)[kWidth] = nullptr;
};

/// AVX-512 has twice the registers.
constexpr int widest_panel(int vector_bytes) { return vector_bytes == 64 ? 4 : 2; }

template <class T, int Bytes, int Vectors = widest_panel(Bytes)>
[[gnu::always_inline]] inline void run_panel(const Panel<T>& panel) {
  if constexpr (Vectors > 1) {
    if (panel.columns.size() * sizeof(T) <= std::size_t{Vectors - 1} * Bytes)
      return run_panel<T, Bytes, Vectors - 1>(panel);
  }
  Tiler<T, Bytes, Vectors> tiler;
  tiler.run(panel);
}

#ifdef __x86_64__
// Without prfchw, a prefetch for writing leaves the line shared with the core that last read it.
template <class T>
[[gnu::target("avx2,fma,prfchw")]] void run_panel_by_avx2(Panel<T> panel) {
  run_panel<T, 32>(panel);
}
template <class T>
[[gnu::target("avx512f,avx512vl,fma,prfchw")]] void run_panel_by_avx512(Panel<T> panel) {
  run_panel<T, 64>(panel);
}
#endif

template <class T>
void run_panel_at(int vector_bytes, Panel<T> panel) {
#ifdef __x86_64__
  if (vector_bytes > 16) return vector_bytes == 64 ? run_panel_by_avx512(panel) : run_panel_by_avx2(panel);
#endif
  run_panel<T, 16>(panel);
}

template <class T>
void multiply(const BlasCall& entry, const GemmOperands& operands, int vector_bytes, int threads) {
  // The call is in BLAS's column-major terms.
  const std::int64_t m = entry.columns;
  const std::int64_t n = entry.rows;
  const Panel<T> whole{.a = Factor<T>(entry.right),
                       .b = Factor<T>(entry.left),
                       .c = static_cast<T*>(entry.result),
                       .c_down = n,
                       .alpha = operands.alpha.as<T>(),
                       .beta = operands.beta.as<T>()};
  const std::int64_t lanes = vector_bytes / sizeof(T);
  const Range vectors{0, ceil_div(n, lanes)};
  const std::int64_t panels = ceil_div(vectors.size(), widest_panel(vector_bytes));
  const std::int64_t layers = ceil_div(entry.depth, kDeepest);
  // Threads that share out the rows keep them for the kernels before and after.
  const std::int64_t bands =
      std::min(ceil_div(m, kRows), m >= kLeastBandRows * threads ? threads : ceil_div(threads, panels));
  // Where a band of a is too large to stay in cache from one panel to the next, several go down it together.
  const std::int64_t deepest = ceil_div(entry.depth, layers);
  const std::int64_t panel_bytes = deepest * widest_panel(vector_bytes) * vector_bytes;
  const std::int64_t room = processor().cache_bytes / 2;
  const bool spills = ceil_div(m, bands) * deepest * std::int64_t{sizeof(T)} > room;
  const std::int64_t together = spills ? std::clamp<std::int64_t>(room / panel_bytes, 1, panels) : 1;
  const std::int64_t block_bytes = together * panel_bytes;
  const Storage leased(host_memory(), together > 1 ? threads * block_bytes + 64 : 0);
  std::byte* const blocks = leased.data() + -reinterpret_cast<std::uintptr_t>(leased.data()) % 64;

  const auto columns_of = [&](std::int64_t number) {
    const Range own = vectors.part(number, panels);
    return Range{own.first * lanes, std::min(own.end * lanes, n)};
  };
  const auto run_block = [&](Panel<T> panel, Range band, Range block, std::int64_t end, std::byte* packed) {
    const std::int64_t height = block.size() > 1 ? kChunkRows : band.size();
    for (std::int64_t top = band.first; top < band.end; top += height, panel.is_packed = true) {
      panel.rows = {top, std::min(top + height, band.end)};
      for (std::int64_t number = block.first; number < block.end; ++number) {
        panel.columns = columns_of(number);
        panel.next_columns = number + 1 < end ? columns_of(number + 1) : Range{};
        panel.packed = packed + (number - block.first) * panel_bytes;
        run_panel_at(vector_bytes, panel);
      }
    }
  };
  const auto work = [&](int thread, int team) {
    alignas(64) std::array<std::byte, kDeepest * kWidestBytes> local;
    const Range tasks = Range{0, bands * panels}.part(thread, team);
    Panel<T> panel = whole;
    for (std::int64_t layer = 0; layer < layers; ++layer, panel.beta = 1) {
      panel.terms = Range{0, entry.depth}.part(layer, layers);
      for (std::int64_t task = tasks.first; task < tasks.end;) {
        const std::int64_t first = task % panels;
        const std::int64_t end = std::min(panels, first + tasks.end - task);
        const Range block{first, std::min(first + together, end)};
        run_block(panel, Range{0, m}.part(task / panels, bands), block, end,
                  together > 1 ? blocks + thread * block_bytes : local.data());
        task += block.size();
      }
    }
  };
  if (threads == 1) return work(0, 1);
  parallel_region(threads, [&] { work(omp_get_thread_num(), omp_get_num_threads()); });
}

}  // namespace

bool suits_tiles(const Gemm& gemm) {
  // Every panel reads a again, so it must stay in the last cache.
  constexpr std::int64_t kMostBytes = 16 << 20;
  return is_floating(gemm.dtype) && gemm.m > kRows / 2 && gemm.n > 1 &&
         gemm.m * gemm.k <= kMostBytes / size_bytes(gemm.dtype);
}

void multiply_in_tiles(const BlasCall& entry, const GemmOperands& operands, int vector_bytes, int threads) {
  (entry.dtype == DType::float32 ? multiply<float> : multiply<double>)(entry, operands, vector_bytes,
                                                                       threads);
}

}  // namespace symx::cpu
