// The only file that includes Eigen, whose templates take long to compile. So it uses one matrix type.
#include "support/matrices.hpp"

#define EIGEN_DONT_PARALLELIZE
#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <Eigen/LU>
#include <Eigen/QR>
#include <algorithm>
#include <sstream>

#include "support/finite_differences.hpp"

namespace tests {
namespace {

using Complex = std::complex<double>;
using Matrix = Eigen::MatrixXcd;
using Matrices = std::vector<Matrix>;

Shape leading_axes(const Shape& shape, std::size_t core_rank) {
  return Longs(shape.begin(), shape.end() - core_rank);
}

Shape batch_of(const Array& a) { return leading_axes(a.shape(), std::min(a.rank(), 2)); }

Shape joined(Shape first, const Shape& second) {
  for (const std::int64_t extent : second) first.push_back(extent);
  return first;
}

Matrices matrices_in(const Array& a, std::int64_t count, std::int64_t rows, std::int64_t columns) {
  const std::vector<Complex> values = a.to_vector<Complex>();
  Matrices matrices(count, Matrix(rows, columns));
  for (std::size_t i = 0; i < values.size(); ++i)
    matrices[i / (rows * columns)](i / columns % rows, i % columns) = values[i];
  return matrices;
}

Matrices matrices_in(const Array& a) {
  if (a.rank() == 1) return matrices_in(a, 1, a.size(), 1);
  return matrices_in(a, size_of(batch_of(a)), rows_of(a), columns_of(a));
}

Array array_of(DType dtype, const Shape& shape, const Matrices& matrices) {
  Numbers values;
  for (const Matrix& matrix : matrices) {
    for (Eigen::Index i = 0; i < matrix.size(); ++i)
      values.emplace_back(matrix(i / matrix.cols(), i % matrix.cols()));
  }
  return make_array(dtype, shape, values);
}

struct Part {
  DType dtype;
  Shape core;
};

/// Stacks the parts of each matrix. Eigen takes no empty matrix, whose parts must be empty too.
Arrays for_each_matrix(const Array& a, const std::vector<Part>& parts,
                       const std::function<Matrices(const Matrix&)>& parts_of) {
  std::vector<Matrices> stacks(parts.size());
  for (const Matrix& matrix : matrices_in(a)) {
    Matrices own = matrix.size() == 0 ? Matrices(parts.size()) : parts_of(matrix);
    for (std::size_t k = 0; k < parts.size(); ++k) stacks[k].push_back(std::move(own[k]));
  }
  Arrays arrays;
  for (std::size_t k = 0; k < parts.size(); ++k)
    arrays.push_back(array_of(parts[k].dtype, batched_like(a, parts[k].core), stacks[k]));
  return arrays;
}

/// The position in `own` of the entry that broadcasts to position `flat` of `whole`.
std::int64_t source_of(std::int64_t flat, const Shape& whole, const Shape& own) {
  std::int64_t position = 0, stride = 1;
  for (std::size_t back = 1; back <= own.size(); ++back) {
    position += flat % whole[whole.size() - back] % own[own.size() - back] * stride;
    flat /= whole[whole.size() - back];
    stride *= own[own.size() - back];
  }
  return position;
}

/// For a result with the rows of `a` and the columns of `b`.
Array for_each_pair(const Array& a, const Array& b, Matrix (*combine)(const Matrix&, const Matrix&)) {
  const Shape batch = broadcast_shapes(batch_of(a), batch_of(b)).value();
  const Matrices left = matrices_in(a), right = matrices_in(b);
  Matrices results(size_of(batch));
  for (std::int64_t i = 0; i < size_of(batch); ++i)
    results[i] = combine(left[source_of(i, batch, batch_of(a))], right[source_of(i, batch, batch_of(b))]);
  const Shape core = b.rank() == 1 ? Shape{rows_of(a)} : Shape{rows_of(a), columns_of(b)};
  return array_of(a.dtype(), joined(batch, core), results);
}

Matrix times(const Matrix& a, const Matrix& b) { return a * b; }
Matrix adjoint_of(const Matrix& a) { return a.adjoint(); }
Matrix one_by_one(Complex value) { return Matrix::Constant(1, 1, value); }

Matrix scaled_by_column(Matrix a, const Matrix& factors) {
  for (Eigen::Index j = 0; j < a.cols(); ++j) a.col(j) *= factors(j);
  return a;
}

Matrices qr_of(const Matrix& a) {
  const Eigen::Index k = std::min(a.rows(), a.cols());
  const Eigen::HouseholderQR<Matrix> factors(a);
  Matrix q = Matrix::Identity(a.rows(), k), r = Matrix::Zero(k, a.cols());
  q.applyOnTheLeft(factors.householderQ());
  for (Eigen::Index j = 0; j < a.cols(); ++j) {
    for (Eigen::Index i = 0; i < std::min(j + 1, k); ++i) r(i, j) = factors.matrixQR()(i, j);
  }
  return {q, r};
}

Matrices eigh_of(const Matrix& a) {
  const Eigen::SelfAdjointEigenSolver<Matrix> solver(a);
  return {solver.eigenvalues().cast<Complex>(), solver.eigenvectors()};
}

/// The eigenvalues of [0 a; a* 0] are the singular values and their negatives, and its vectors are
/// [u; v] / sqrt(2). The vectors for a singular value of 0 mean nothing.
Matrices svd_of(const Matrix& a) {
  const Eigen::Index m = a.rows(), n = a.cols(), k = std::min(m, n);
  Matrix whole = Matrix::Zero(m + n, m + n), u(m, k), s(k, 1), vh(k, n);
  whole.bottomLeftCorner(n, m) = adjoint_of(a);
  const Matrices pairs = eigh_of(whole);
  for (Eigen::Index j = 0; j < k; ++j) {
    const Eigen::Index from = m + n - 1 - j;
    s(j) = pairs[0](from);
    for (Eigen::Index i = 0; i < m; ++i) u(i, j) = std::sqrt(2.0) * pairs[1](i, from);
    for (Eigen::Index i = 0; i < n; ++i) vh(j, i) = std::sqrt(2.0) * std::conj(pairs[1](m + i, from));
  }
  return {u, s, vh};
}

Matrices slogdet_of(const Matrix& a) {
  const Eigen::PartialPivLU<Matrix> lu(a);
  Complex sign = static_cast<double>(lu.permutationP().determinant());
  double logabs = 0;
  for (Eigen::Index i = 0; i < a.rows(); ++i) {
    const Complex pivot = lu.matrixLU()(i, i);
    sign *= pivot == 0.0 ? pivot : pivot / std::abs(pivot);
    logabs += std::log(std::abs(pivot));
  }
  return {one_by_one(sign), one_by_one(logabs)};
}

Matrix orthonormal_columns(Random& random, DType dtype, std::int64_t rows, std::int64_t columns) {
  return qr_of(matrices_in(random_array(random, dtype, {rows, columns}))[0])[0];
}

Matrix evenly_down_to(double least, std::int64_t count) {
  Matrix values(count, 1);
  for (std::int64_t i = 0; i < count; ++i)
    values(i) = kLargestSingularValue - (kLargestSingularValue - least) * (i + 0.5) / count;
  return values;
}

Array stack_of(DType dtype, const Shape& shape, const std::function<Matrix(Random&)>& next) {
  Random random(size_of(shape));
  Matrices matrices(size_of(shape) == 0 ? 0 : size_of(leading_axes(shape, 2)));
  for (Matrix& matrix : matrices) matrix = next(random);
  return array_of(dtype, shape, matrices);
}

}  // namespace

DType real_dtype_of(DType dtype) { return is_single_precision(dtype) ? DType::float32 : DType::float64; }
std::int64_t rows_of(const Array& a) { return a.shape()[a.rank() - 2]; }
std::int64_t columns_of(const Array& a) { return a.shape()[a.rank() - 1]; }
Shape batched_like(const Array& a, const Shape& core) { return joined(batch_of(a), core); }

Tolerance rounding_of(const Array& a, double growth) {
  return {.absolute = 8 * (std::max(rows_of(a), columns_of(a)) + 4) * epsilon_of(a.dtype()) * growth};
}

Array random_entries(DType dtype, const Shape& shape, std::uint64_t seed) {
  Random random(seed);
  return random_array(random, dtype, shape);
}

Array general_matrix(DType dtype, const Shape& shape, std::int64_t rank) {
  const std::int64_t m = shape[shape.size() - 2], n = shape[shape.size() - 1], k = std::min({m, n, rank});
  return stack_of(dtype, shape, [&](Random& random) {
    const Matrix u = orthonormal_columns(random, dtype, m, k), v = orthonormal_columns(random, dtype, n, k);
    // Householder's q is a product of a fixed number of reflections, so the sign of a determinant would be.
    Matrix values = evenly_down_to(kLeastSingularValue, k);
    if (random.chance(0.5)) values(0) *= -1;
    return times(scaled_by_column(u, values), adjoint_of(v));
  });
}

Array hermitian_matrix(DType dtype, const Shape& shape, double least) {
  const std::int64_t n = shape[shape.size() - 1];
  return stack_of(dtype, shape, [&](Random& random) -> Matrix {
    const Matrix v = orthonormal_columns(random, dtype, n, n);
    const Matrix half = times(scaled_by_column(v, evenly_down_to(least, n) / 2), adjoint_of(v));
    return half + adjoint_of(half);
  });
}

Array identity_matrix(DType dtype, const Shape& shape) {
  return edited(Array::zeros(shape, dtype), [](const Cell& cell) { return cell.row == cell.column ? 1 : 0; });
}

Array edited(const Array& a, const std::function<Number(const Cell&)>& value_of) {
  const std::int64_t rows = rows_of(a), columns = columns_of(a);
  Numbers values = numbers_in(a);
  for (std::int64_t i = 0; i < std::ssize(values); ++i)
    values[i] = value_of({i / (rows * columns), i / columns % rows, i % columns, values[i]});
  return make_array(a.dtype(), a.shape(), values);
}

Array with_only_lower_triangle(const Array& a) {
  return edited(a, [](const Cell& cell) {
    if (cell.row == cell.column) return Number(cell.value.real(), 7);
    return cell.row > cell.column ? cell.value : Number(kNan, kNan);
  });
}

Array with_zero_column(const Array& a, std::int64_t entry) {
  return edited(a, [&](const Cell& cell) {
    return cell.entry == entry && cell.column == columns_of(a) / 2 ? 0 : cell.value;
  });
}

namespace eigen {

Array adjoint(const Array& a) {
  const auto of_one = [](const Matrix& matrix) { return Matrices{adjoint_of(matrix)}; };
  return for_each_matrix(a, {{a.dtype(), {columns_of(a), rows_of(a)}}}, of_one)[0];
}

Array product(const Array& a, const Array& b) { return for_each_pair(a, b, times); }

Array scale_columns(const Array& a, const Array& factors) {
  const Numbers values = numbers_in(factors);
  return edited(
      a, [&](const Cell& cell) { return cell.value * values.at(cell.entry * columns_of(a) + cell.column); });
}

Array solve(const Array& a, const Array& b) {
  return for_each_pair(a, b, [](const Matrix& left, const Matrix& right) -> Matrix {
    if (right.size() == 0) return right;
    return Eigen::PartialPivLU<Matrix>(left).solve(right);
  });
}

Arrays slogdet(const Array& a) {
  const Shape batch = batch_of(a);
  const DType real = real_dtype_of(a.dtype());
  if (a.size() == 0)
    return {make_array(a.dtype(), batch, Numbers(size_of(batch), 1)), Array::zeros(batch, real)};
  return for_each_matrix(a, {{a.dtype(), {}}, {real, {}}}, slogdet_of);
}

Array det(const Array& a) {
  if (a.size() == 0) return slogdet(a)[0];
  const auto of_one = [](const Matrix& matrix) {
    return Matrices{one_by_one(Eigen::PartialPivLU<Matrix>(matrix).determinant())};
  };
  return for_each_matrix(a, {{a.dtype(), {}}}, of_one)[0];
}

Array cholesky(const Array& a) {
  const auto of_one = [](const Matrix& matrix) { return Matrices{Eigen::LLT<Matrix>(matrix).matrixL()}; };
  return for_each_matrix(a, {{a.dtype(), {rows_of(a), rows_of(a)}}}, of_one)[0];
}

Array pinv(const Array& a, double cutoff) {
  const auto of_one = [&](const Matrix& matrix) {
    const Matrices factors = svd_of(matrix);
    Matrix reciprocals = factors[1];
    for (Complex& s : reciprocals.reshaped()) s = s.real() > cutoff * factors[1](0).real() ? 1 / s.real() : 0;
    return Matrices{adjoint_of(times(scaled_by_column(factors[0], reciprocals), factors[2]))};
  };
  return for_each_matrix(a, {{a.dtype(), {columns_of(a), rows_of(a)}}}, of_one)[0];
}

Arrays qr(const Array& a) {
  const std::int64_t k = std::min(rows_of(a), columns_of(a));
  return for_each_matrix(a, {{a.dtype(), {rows_of(a), k}}, {a.dtype(), {k, columns_of(a)}}}, qr_of);
}

Arrays eigh(const Array& a) {
  const std::int64_t n = rows_of(a);
  return for_each_matrix(a, {{real_dtype_of(a.dtype()), {n}}, {a.dtype(), {n, n}}}, eigh_of);
}

Arrays svd(const Array& a) {
  const std::int64_t m = rows_of(a), n = columns_of(a), k = std::min(m, n);
  return for_each_matrix(a, {{a.dtype(), {m, k}}, {real_dtype_of(a.dtype()), {k}}, {a.dtype(), {k, n}}},
                         svd_of);
}

}  // namespace eigen

void MatrixCases::add(const std::string& name, const Arrays& arguments, const Body& body, Check check) {
  std::ostringstream label;
  label << name;
  sx::Vars inputs;
  Arrays on_device;
  for (const Array& argument : arguments) {
    label << ", " << argument.dtype() << " " << argument.shape() << " with strides " << argument.strides();
    inputs.push_back(sx::tensor(argument.dtype(), argument.rank()));
    on_device.push_back(argument.rank() == 0 ? argument : argument.to(sx::current_device()));
  }
  const sx::Vars results = body(inputs);
  inputs_.insert(inputs_.end(), inputs.begin(), inputs.end());
  results_.insert(results_.end(), results.begin(), results.end());
  cases_.push_back({label.str(), on_device, results.size(), std::move(check)});
}

Array MatrixCases::laid_out(const Array& values, const Shape& strides) {
  const Shape shape = values.shape();
  std::int64_t first = 1, span = 2;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    first += (shape[axis] - 1) * std::max<std::int64_t>(-strides[axis], 0);
    span += (shape[axis] - 1) * std::abs(strides[axis]);
  }
  const Numbers elements = numbers_in(values);
  Numbers memory(span, kNan);
  for (std::int64_t i = 0; i < std::ssize(elements); ++i) {
    std::int64_t position = first, rest = i;
    for (std::size_t axis = shape.size(); axis-- > 0; rest /= shape[axis])
      position += rest % shape[axis] * strides[axis];
    memory.at(position) = elements[i];
  }
  storage_.push_back(make_array(values.dtype(), {span}, memory).to(sx::current_device()));
  return view_of(storage_.back(), first, shape, strides);
}

void MatrixCases::check(const std::string& flags) const {
  ASSERT_FALSE(results_.empty());
  Arrays arguments;
  for (const Case& one : cases_)
    arguments.insert(arguments.end(), one.arguments.begin(), one.arguments.end());
  std::vector<Numbers> before(arguments.size());
  std::ranges::transform(arguments, before.begin(), numbers_in);

  const sx::Outputs got = sx::function(inputs_, results_, {.flags = flags}).call(arguments);
  std::size_t next_argument = 0, next_result = 0;
  for (const Case& one : cases_) {
    SCOPED_TRACE(one.label);
    for (const Array& argument : one.arguments)
      EXPECT_TRUE(holds(argument, before[next_argument++])) << "an argument has changed";
    Arrays results(one.result_count);
    for (Array& result : results) result = got[next_result++].to(sx::Device::cpu());
    one.check(results);
  }
}

}  // namespace tests
