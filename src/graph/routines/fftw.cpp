// Fourier transforms on the host. FFTW is under the GPL, so it is never linked: it is loaded at first use, or
// whatever else on the system has its name and interface.
//
// Every transform is one-dimensional, between two aligned buffers that stay in cache. FFTW plans those well
// without measuring, which would take seconds, and might choose other bits at each run.
#include <dlfcn.h>

#include <cstring>
#include <list>
#include <mutex>

#include "core/headroom.hpp"
#include "core/memory.hpp"
#include "core/support.hpp"
#include "graph/routines/call.hpp"

namespace symx {
namespace {

// FFTW aborts when it runs out of memory. For each element of a prime length, it takes up to this much to
// plan and to run.
constexpr std::int64_t kTableBytes = 160;
constexpr std::int64_t kBufferBytes = 64;
constexpr std::int64_t kLongTransform = 1 << 16;  // beside which it costs nothing to ask

constexpr unsigned kEstimate = 1U << 6;
constexpr std::size_t kMostPlans = 64;
constexpr std::int64_t kAlignment = 64;
/// Columns are gathered so many bytes wide, which is two cache lines.
constexpr std::int64_t kStripBytes = 128;

/// Lines that are each aligned as a plan needs.
class Lines {
 public:
  /// A stride that is not a power of two keeps the lines in different sets of the cache.
  Lines(std::int64_t count, std::int64_t bytes)
      : stride_(round_up(bytes, kAlignment) | kAlignment),
        storage_(host_memory(), count * stride_ + kAlignment) {}

  template <class T = std::byte>
  T* at(std::int64_t line) const {
    std::byte* first = storage_.data() + -reinterpret_cast<std::uintptr_t>(storage_.data()) % kAlignment;
    return reinterpret_cast<T*>(first + line * stride_);
  }

 private:
  std::int64_t stride_;
  Storage storage_;
};

class Fftw {
 public:
  enum Kind : std::uint8_t { kForward, kBackward, kFromReal, kToReal };
  using Transform = std::function<void(void* from, void* to)>;

  static Fftw& of(DType dtype) {
    struct Single : Fftw {
      Single() : Fftw("libfftw3f.so.3", "fftwf_", "libfftw3-single3") {}
    };
    struct Double : Fftw {
      Double() : Fftw("libfftw3.so.3", "fftw_", "libfftw3-double3") {}
    };
    if (real_dtype(dtype) == DType::float32) return immortal<Single>();
    return immortal<Double>();
  }

  /// Only executing is safe in threads.
  Transform transform(Kind kind, std::int64_t length) {
    const std::lock_guard lock(mutex_);
    const auto found = std::find_if(plans_.begin(), plans_.end(), [&](const Kept& kept) {
      return kept.kind == kind && kept.length == length;
    });
    if (found != plans_.end()) {
      plans_.splice(plans_.begin(), plans_, found);
    } else {
      plans_.push_front({kind, length, plan(kind, length)});
      if (plans_.size() > kMostPlans) plans_.pop_back();
    }
    return plans_.front().transform;
  }

 private:
  struct Dimension {
    std::ptrdiff_t length;
    std::ptrdiff_t in_stride = 1;
    std::ptrdiff_t out_stride = 1;
  };
  struct Kept {
    Kind kind;
    std::int64_t length;
    Transform transform;
  };

  Fftw(const char* file, const char* prefix, const char* package)
      : library_(dlopen(file, RTLD_NOW | RTLD_LOCAL)), prefix_(prefix) {
    if (library_ == nullptr)
      fail<DeviceError>(
          "Fourier transforms on the CPU need FFTW 3, but {} was not found, or there was no memory for it "
          "({}). "
          "Install {}, or this system's fftw package.",
          file, dlerror(), package);
  }

  template <class F>
  F* function(const std::string& name) const {
    void* address = dlsym(library_, (prefix_ + name).c_str());
    if (address == nullptr)
      fail<DeviceError>("the FFTW that was found lacks {}{}. Install FFTW 3.3.", prefix_, name);
    return reinterpret_cast<F*>(address);
  }

  Transform plan(Kind kind, std::int64_t length) {
    const std::string form = kind == kFromReal ? "dft_r2c" : kind == kToReal ? "dft_c2r" : "dft";
    const auto execute = function<void(void*, void*, void*)>("execute_" + form);
    const auto destroy = function<void(void*)>("destroy_plan");
    require_headroom(kTableBytes * length + (2 << 20), "FFTW");
    const Dimension dimension{length};
    // Estimating reads neither array.
    const Lines arrays(2, 1);
    using Dimensions = const Dimension*;
    void* const made =
        kind >= kFromReal
            ? function<void*(int, Dimensions, int, Dimensions, void*, void*, unsigned)>(
                  "plan_guru64_" + form)(1, &dimension, 0, nullptr, arrays.at(0), arrays.at(1), kEstimate)
            : function<void*(int, Dimensions, int, Dimensions, void*, void*, int, unsigned)>(
                  "plan_guru64_dft")(1, &dimension, 0, nullptr, arrays.at(0), arrays.at(1),
                                     kind == kForward ? -1 : 1, kEstimate);
    if (made == nullptr) fail<DeviceError>("FFTW cannot plan a transform of length {}.", length);
    const std::shared_ptr<void> owned(made, [this, destroy](void* old) {
      const std::lock_guard lock(mutex_);
      destroy(old);
    });
    return [owned, execute, length](void* from, void* to) {
      if (length >= kLongTransform) require_headroom(kBufferBytes * length, "FFTW");
      execute(owned.get(), from, to);
    };
  }

