// Test matrices, Eigen's answers for them, and a way to check many results with one compiled function.
//
// Matrices are an Array's last two axes, and the leading axes broadcast.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/arrays.hpp"

namespace tests {

using Arrays = std::vector<Array>;

inline constexpr std::array kInexactDTypes{DType::float32, DType::float64, DType::complex64,
                                           DType::complex128};

DType real_dtype_of(DType dtype);
std::int64_t rows_of(const Array& a);
std::int64_t columns_of(const Array& a);
/// The leading axes of `a`, and then `core`.
Shape batched_like(const Array& a, const Shape& core);

/// What a backward stable method may lose on a matrix of this dtype and size whose norm is about 1, times
/// `growth`.
Tolerance rounding_of(const Array& a, double growth = 1);

/// The nonzero singular values of `general_matrix` lie evenly between these.
inline constexpr double kLargestSingularValue = 2, kLeastSingularValue = 0.6;
inline constexpr double kCondition = kLargestSingularValue / kLeastSingularValue;

Array random_entries(DType dtype, const Shape& shape, std::uint64_t seed = 1);
/// Has random singular vectors, and full rank unless `rank` is less.
Array general_matrix(DType dtype, const Shape& shape, std::int64_t rank = INT64_MAX);
/// Its eigenvalues lie evenly between `least` and `kLargestSingularValue`.
Array hermitian_matrix(DType dtype, const Shape& shape, double least = kLeastSingularValue);
Array identity_matrix(DType dtype, const Shape& shape);

struct Cell {
  std::int64_t entry;  // counts through the batch in row-major order
  std::int64_t row, column;
  Number value;
};
/// A copy with new values.
Array edited(const Array& a, const std::function<Number(const Cell&)>& value_of);
/// With NaN where a function of the lower triangle must not look, and a diagonal that is not real.
Array with_only_lower_triangle(const Array& a);
/// With a column of zeros in one batch entry, which gives an exactly zero pivot however it is factorised.
Array with_zero_column(const Array& a, std::int64_t entry = 0);

/// These compute in complex128, and round to the dtype of the first operand, or to its real dtype. A vector
/// `b` is one column.
namespace eigen {
Array adjoint(const Array& a);
Array product(const Array& a, const Array& b);
/// Column j of each matrix, times entry j of each vector.
Array scale_columns(const Array& a, const Array& factors);
Array solve(const Array& a, const Array& b);
Array det(const Array& a);
Array cholesky(const Array& a);
Array pinv(const Array& a, double cutoff);
// In the order of the members of symx's results.
Arrays slogdet(const Array& a);
Arrays qr(const Array& a);
Arrays eigh(const Array& a);
Arrays svd(const Array& a);
}  // namespace eigen

class MatrixCases {
 public:
  using Body = std::function<sx::Vars(const sx::Vars& inputs)>;
  using Check = std::function<void(const Arrays& results)>;

  /// `body` gets an input with dynamic extents for each argument, and `check` gets its results.
  void add(const std::string& name, const Arrays& arguments, const Body& body, Check check);
  /// The same values on the current device, with these strides and NaN in the gaps. Where a stride is 0, the
  /// last value wins. The view lives as long as this object.
  Array laid_out(const Array& values, const Shape& strides);
  /// Makes one call. That must also leave the arguments, which are on the current device, as they were.
  void check(const std::string& flags = {}) const;

 private:
  struct Case {
    std::string label;
    Arrays arguments;
    std::size_t result_count;
    Check check;
  };

  sx::Vars inputs_, results_;
  std::vector<Case> cases_;
  Arrays storage_;
};

}  // namespace tests
