// Random numbers, generated inside the kernels that use them.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "symx/export.hpp"
#include "symx/var.hpp"

namespace symx {

namespace detail {
struct StreamState;
}

/// Each draw is independent, and new at every call, at every step of a loop whose body makes it, and for
/// every element of a vmap whose body makes it. Copying a stream copies the handle.
class SYMX_API RandomStream {
 public:
  explicit RandomStream(std::uint64_t seed);
  RandomStream(const RandomStream&) = default;
  RandomStream& operator=(const RandomStream&) = default;
  ~RandomStream() = default;

  /// Restarts the sequence, in compiled functions too.
  void seed(std::uint64_t seed) const;
  /// A new stream, independent of this one and of its other parts: one for each rank, say. It follows from
  /// this one's seed and the number alone, and seeding it keeps it that part.
  RandomStream split(std::uint64_t part) const;

  // The dtype is float32 or float64, and by default the floatX flag's.
  /// In [0, 1).
  Var uniform(const Vars& shape, std::optional<DType> dtype = {},
              detail::Location location = detail::Location::here()) const;
  /// With mean 0 and variance 1.
  Var normal(const Vars& shape, std::optional<DType> dtype = {},
             detail::Location location = detail::Location::here()) const;
  /// With mean 1.
  Var exponential(const Vars& shape, std::optional<DType> dtype = {},
                  detail::Location location = detail::Location::here()) const;

  // The parameters of these broadcast to the shape.
  /// With scale 1, so with mean and variance `alpha`. It is NaN unless `alpha` is 0 or more.
  Var gamma(In alpha, const Vars& shape, std::optional<DType> dtype = {}) const;
  /// int64, in [low, high). An empty range is a ValueError.
  Var integers(In low, In high, const Vars& shape) const;
  /// Boolean.
  Var bernoulli(In probability, const Vars& shape) const;

  /// The int64 numbers from 0 to count - 1, in a random order. Index with it to shuffle an array.
  Var permutation(In count) const;

 private:
  std::shared_ptr<detail::StreamState> state_;
};

}  // namespace symx
