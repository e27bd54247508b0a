// Works out what derivatives should be, one expression at a time, with the interpreter.
#include "support/finite_differences.hpp"

#include <algorithm>
#include <map>

namespace tests {
namespace {

using sx::Vars;

Array moved(const Array& argument, const Numbers& direction, long double distance) {
  Numbers values = numbers_in(argument);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] += distance * direction[i];
  return make_array(argument.dtype(), argument.shape(), values);
}

std::size_t position_of(const Bindings& bindings, const Var& input) {
  const auto is_it = [&](const Var& other) { return same(other, input); };
  return std::ranges::find_if(bindings.inputs, is_it) - bindings.inputs.begin();
}

Array argument_of(const Bindings& bindings, const Var& input) {
  return bindings.arguments.at(position_of(bindings, input));
}

Array value_of(const Bindings& bindings, const Var& y) {
  return interpret(bindings.inputs, {y}).call(bindings.arguments);
}

Var random_like(Bindings& bindings, Random& random, const Array& model) {
  return bindings.input(random_array(random, model.dtype(), model.shape()));
}

/// The directions that move each of `wrt` along the input in the same place of `tangents`.
std::vector<Numbers> along(const Bindings& bindings, const Vars& wrt, const Vars& tangents) {
  std::vector<Numbers> directions(bindings.inputs.size());
  for (std::size_t i = 0; i < wrt.size(); ++i)
    directions.at(position_of(bindings, wrt[i])) = numbers_in(argument_of(bindings, tangents[i]));
  return directions;
}

Numbers unit_vector(std::size_t size, std::size_t position, Number unit) {
  Numbers values(size);
  values[position] = unit;
  return values;
}

/// The gradient of the inner product of `weights` and f's output, one real coordinate at a time.
Numbers numeric_gradient(const sx::Function& f, const std::vector<Array>& point, std::size_t position,
                         const Numbers& weights, double step) {
  Numbers gradient(point[position].size());
  std::vector<Numbers> directions(position + 1);
  for (std::size_t i = 0; i < gradient.size(); ++i) {
    for (const Number unit : {Number(1), Number(0, 1)}) {
      if (unit.imag() != 0 && !is_complex(point[position].dtype())) continue;
      directions[position] = unit_vector(gradient.size(), i, unit);
      gradient[i] += unit * Number(inner_product(weights, finite_differences(f, point, directions, step)[0]));
    }
  }
  return gradient;
}

/// Adds the expectations for one expression. `u` and `v` are two sets of tangents.
void expect_two_orders(Bindings& bindings, Random& random, const std::string& name, const Var& y,
                       const Vars& wrt, const Vars& u, const Vars& v, Precision precision) {
  const Array value = value_of(bindings, y);
  const Var cotangent = random_like(bindings, random, value);
  const Vars gradients = sx::vjp({y}, wrt, {cotangent});
  Vars first = sx::jvp({y}, wrt, u);
  first.insert(first.end(), gradients.begin(), gradients.end());
  const Vars forward_over_first = sx::jvp(first, wrt, v);
  // A Hessian is symmetric, so this is forward over reverse again.
  const Vars reverse_over_reverse = sx::vjp(gradients, wrt, v);

  const auto expect = [&](const std::string& mode, const Var& got, const Array& model,
                          const Numbers& wanted) {
    const double scale = std::max(scale_of(wanted), scale_of(numbers_in(value)));
    ASSERT_TRUE(std::ranges::all_of(wanted, [](Number n) { return std::isfinite(std::abs(n)); })) << name;
    bindings.batch.label(name + ", " + mode);
    bindings.batch.expect(got, make_array(model.dtype(), model.shape(), wanted),
                          {.absolute = precision.tolerance * scale});
  };
  const sx::Function f = interpret(bindings.inputs, {y});
  const std::vector<Array>& point = bindings.arguments;
  // Differences of the first derivatives, which are themselves held to differences of the values.
  const std::vector<Numbers> second =
      finite_differences(interpret(bindings.inputs, first), point, along(bindings, wrt, v), precision.step);
  expect("forward", first[0], value,
         finite_differences(f, point, along(bindings, wrt, u), precision.step)[0]);
  expect("forward over forward", forward_over_first[0], value, second[0]);
  for (std::size_t i = 0; i < wrt.size(); ++i) {
    const std::size_t position = position_of(bindings, wrt[i]);
    const std::string which = " for variable " + std::to_string(i);
    const Numbers weights = numbers_in(argument_of(bindings, cotangent));
    expect("reverse" + which, gradients[i], point[position],
           numeric_gradient(f, point, position, weights, precision.step));
    expect("forward over reverse" + which, forward_over_first[i + 1], point[position], second[i + 1]);
    expect("reverse over reverse" + which, reverse_over_reverse[i], point[position], second[i + 1]);
  }
}

Array jacobian_by_columns(Bindings bindings, const Var& y, const Var& x) {
  const Array value = value_of(bindings, y), argument = argument_of(bindings, x);
  const Var tangent = bindings.input(argument);
  const sx::Function forward = interpret(bindings.inputs, sx::jvp({y}, {x}, {tangent}));
  const bool rows_are_gradients = is_complex(x.dtype()) && !is_complex(y.dtype());
  const std::size_t rows = value.size(), columns = argument.size();
  Numbers entries(rows * columns);
  for (std::size_t column = 0; column < columns; ++column) {
    for (const Number unit : {Number(1), Number(0, 1)}) {
      if (unit.imag() != 0 && !rows_are_gradients) continue;
      bindings.arguments.back() = make_array(x.dtype(), argument.shape(), unit_vector(columns, column, unit));
      const Numbers slopes = numbers_in(forward.call(bindings.arguments));
      for (std::size_t row = 0; row < rows; ++row) entries[row * columns + column] += unit * slopes.at(row);
    }
  }
  Shape shape = value.shape();
  for (const std::int64_t extent : argument.shape()) shape.push_back(extent);
  return make_array(is_complex(y.dtype()) ? y.dtype() : x.dtype(), shape, entries);
}

void expect_jacobian(Bindings& bindings, const std::string& name, const Var& y, const Var& x,
                     const Var& got) {
  const Array wanted = jacobian_by_columns(bindings, y, x);
  bindings.batch.label(name);
  bindings.batch.expect(got, wanted, {.absolute = 1e-13 * scale_of(numbers_in(wanted))});
}

}  // namespace

