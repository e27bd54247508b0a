// A bare routine at one call's shapes, as both devices and the interpreter take it.
//
// Its arrays are packed, and each has the whole batch or just one entry. A matrix lies column by column, so
// its core is (columns, rows). The arrays and results are those of RoutineSpec, but for these:
//
//   solve   b, factors, pivots: x
//   qr      a: r with the reflections under it, q
//   svd     a, not wide: what is left of a, s, info, and perhaps u and vh
//   irfft   a half: what is left of that, x
#pragma once

#include <functional>

#include "core/shape.hpp"
#include "graph/ir/shape_scope.hpp"

namespace symx {

struct RoutineCall {
  struct Core {
    DType dtype;
    Shape shape;
    bool is_shared = false;  // by the whole batch

    std::int64_t size() const { return element_count(shape); }
    std::int64_t bytes() const { return size() * size_bytes(dtype); }
    std::int64_t stride_bytes() const { return is_shared ? 0 : bytes(); }
  };

  /// A ValueError if it is too large for a library that counts in 32 bits.
  RoutineCall(const Node& node, ShapeScope& scope);

  RoutineSpec::Kind kind() const { return spec->kind; }
  std::size_t array_count() const { return spec->ranks.size(); }
  const Core& result(std::size_t k) const { return cores[array_count() + k]; }
  /// Whether the first result starts as a copy of the first array, which is then not read.
  bool works_in_place() const { return kind() <= RoutineSpec::kSvd || kind() == RoutineSpec::kIrfft; }
  // Of the first array, if that is a matrix.
  int rows() const { return static_cast<int>(cores[0].shape[1]); }
  int columns() const { return static_cast<int>(cores[0].shape[0]); }

  std::shared_ptr<const RoutineSpec> spec;
  Origin origin;
  std::int64_t count = 1;   // of entries in the batch
  std::vector<Core> cores;  // the arrays', then the results'
  std::vector<Scalar> numbers;
};

/// One for each of a call's cores.
using Addresses = std::span<std::byte* const>;

/// The addresses of one entry of the batch, which convert to any pointer.
class BatchEntry {
 public:
  struct Address {
    std::byte* bytes;
    template <class T>
    operator T*() const {
      return reinterpret_cast<T*>(bytes);
    }
  };

  BatchEntry(const RoutineCall& call, Addresses first, std::int64_t number)
      : call_(call), first_(first), number_(number) {}

  Address array(std::size_t k) const { return {first_[k] + number_ * call_.cores[k].stride_bytes()}; }
  Address result(std::size_t k) const { return array(call_.array_count() + k); }

 private:
  const RoutineCall& call_;
  Addresses first_;
  std::int64_t number_;
};

/// Does all that could fail for want of a library or a function.
void prepare_on_host(const RoutineCall& call);
void run_on_host(const RoutineCall& call, Addresses addresses, int threads);

// Its parts.
void run_lapack(const RoutineCall& call, Addresses addresses, int threads);
void prepare_fftw(const RoutineCall& call);
void run_fftw(const RoutineCall& call, Addresses addresses, int threads);
void run_argsort(const RoutineCall& call, Addresses addresses, int threads);
/// Deals [0, count) out in ranges, one to a thread, and passes on what any of them throws.
void in_parallel(std::int64_t count, int threads,
                 const std::function<void(std::int64_t, std::int64_t)>& work);

}  // namespace symx
