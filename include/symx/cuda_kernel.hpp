// The user's own CUDA C++, compiled at run time and launched on Arrays.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "symx/array.hpp"

namespace symx {

namespace detail {
class CompiledKernel;
}

/// Grid and block have one to three extents. With an extent of 0 in the grid, nothing runs.
struct LaunchShape {
  Shape grid;
  Shape block;
  std::int64_t shared_bytes = 0;  // for `extern __shared__`
};

/// What a kernel's parameter is given: an Array on the GPU, marked host data, a number, or a plain struct.
class CudaArgument {
 public:
  enum Kind { kOnDevice, kIn, kOut, kInOut, kNumber, kStruct };

  CudaArgument(Array array, Kind kind = kOnDevice) : kind_(kind), array_(std::move(array)) {}
  template <Element T>
  CudaArgument(T number) : kind_(kNumber), array_(number) {}
  template <class T>
    requires(std::is_class_v<T> && std::is_trivially_copyable_v<T> && !Element<T>)
  CudaArgument(const T& value) : kind_(kStruct), bytes_(sizeof(T)) {
    std::memcpy(bytes_.data(), &value, sizeof(T));
  }

 private:
  friend class detail::CompiledKernel;

  Kind kind_;
  Array array_;
  std::vector<std::byte> bytes_;
};

namespace detail {
template <class R>
concept Contiguous = Element<typename decltype(std::span(std::declval<R&>()))::value_type>;

template <Contiguous R>
Array view_of_range(R& range) {
  const std::span elements(range);
  return Array::view(elements.data(), {elements.size()});
}
}  // namespace detail

// Host data that a launch copies to the GPU beforehand, back afterwards, or both. It is an Array, or a
// vector, span or array.
inline CudaArgument copy_in(const Array& data) { return {data, CudaArgument::kIn}; }
inline CudaArgument copy_out(const Array& data) { return {data, CudaArgument::kOut}; }
inline CudaArgument copy_in_out(const Array& data) { return {data, CudaArgument::kInOut}; }

template <detail::Contiguous R>
CudaArgument copy_in(const R& data) {
  return copy_in(detail::view_of_range(data));
}
template <detail::Contiguous R>
CudaArgument copy_out(R&& data) {
  return copy_out(detail::view_of_range(data));
}
template <detail::Contiguous R>
CudaArgument copy_in_out(R&& data) {
  return copy_in_out(detail::view_of_range(data));
}

/// Copying one copies the handle. Launches may come from many threads.
class SYMX_API CudaKernel {
 public:
  /// Compiles the source through the cache, which needs no GPU. The name may be qualified, or have template
  /// arguments. The options are NVRTC's.
  CudaKernel(std::string source, std::string name, std::vector<std::string> options = {});
  CudaKernel(const CudaKernel&) = default;
  CudaKernel& operator=(const CudaKernel&) = default;
  ~CudaKernel() = default;

  /// Checks the arguments against the parameters, and runs in order with symx's other work on the Arrays'
  /// GPU. It waits only if there is data to copy back.
  template <class... A>
  void operator()(const LaunchShape& shape, const A&... arguments) const {
    launch(shape, std::vector<CudaArgument>{CudaArgument(arguments)...});
  }
  void launch(const LaunchShape& shape, std::span<const CudaArgument> arguments) const;

 private:
  std::shared_ptr<const detail::CompiledKernel> compiled_;
};

}  // namespace symx
