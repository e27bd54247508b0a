// Checks a graph's derivatives against finite differences.
#include <algorithm>
#include <cmath>
#include <complex>
#include <random>

#include "core/dtype.hpp"
#include "core/error.hpp"
#include "core/support.hpp"
#include "graph/ranks/collective.hpp"
#include "symx/derivatives.hpp"
#include "symx/function.hpp"

namespace symx {
namespace {

using Number = std::complex<double>;
using Numbers = std::vector<Number>;

std::string origin_of(In y) {
  const std::string_view path = y.location().file;
  return fmt::format("verify_grad at {}:{}", path.substr(path.rfind('/') + 1), y.location().line);
}

void check_arguments(In y, const Vars& inputs, const std::vector<Array>& point, const GradientCheck& check) {
  const std::string origin = origin_of(y);
  if (!is_inexact(y.var().dtype())) {
    fail<TypeError>("{}: the value is {}, and so has no derivative. Give a floating or complex one.", origin,
                    to_string(y.var().dtype()));
  }
  if (point.size() != inputs.size()) {
    fail<TypeError>("{}: the point has {} values for {} inputs. Give one for each.", origin, point.size(),
                    inputs.size());
  }
  if (std::ranges::none_of(inputs, is_inexact, &Var::dtype))
    fail<TypeError>("{}: no input is floating or complex, so there is nothing to check.", origin);
  if (!(check.step >= 0 && std::isfinite(check.step) && check.tolerance >= 0 && check.directions > 0)) {
    fail<ValueError>(
        "{}: step is {}, tolerance {} and directions {}. Make each positive; a step or a tolerance of 0 "
        "is chosen for you.",
        origin, check.step, check.tolerance, check.directions);
  }
}

Array to_array(const Numbers& values, const Shape& shape, DType dtype) {
  return with_type(dtype, [&]<class T>(T) {
    const auto narrow = [](Number value) {
      if constexpr (std::is_arithmetic_v<T>)
        return static_cast<T>(value.real());
      else
        return static_cast<T>(value);
    };
    return Array(collect(values, narrow), shape);
  });
}

/// No part is near 0, where it would hide a wrong element.
Numbers draw(std::mt19937_64& engine, std::int64_t count, DType dtype) {
  const auto part = [&] {
    const double centred = static_cast<double>(engine() >> 11) * 0x1p-53 - 0.5;
    return centred + std::copysign(0.5, centred);
  };
  Numbers values(static_cast<std::size_t>(count));
  for (Number& value : values) value = {part(), is_complex(dtype) ? part() : 0.0};
  return values;
}

struct Projection {
  double value = 0;
  double size = 0;  // what `value` would typically be, had its terms not happened to cancel
};

Projection project(const Numbers& values, const Numbers& onto) {
  Projection projection;
  for (std::size_t i = 0; i < values.size(); ++i) {
    projection.value += std::real(std::conj(onto[i]) * values[i]);
    projection.size = std::hypot(projection.size, std::abs(onto[i] * values[i]));
  }
  return projection;
}

// Both of these give NaN for a NaN or an infinity on either side.

double relative_error(const Projection& a, const Projection& b, double least_size) {
  const double gap = std::abs(a.value - b.value);
  if (!std::isfinite(gap)) return NAN;
  return gap == 0 ? 0 : gap / std::max({least_size, a.size, b.size});
}

double relative_error(const Numbers& a, const Numbers& b, double least_size) {
  double gap = 0;
  double size = least_size;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (!std::isfinite(std::abs(a[i] - b[i]))) return NAN;
    gap = std::max(gap, std::abs(a[i] - b[i]));
    size = std::max({size, std::abs(a[i]), std::abs(b[i])});
  }
  return gap == 0 ? 0 : gap / size;
}

class Verifier {
 public:
  Verifier(In y, const Vars& inputs, const std::vector<Array>& point, const GradientCheck& check)
      : y_(y),
        inputs_(inputs),
        point_(point),
        check_(check),
        engine_(check.seed),
        value_of_(function(inputs, y, options_)),
        value_(value_of_.call(point)) {
    const auto is_single = [](const Var& var) { return real_dtype(var.dtype()) == DType::float32; };
    const double epsilon = is_single(y.var()) || std::ranges::any_of(inputs, is_single) ? 0x1p-23 : 0x1p-52;
    const double usual = std::cbrt(epsilon);
    if (check_.step == 0) check_.step = usual;
    if (check_.tolerance == 0) check_.tolerance = usual;
    for (const Number element : value_.to_vector<Number>()) {
      if (!std::isfinite(std::abs(element)))
        fail<NumericError>("{}: the value has a NaN or an infinity. Choose another point.", origin_of(y));
      // Rounding y swamps a smaller derivative, so errors in one are measured against this instead.
      least_size_ = std::max(least_size_, 8 * epsilon * std::abs(element) / (usual * usual));
    }
  }

