// Works a program's values out one statement at a time.
#include "fuzz/oracle.hpp"

#include <fmt/core.h>

#include "core/array.hpp"
#include "core/support.hpp"
#include "graph/interpreter.hpp"
#include "graph/ir/call_shapes.hpp"

namespace fuzz {
namespace {

constexpr std::int64_t kMostElements = 40'000;
/// Of elements that the interpreter computes or multiplies for one statement, its body's included.
constexpr std::int64_t kMostWork = 1'500'000;
constexpr std::int64_t kWorkPerCall = 5000;

void require(bool holds) {
  if (!holds) throw Unsuitable();
}

double epsilon_of(DType dtype) { return real_dtype(dtype) == DType::float32 ? 0x1p-24 : 0x1p-53; }

Value measured(const Array& array, double error = 0) {
  Value value{array, error};
  for (const Complex number : array.to_vector<Complex>()) {
    for (const double part : {number.real(), number.imag()}) {
      value.is_finite &= std::isfinite(part);
      if (!std::isfinite(part)) continue;
      value.largest = std::max(value.largest, std::abs(part));
      while (std::floor(part / value.grid) != part / value.grid && value.grid > 0x1p-60) value.grid /= 2;
    }
  }
  return value;
}

bool is_exact(const Value& value) { return value.error == 0; }
bool have_same_type(const Array& a, const Array& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape();
}

/// Sums of products, in any order.
double ring_error(const Operation& operation, const std::vector<Value>& operands, double epsilon) {
  double terms = 1;
  double bound = 16;  // for the operation's own numbers
  double grid = 0.5;
  double relative = 0;
  const std::vector<int> degrees = operation.degrees();
  for (std::size_t k = 0; k < operands.size(); ++k) {
    const Value& x = operands[k];
    // Only products have an operand twice in one term.
    const int degree = operation.code.find('*') == std::string_view::npos &&
                               operation.code.find("matmul") == std::string_view::npos &&
                               operation.code.find("square") == std::string_view::npos
                           ? 1
                           : std::max(2, degrees[k]) - (operands.size() > 1 ? 1 : 0);
    bound *= std::pow(
        1 + x.largest +
            (operation.code.find("arange") != std::string_view::npos ? static_cast<double>(x.array.size())
                                                                     : 0),
        degree);
    grid *= std::pow(x.grid, degree);
    relative += degrees[k] * x.error / (1 + x.largest);
    if (operation.rounding == Rounding::sums) terms = std::max(terms, static_cast<double>(x.array.size()));
  }
  return relative == 0 && bound * terms * epsilon < grid ? 0 : bound * terms * (relative + epsilon);
}

double rounding_error(const Operation& operation, const std::vector<Value>& operands, const Value& result,
                      double epsilon) {
  double scale = 1 + result.largest;
  for (const Value& x : operands) {
    require(x.is_finite && x.largest < 200);
    scale += x.largest * std::sqrt(static_cast<double>(x.array.size()));
  }
  return scale * epsilon * (operation.rounding == Rounding::solves ? 256 : 32);
}

void require_no_ties(const Value& x) {
  require(!is_complex(x.array.dtype()) && (is_exact(x) || x.is_finite));
  for (const double element : is_exact(x) ? std::vector<double>() : x.array.to_vector<double>())
    require(std::abs(8 * element - std::rint(8 * element)) + 32 * x.error < 0.5);
}

double error_of(const Operation& operation, const std::vector<Value>& operands, const Value& result) {
  const std::vector<Value> values = concatenated(operands, std::array{result});
  const bool are_exact = std::ranges::all_of(operands, is_exact);
  const bool has_complex =
      std::ranges::any_of(values, [](const Value& x) { return is_complex(x.array.dtype()); });
  require(std::ranges::all_of(values, &Value::is_finite) || operation.rounding == Rounding::moves ||
          (are_exact && !has_complex));
  double epsilon = 0;
  for (const Value& x : values) epsilon = std::max(epsilon, epsilon_of(x.array.dtype()));
  switch (operation.rounding) {
    case Rounding::moves:
      require(std::all_of(operands.begin() + 1, operands.end(), is_exact));
      return operands[0].error;
    case Rounding::snaps: require_no_ties(operands[0]); return 0;
    case Rounding::exact: require(are_exact); return 0;
    case Rounding::ring:
    case Rounding::sums:
      require(are_exact || operation.code.find("cast(") == std::string_view::npos);
      return is_inexact(result.array.dtype()) ? ring_error(operation, operands, epsilon) : 0;
    default:
      require(are_exact);
      return is_inexact(result.array.dtype()) ? rounding_error(operation, operands, result, epsilon) : 0;
  }
}

class Oracle {
 public:
  explicit Oracle(const Program& program) : program_(program) {}