Array random_array(Random& random, DType dtype, const Shape& shape, double low, double high) {
  Numbers values(size_of(shape));
  for (Number& value : values)
    value = {random.uniform(low, high), is_complex(dtype) ? random.uniform(low, high) : 0};
  return make_array(dtype, shape, values);
}

double inner_product(const Numbers& a, const Numbers& b) {
  long double total = 0;
  for (std::size_t i = 0; i < std::max(a.size(), b.size()); ++i)
    total += std::real(std::conj(a.at(i)) * b.at(i));
  return static_cast<double>(total);
}

double scale_of(const Numbers& values) {
  long double scale = 1;
  for (const Number& value : values) scale = std::max(scale, std::abs(value));
  return static_cast<double>(scale);
}

sx::Function interpret(const Vars& inputs, const Vars& outputs) {
  return sx::function(inputs, outputs, {.flags = "mode=reference,device=cpu"});
}

std::vector<Numbers> finite_differences(const sx::Function& f, const std::vector<Array>& point,
                                        const std::vector<Numbers>& directions, double step) {
  std::vector<Numbers> slopes;
  for (const auto& [steps, weight] : {std::pair(-2, 1), {-1, -8}, {1, 8}, {2, -1}}) {
    std::vector<Array> arguments = point;
    for (std::size_t i = 0; i < directions.size(); ++i) {
      if (!directions[i].empty()) arguments[i] = moved(point[i], directions[i], steps * step);
    }
    const sx::Outputs outputs = f.call(arguments);
    slopes.resize(outputs.count());
    for (std::size_t k = 0; k < slopes.size(); ++k) {
      const Numbers values = numbers_in(outputs[k]);
      slopes[k].resize(values.size());
      for (std::size_t i = 0; i < values.size(); ++i) slopes[k][i] += values[i] * (weight / (12.0L * step));
    }
  }
  return slopes;
}

Var Bindings::input(const Array& argument) {
  arguments.push_back(argument);
  return inputs.emplace_back(batch.input(argument));
}

Var Bindings::fixed_input(const Array& argument) {
  arguments.push_back(argument);
  return inputs.emplace_back(batch.fixed_input(argument));
}

Var DerivativeCases::random_input(DType dtype, const Shape& shape, double low, double high) {
  return input(random_array(random_, dtype, shape, low, high));
}

Var DerivativeCases::real(const Shape& shape, double low, double high) {
  return random_input(DType::float64, shape, low, high);
}

Var DerivativeCases::complex(const Shape& shape) { return random_input(DType::complex128, shape, -1.5, 1.5); }

void DerivativeCases::add(std::string name, const Var& y, const Vars& wrt) {
  cases_.push_back({std::move(name), y, wrt});
}

void DerivativeCases::check_two_orders(std::size_t cases_per_function, Precision precision) const {
  Random random(2);
  Bindings with_tangents = *this;
  std::map<Var, std::pair<Var, Var>> tangents;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!is_inexact(inputs[i].dtype())) continue;
    tangents[inputs[i]] = {random_like(with_tangents, random, arguments[i]),
                           random_like(with_tangents, random, arguments[i])};
  }
  for (std::size_t first = 0; first < cases_.size(); first += cases_per_function) {
    Bindings bindings = with_tangents;
    for (std::size_t i = first; i < std::min(first + cases_per_function, cases_.size()); ++i) {
      const auto& [name, y, wrt] = cases_[i];
      Vars u, v;
      for (const Var& x : wrt) {
        u.push_back(tangents.at(x).first);
        v.push_back(tangents.at(x).second);
      }
      EXPECT_NO_THROW(expect_two_orders(bindings, random, name, y, wrt, u, v, precision)) << name;
    }
    bindings.batch.check();
  }
}

void DerivativeCases::check_jacobians() const {
  Bindings bindings = *this;
  for (const auto& [name, y, wrt] : cases_) {
    const Vars jacobians = jacobian(y, wrt);
    for (std::size_t i = 0; i < wrt.size(); ++i)
      expect_jacobian(bindings, name + " for variable " + std::to_string(i), y, wrt[i], jacobians.at(i));
  }
  bindings.batch.check();
}

DerivativeCases DerivativeCases::transposed() const {
  DerivativeCases result = *this;
  result.cases_.clear();
  for (const auto& [name, y, wrt] : cases_) {
    const Vars gradients = sx::vjp({y}, wrt, {random_like(result, result.random_, value_of(*this, y))});
    for (std::size_t i = 0; i < wrt.size(); ++i)
      result.add("vjp " + std::to_string(i) + " of " + name, gradients[i], wrt);
  }
  return result;
}

}  // namespace tests