  /// The largest relative difference for one input.
  double verify(std::size_t position) {
    const Var& x = inputs_[position];
    const Function derivatives = both_modes(x);
    const Numbers centre = point_[position].to_vector<Number>();
    double largest = 0;
    for (int trial = 0; trial < check_.directions; ++trial) {
      Numbers direction = draw(engine_, point_[position].size(), x.dtype());
      for (std::size_t i = 0; i < centre.size(); ++i) direction[i] *= std::max(std::abs(centre[i]), 1.0);
      const Numbers weights = draw(engine_, value_.size(), value_.dtype());

      std::vector<Array> arguments = point_;
      arguments.push_back(to_array(direction, point_[position].shape(), x.dtype()));
      arguments.push_back(to_array(weights, value_.shape(), value_.dtype()));
      const Outputs results = derivatives.call(arguments);
      const Numbers numeric = differences(position, centre, direction);
      const Projection reverse = project(results[1].to_vector<Number>(), direction);
      // A single element's slope may cancel by chance, and then only the gradient shows its usual size.
      const double least_size = std::max(least_size_, value_.size() == 1 ? reverse.size : 0);
      const double forward_error = relative_error(results[0].to_vector<Number>(), numeric, least_size);
      const double reverse_error =
          relative_error(reverse, project(numeric, weights), least_size_ * std::sqrt(value_.size()));
      require_close(position, forward_error, reverse_error);
      largest = std::max({largest, forward_error, reverse_error});
    }
    return largest;
  }

 private:
  /// From the inputs, a tangent of x and a cotangent of y to the jvp and the vjp.
  Function both_modes(const Var& x) const {
    const Var& y = y_.var();
    const Var tangent = tensor(x.dtype(), x.rank());
    const Var cotangent = tensor(y.dtype(), y.rank());
    Vars inputs = inputs_;
    inputs.insert(inputs.end(), {tangent, cotangent});
    return function(
        inputs, {jvp({y}, {x}, {tangent}, y_.location())[0], vjp({y}, {x}, {cotangent}, y_.location())[0]},
        options_, y_.location());
  }

  /// Of the fourth order, so that a cubic's flat point does not show a slope.
  Numbers differences(std::size_t position, const Numbers& centre, const Numbers& direction) const {
    const auto at = [&](int steps) {
      Numbers moved = centre;
      for (std::size_t i = 0; i < moved.size(); ++i) moved[i] += steps * check_.step * direction[i];
      std::vector<Array> arguments = point_;
      arguments[position] = to_array(moved, point_[position].shape(), inputs_[position].dtype());
      return value_of_.call(arguments).to_vector<Number>();
    };
    const Numbers far_left = at(-2), left = at(-1), right = at(1), far_right = at(2);
    Numbers slopes(left.size());
    for (std::size_t i = 0; i < slopes.size(); ++i)
      slopes[i] = (8.0 * (right[i] - left[i]) - (far_right[i] - far_left[i])) / (12 * check_.step);
    return slopes;
  }

  void require_close(std::size_t position, double forward_error, double reverse_error) const {
    std::vector<std::string> faults;
    if (!(forward_error <= check_.tolerance))
      faults.push_back(fmt::format("{:.3g} in forward mode", forward_error));
    if (!(reverse_error <= check_.tolerance))
      faults.push_back(fmt::format("{:.3g} in reverse mode", reverse_error));
    if (faults.empty()) return;
    const std::string name = inputs_[position].name();
    fail<NumericError>(
        "{}: the derivative with respect to {} differs from finite differences by a relative {}, and the "
        "tolerance is {:.3g}. If the function is not smooth and finite around the point, choose another "
        "point or a step below {:.3g}.",
        origin_of(y_), name.empty() ? fmt::format("input {}", position) : name, join(faults, " and "),
        check_.tolerance, check_.step);
  }

  Options options_{.flags = "on_unused_input=ignore"};
  In y_;
  const Vars& inputs_;
  const std::vector<Array>& point_;
  GradientCheck check_;
  std::mt19937_64 engine_;
  Function value_of_;
  Array value_;
  double least_size_ = 0;
};

}  // namespace

double verify_grad(In y, const Vars& inputs, const std::vector<Array>& point, const GradientCheck& check) {
  check_arguments(y, inputs, point, check);
  if (needs_collectives({y.var()}))
    fail_at<ValueError>(
        {"verify_grad", y.location()},
        "one rank cannot check a derivative through collectives. Check the same formula without them.");
  Verifier verifier(y, inputs, point, check);
  double largest = 0;
  for (std::size_t position = 0; position < inputs.size(); ++position) {
    if (is_inexact(inputs[position].dtype())) largest = std::max(largest, verifier.verify(position));
  }
  return largest;
}

}  // namespace symx
