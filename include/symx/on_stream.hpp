// Running on the caller's CUDA stream. It needs no CUDA header.
#pragma once

#include "symx/export.hpp"

struct CUstream_st;  // NOLINT(readability-identifier-naming): cudaStream_t and CUstream point to it

namespace symx {

namespace detail {
struct StreamScope;
}

/// While one lives, whatever this thread has symx do on the stream's GPU goes on that stream, in order with
/// the caller's own work there. A default stream counts on every GPU. The flags still choose the device.
class SYMX_API OnStream {
 public:
  [[nodiscard]] explicit OnStream(CUstream_st* stream);
  OnStream(const OnStream&) = delete;
  OnStream& operator=(const OnStream&) = delete;
  ~OnStream();

 private:
  detail::StreamScope* scope_;
};

}  // namespace symx