  Value value_of(const Statement& statement, const std::vector<Value>& earlier) {
    if (statement.operation == nullptr) return of_leaf(statement);
    const std::vector<Value> operands = collect(statement.operands, [&](int id) { return earlier[id]; });
    const Operation& operation = *statement.operation;
    require_bounds_on_host(statement);
    if (operation.role == Operation::kPlain) {
      Value result =
          measured(interpreted(program_.build(statement, inputs_for(statement.operands, earlier))));
      result.error = error_of(operation, operands, result);
      require(result.largest < 1e30 && result.error < 0.01 * (1 + result.largest));
      return result;
    }
    require(statement.operands[0] != statement.operands[1] && std::ranges::all_of(operands, is_exact));
    return operation.role == Operation::kDerivative ? of_derivative(statement, earlier)
                                                    : written_out(statement, operands, earlier);
  }

 private:
  /// Here every operand is an input, but in the program only an input can place a slice.
  void require_bounds_on_host(const Statement& statement) const {
    if (statement.operation->code.find("slice(cast") == std::string_view::npos) return;
    const Statement& bound = program_.statements[statement.operands[1]];
    require(bound.operation == nullptr && bound.source < Statement::kShared &&
            !contains(parameters_, statement.operands[1]));
  }

  void spend(std::int64_t work) { require((work_ += work) < kMostWork); }

  /// They are bound to those values at the next interpretation.
  Vars inputs_for(const std::vector<int>& ids, const std::vector<Value>& values) {
    Vars vars(values.size());
    variables_.clear();
    arrays_.clear();
    for (const int id : ids) {
      const Array& array = arrays_.emplace_back(values[id].array);
      vars[id] = variables_.emplace_back(tensor(array.dtype(), array.rank()));
    }
    return vars;
  }

  Array interpreted(const Var& var, const Observer& observe = {}) {
    const Graph graph{variables_, {var}};
    std::vector<Binding> bindings;
    bindings.reserve(arrays_.size());
    for (const Array& array : arrays_)
      bindings.push_back({array.shape(), array.rank() == 0
                                             ? std::optional(Scalar::load(view_of(array).data, array.dtype()))
                                             : std::nullopt});
    const CallShapes shapes(graph, bindings, false);
    spend(kWorkPerCall);
    for (const Var& each : topological_order({var}, Edges::computed)) {
      const Node& node = node_of(each);
      const std::int64_t size = element_count(values_of(shapes.shape(each)));
      require(size <= kMostElements && each.rank() <= 6);
      std::int64_t depth = 1;
      if (node.is_one_of<Contract, Routine>() && node.operands[0].rank() > 0)
        depth += shapes.shape(node.operands[0]).back().value() / 4;
      if (node.is(RoutineSpec::kConvolve)) depth += element_count(values_of(shapes.shape(node.operands[1])));
      spend(size * depth * (node.scopes ? 5 : 1));
    }
    const Array result = interpret(graph, arrays_, Settings(), observe, nullptr)[0];
    return packed_copy(view_of(result), result.dtype());
  }

  static Value of_leaf(const Statement& statement) {
    std::vector<Array> storage;
    const Leaf& leaf = statement.leaf;
    return measured(statement.source == Statement::kDraw
                        ? eval(draw(RandomStream(leaf.seed), leaf))
                        : packed_copy(view_of(leaf.array(storage)), leaf.dtype));
  }

  /// As `conj` of a real array is. A derivative with respect to it then counts the operand's uses too.
  bool is_its_operand(const Statement& statement, const std::vector<Value>& earlier) {
    if (statement.operation == nullptr || statement.body >= 0) return false;
    const Vars inputs = inputs_for(statement.operands, earlier);
    const Var built = program_.build(statement, inputs);
    return std::ranges::any_of(statement.operands,
                               [&](int id) { return &node_of(inputs[id]) == &node_of(built); });
  }

  /// Its error is put down to the largest of the values on the way.
  Value of_derivative(const Statement& statement, const std::vector<Value>& earlier) {
    require(!is_its_operand(program_.statements[statement.operands[0]], earlier));
    std::vector<int> outside = program_.needed_by(statement.inputs());
    const std::vector<int> inside = program_.body_of(statement);
    for (const int id : inside) require_bounds_on_host(program_.statements[id]);
    std::erase_if(outside, [&](int id) { return contains(inside, id); });
    for (const int id : outside) require(is_exact(earlier[id]));
    double error = 0;
    const auto observe = [&](const Var& /*var*/, Values /*operands*/, const Array& array) {
      if (!is_inexact(array.dtype())) return;
      const Value own = measured(array);
      require(own.is_finite);
      error = std::max(error, 64 * epsilon_of(array.dtype()) * (1 + own.largest) *
                                  std::sqrt(static_cast<double>(array.size())));
    };
    Value result = measured(interpreted(program_.build(statement, inputs_for(outside, earlier)), observe));
    result.error = error;
    require(error < 0.01 * (1 + result.largest));
    return result;
  }

