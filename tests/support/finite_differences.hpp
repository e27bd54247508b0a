// Checks the derivatives of many expressions at once against finite differences of interpreted values.
#pragma once

#include <string>
#include <vector>

#include "support/batch.hpp"

namespace tests {

/// Each real and imaginary part is uniform between the bounds.
Array random_array(Random& random, DType dtype, const Shape& shape, double low = -1, double high = 1);
/// The real part of the sum of `conj(a) * b`.
double inner_product(const Numbers& a, const Numbers& b);
/// The largest magnitude among the elements, or 1 if that is larger.
double scale_of(const Numbers& values);

sx::Function interpret(const sx::Vars& inputs, const sx::Vars& outputs);

struct Precision {
  double step;
  double tolerance;  // relative to the scale of a value and of its derivative
};
// The steps are short enough to stay clear of the kinks near the seeded points.
inline constexpr Precision kDoublePrecision{.step = 0x1p-16, .tolerance = 1e-9};
inline constexpr Precision kSinglePrecision{.step = 0x1p-7, .tolerance = 1e-4};

/// How each output moves as each argument moves along its direction, by central differences of the fourth
/// order. An empty or missing direction holds its argument fixed.
std::vector<Numbers> finite_differences(const sx::Function& f, const std::vector<Array>& point,
                                        const std::vector<Numbers>& directions, double step);

/// A batch whose inputs and arguments other functions can share.
struct Bindings {
  Var input(const Array& argument);
  Var fixed_input(const Array& argument);

  Batch batch;
  sx::Vars inputs;
  std::vector<Array> arguments;
};

class DerivativeCases : public Bindings {
 public:
  /// An input with dynamic extents and a seeded random argument.
  Var random_input(DType dtype, const Shape& shape, double low = -1, double high = 1);
  Var real(const Shape& shape, double low = -1, double high = 1);
  Var complex(const Shape& shape);

  void add(std::string name, const Var& y, const sx::Vars& wrt);

  /// Forward and reverse mode, and then forward over forward, forward over reverse and reverse over reverse.
  void check_two_orders(std::size_t cases_per_function = 100, Precision precision = kDoublePrecision) const;
  /// Against one jvp for each column.
  void check_jacobians() const;
  /// The cases' vjps, as cases of their own.
  DerivativeCases transposed() const;

 private:
  struct Case {
    std::string name;
    Var y;
    sx::Vars wrt;
  };
  Random random_{1};
  std::vector<Case> cases_;
};

}  // namespace tests