  void* library_;
  std::string prefix_;
  std::recursive_mutex mutex_;
  std::list<Kept> plans_;  // the last used first
};

Fftw::Transform transform_along(const RoutineCall& call, std::size_t axis) {
  Fftw& fftw = Fftw::of(call.cores[0].dtype);
  if (call.kind() == RoutineSpec::kIrfft) return fftw.transform(Fftw::kToReal, call.result(1).size());
  return fftw.transform(call.kind() == RoutineSpec::kRfft ? Fftw::kFromReal
                        : call.spec->adjoint              ? Fftw::kBackward
                                                          : Fftw::kForward,
                        call.cores[0].shape[axis]);
}

bool is_aligned(const void* address) { return reinterpret_cast<std::uintptr_t>(address) % kAlignment == 0; }

struct Rows {
  std::byte* first;
  std::int64_t bytes;
};

void transform_rows(const Fftw::Transform& transform, Rows from, Rows to, std::int64_t count, int threads) {
  in_parallel(count, threads, [&](std::int64_t first, std::int64_t end) {
    const Lines spare(2, std::max(from.bytes, to.bytes));
    for (std::int64_t row = first; row < end; ++row) {
      std::byte* const source = from.first + row * from.bytes;
      std::byte* const target = to.first + row * to.bytes;
      transform(is_aligned(source) ? source : std::memcpy(spare.at(0), source, from.bytes),
                is_aligned(target) ? target : spare.at(1));
      if (!is_aligned(target)) std::memcpy(target, spare.at(1), to.bytes);
    }
  });
}

/// Several rows at a time, so that each cache line of a column is filled or emptied at once.
template <class F>
void visit_strip(std::int64_t rows, std::int64_t columns, const F& visit) {
  constexpr int kRows = 8;
  std::int64_t top = 0;
  for (; top + kRows <= rows; top += kRows) {
    for (std::int64_t j = 0; j < columns; ++j) {
      for (int i = 0; i < kRows; ++i) visit(top + i, j);
    }
  }
  for (; top < rows; ++top) {
    for (std::int64_t j = 0; j < columns; ++j) visit(top, j);
  }
}

/// In place, along the middle axis of an array of (blocks, length, width).
template <class T>
void transform_columns(const Fftw::Transform& transform, T* data, const Shape& shape, int threads) {
  const std::int64_t length = shape[1];
  const std::int64_t width = shape[2];
  const std::int64_t strip = std::min<std::int64_t>(kStripBytes / sizeof(T), width);
  const std::int64_t strips = ceil_div(width, strip);
  in_parallel(shape[0] * strips, threads, [&](std::int64_t first, std::int64_t end) {
    // Each line's transform goes to the line before it.
    const Lines lines(strip + 1, length * sizeof(T));
    for (std::int64_t task = first; task < end; ++task) {
      T* const corner = data + task / strips * length * width + task % strips * strip;
      const std::int64_t count = std::min(strip, width - task % strips * strip);
      std::array<T*, kStripBytes / sizeof(T) + 1> line{};
      for (std::int64_t j = 0; j <= count; ++j) line[j] = lines.at<T>(j);
      visit_strip(length, count,
                  [&](std::int64_t i, std::int64_t j) { line[j + 1][i] = corner[i * width + j]; });
      for (std::int64_t j = 0; j < count; ++j) transform(line[j + 1], line[j]);
      visit_strip(length, count, [&](std::int64_t i, std::int64_t j) { corner[i * width + j] = line[j][i]; });
    }
  });
}

}  // namespace

void prepare_fftw(const RoutineCall& call) {
  for (std::size_t axis = 0; axis < call.cores[0].shape.size(); ++axis) transform_along(call, axis);
}

void run_fftw(const RoutineCall& call, Addresses addresses, int threads) {
  const RoutineCall::Core& core = call.cores[0];
  const std::size_t last = core.shape.size() - 1;
  const std::int64_t rows = core.size() / core.shape[last];
  const auto rows_of = [&](std::size_t k) { return Rows{addresses[k], call.cores[k].bytes() / rows}; };
  transform_rows(transform_along(call, last), rows_of(addresses.size() - 2), rows_of(addresses.size() - 1),
                 call.count * rows, threads);
  std::int64_t width = core.shape[last];
  for (std::size_t axis = last; axis-- > 0; width *= core.shape[axis]) {
    const Shape shape{call.count * core.size() / width / core.shape[axis], core.shape[axis], width};
    with_type(core.dtype, [&]<class T>(T) {
      if constexpr (ComplexType<T>)
        transform_columns(transform_along(call, axis), reinterpret_cast<T*>(addresses[1]), shape, threads);
    });
  }
}

}  // namespace symx