  Value apply_body(const Statement& statement, std::vector<Value> values, const Value& a, const Value& b) {
    require(have_same_type(a.array, values[statement.operands[0]].array) &&
            have_same_type(b.array, values[statement.operands[1]].array));
    require(is_exact(a));
    parameters_ = concatenated(parameters_, statement.operands);
    values[statement.operands[0]] = a;
    values[statement.operands[1]] = b;
    for (const int id : program_.body_of(statement)) values[id] = value_of(program_.statements[id], values);
    return values[statement.body];
  }

  static Value stacked(const std::vector<Value>& rows) {
    require(!rows.empty() && std::ssize(rows) * rows[0].array.size() <= kMostElements);
    return measured(eval(stack(collect(rows, [](const Value& row) { return constant(row.array); }))),
                    std::ranges::max(rows, {}, &Value::error).error);
  }

  Value written_out(const Statement& statement, const std::vector<Value>& operands,
                    const std::vector<Value>& earlier) {
    const Operation::Role role = statement.operation->role;
    const auto f = [&](const Value& a, const Value& b) { return apply_body(statement, earlier, a, b); };
    const auto next = [&](const Value& a, const Value& b) {
      Value state = f(a, b);
      require(have_same_type(state.array, a.array));
      return state;
    };
    Value state = operands[0];
    if (role == Operation::kLoop || role == Operation::kTwoStates) {
      Value other = operands[1];
      require(other.array.size() > 0 &&
              (role == Operation::kLoop || have_same_type(state.array, other.array)));
      for (int step = 0; step < statement.parameters.n; ++step) {
        const Value before = std::exchange(state, next(state, other));
        if (role == Operation::kTwoStates) other = before;
      }
      return state;
    }
    require(operands[2].array.rank() > 0);
    std::vector<Value> rows(operands[2].array.shape()[0]);
    for (std::size_t step = 0; step < rows.size(); ++step) {
      const std::size_t i = role == Operation::kScanBackwards ? rows.size() - 1 - step : step;
      const Value item = measured(eval(constant(operands[2].array)(i)));
      rows[i] = role == Operation::kMap ? f(item, operands[1]) : std::exchange(state, next(state, item));
    }
    return stacked(rows);
  }

  const Program& program_;
  std::int64_t work_ = 0;
  std::vector<int> parameters_;  // the statements that a body's arguments have replaced
  Vars variables_;
  std::vector<Array> arrays_;
};

}  // namespace

Value evaluate(const Program& program, const Statement& statement, const std::vector<Value>& earlier) {
  const Flags interpreting("mode=reference,device=cpu,profile=false");
  try {
    return Oracle(program).value_of(statement, earlier);
  } catch (const Error& error) {
    // A plain Error is a fault in symx itself.
    if (typeid(error) == typeid(Error)) throw;
    throw Unsuitable();
  }
}

std::vector<Value> evaluate(const Program& program) {
  std::vector<Value> values(program.statements.size());
  const std::vector<int> variables =
      collect(program.updates, [](const auto& update) { return update.first; });
  for (const int id : program.needed_by(concatenated(program.results(), variables)))
    values[id] = evaluate(program, program.statements[id], values);
  for (const auto& [variable, next] : program.updates) {
    require(program.statements[variable].operation == nullptr &&
            program.statements[variable].source == Statement::kShared);
    require(values[variable].array.dtype() == values[next].array.dtype() &&
            values[variable].array.rank() == values[next].array.rank());
  }
  return values;
}

std::string find_difference(const Array& got, const Value& wanted) {
  if (!have_same_type(got, wanted.array))
    return fmt::format("it is {} {}, not {} {}", to_string(got.dtype()), to_string(got.shape()),
                       to_string(wanted.array.dtype()), to_string(wanted.array.shape()));
  const Array on_host = got.to(Device::cpu());
  ElementReader own(view_of(on_host)), right(view_of(wanted.array));
  for (std::int64_t element = 0; element < got.size(); ++element) {
    const Scalar a = own.next(), b = right.next();
    const bool is_near =
        is_inexact(got.dtype()) && (a.as<Complex>() == b.as<Complex>() ||
                                    std::abs(a.as<Complex>() - b.as<Complex>()) <= 2 * wanted.error);
    if (a != b && !is_near && !(a.is_nan() && b.is_nan()))
      return fmt::format("element {} is {}, not {} within {:.3g}", element, to_string(a), to_string(b),
                         2 * wanted.error);
  }
  return {};
}

}  // namespace fuzz
