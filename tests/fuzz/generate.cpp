// Makes random programs by trial: a statement stays if the oracle can predict it.
#include "fuzz/generate.hpp"

#include "core/dtype.hpp"
#include "core/shape.hpp"
#include "core/support.hpp"

namespace fuzz {
namespace {

constexpr int kTries = 12;

class Generator {
 public:
  explicit Generator(std::uint64_t seed)
      : random_(seed), most_elements_(one_of<int>({60, 600, 600, 6000, 20000})) {}

  Program whole(int most_operations) {
    int last = add_leaf(any_shape(), any_dtype());
    for (int left = between((most_operations + 2) / 3, most_operations); left > 0; --left)
      last = grow(chance(0.7) ? last : any_statement(), 0).value_or(last);
    choose_results();
    choose_conditions();
    return program_;
  }

  std::optional<Program> example(const Operation& operation) {
    most_elements_ = 200;
    const std::optional<int> id = try_plain(operation, add_leaf(any_shape(), any_dtype()));
    if (!id) return std::nullopt;
    program_.outputs = {*id};
    return program_;
  }

 private:
  int between(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }
  bool chance(double probability) { return between(0, 999) < 1000 * probability; }
  template <class T>
  T one_of(const std::vector<T>& choices) {
    return choices[random_() % choices.size()];
  }

  int count() const { return static_cast<int>(values_.size()); }
  int any_statement() { return between(0, count() - 1); }
  Shape shape_of(int id) const { return values_[id].array.shape(); }
  DType dtype_of(int id) const { return values_[id].array.dtype(); }

  // ---- Leaves ----

  DType any_dtype() {
    return chance(0.5) ? one_of<DType>({DType::float32, DType::float64}) : static_cast<DType>(between(0, 12));
  }

  /// Mostly tiny, or next to the edge of a vector or a tile.
  std::int64_t any_extent() {
    if (chance(0.5)) return chance(0.03) ? 0 : between(1, 9);
    return (8 << between(0, chance(0.8) ? 4 : 9)) * between(1, 3) + one_of<int>({0, 0, 1, -1, 3});
  }

  Shape any_shape() {
    for (;;) {
      std::vector<std::int64_t> shape(one_of<int>({0, 1, 1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 3, 4}));
      for (std::int64_t& extent : shape) extent = any_extent();
      if (shape.size() > 1 && chance(0.25)) shape.back() = shape[shape.size() - 2];
      const std::int64_t size = element_count(shape);
      if (size <= most_elements_ && (size * 20 > most_elements_ || chance(0.05))) return shape;
    }
  }

  /// One that some operation may want beside this one.
  Shape related_shape(const Shape& other) {
    std::vector<std::int64_t> shape(other.begin(), other.end());
    const int kind = shape.empty() ? 0 : between(0, 9);
    if (kind == 3) shape.erase(shape.begin(), shape.begin() + between(1, static_cast<int>(shape.size())));
    if (kind == 4) shape[random_() % shape.size()] = 1;
    if (kind == 5) shape[random_() % shape.size()] = any_extent();
    if (kind == 6) shape = {shape.back(), any_extent()};
    if (kind == 7) shape = {chance(0.5) ? shape[0] : any_extent()};
    if (kind == 8) shape = {};
    for (std::int64_t& extent : shape) extent = kind == 9 ? between(1, 4) : extent;
    return element_count(shape) <= 2 * std::int64_t{most_elements_} ? Shape(shape) : Shape();
  }

  int add_leaf(const Shape& shape, DType dtype) {
    using enum Statement::Source;
    return *add({.leaf = {dtype, shape, static_cast<unsigned>(between(1, 999)),
                          chance(0.4) ? static_cast<unsigned>(between(1, 999)) : 0, chance(0.12)},
                 .source = one_of<Statement::Source>({kInput, kInput, kInput, kInput, kResidentInput,
                                                      kResidentInput, kFixedInput, kFixedInput, kShared,
                                                      kShared, kConstant, kDraw})});
  }

  int partner_for(int id) {
    if (const int other = any_statement(); chance(shape_of(other) == shape_of(id) ? 0.8 : 0.3)) return other;
    return add_leaf(related_shape(shape_of(id)), chance(0.7) ? dtype_of(id) : any_dtype());
  }

  // ---- Statements ----

  std::optional<int> add(const Statement& statement) {
    try {
      values_.push_back(evaluate(program_, statement, values_));
    } catch (const Unsuitable&) {
      return std::nullopt;
    }
    program_.statements.push_back(statement);
    return count() - 1;
  }

  void keep_only(int statements) {
    program_.statements.resize(statements);
    values_.resize(statements);
  }

  Parameters any_parameters(int a) {
    const int rank = values_[a].array.rank();
    return {rank > 0 ? between(-rank, rank - 1) : 0, between(-3, 3), between(1, 5), any_dtype(),
            static_cast<Edge>(between(0, 3))};
  }

  const Operation& any_operation(int depth) {
    for (;;) {
      const Operation& operation = operations()[random_() % operations().size()];
      const int weight = operation.weight * (operation.role == Operation::kPlain ? 1 : 2 - depth);
      if (between(1, 16) <= weight) return operation;
    }
  }

  std::optional<int> try_plain(const Operation& operation, int a, std::optional<int> b = {}) {
    const std::size_t arity = operation.degrees().size();
    for (int tries = arity > 1 ? kTries : 2, before = count(); tries > 0; --tries, keep_only(before)) {
      std::vector<int> operands{a};
      while (operands.size() < arity) operands.push_back(b && chance(0.5) ? *b : partner_for(a));
      if (const auto id = add({&operation, operands, any_parameters(a)})) return id;
    }
    return std::nullopt;
  }

  /// A value like `like`, from the value `last`.
  std::optional<int> fitted(std::optional<int> last, int like) {
    if (values_[*last].error > 0) last = add({&snapping(), {*last}});
    if (last && shape_of(*last) != shape_of(like)) last = add({&fitting(false), {*last, like}});
    return last ? add({&fitting(true), {*last, like}}) : last;
  }

  std::optional<int> try_with_body(const Operation& operation, int a, int depth) {
    const bool has_state = operation.role != Operation::kMap && operation.role != Operation::kDerivative;
    if (values_[a].error > 0 || (operation.role == Operation::kDerivative && !is_inexact(dtype_of(a))))
      return std::nullopt;
    const int b = add_leaf(
        operation.role == Operation::kTwoStates || chance(0.7) ? shape_of(a) : related_shape(shape_of(a)),
        dtype_of(a));
    int last = a;
    for (int left = between(1, 4); left > 0; --left) {
      const int before = count();
      const std::optional<int> next = grow(last, depth + 1, b);
      // Most loops keep their state's shape throughout, as those of the lane and time-tile schedules do.
      const bool strays = next && has_state && shape_of(*next) != shape_of(a) && chance(0.7);
      if (strays) keep_only(before);
      left += strays ? 1 : 0;
      last = strays ? last : next.value_or(last);
    }
    const std::optional<int> body = has_state ? fitted(last, a) : last;
    if (!body) return std::nullopt;
    std::vector<int> operands{a, b};
    if (operation.degrees().size() == 3) {
      const int item = operation.role == Operation::kMap ? a : b;
      const std::int64_t rows =
          values_[item].array.size() < 20 ? one_of<int>({1, 3, 9, 17, 33}) : between(1, 4);
      operands.push_back(add_leaf(concatenated(std::vector{rows}, shape_of(item)), dtype_of(item)));
    }
    return add({&operation, operands, any_parameters(a), *body});
  }

  /// Adds an operation on `a`, which may take `b` too.
  std::optional<int> grow(int a, int depth, std::optional<int> b = {}) {
    for (int tries = kTries, before = count(); tries > 0; --tries, keep_only(before)) {
      const Operation& operation = values_[a].error > 0 && chance(0.4) ? snapping() : any_operation(depth);
      const auto id = operation.role == Operation::kPlain ? try_plain(operation, a, b)
                                                          : try_with_body(operation, a, depth);
      if (id) return id;
    }
    return std::nullopt;
  }

  // ---- The function ----

  void choose_results() {
    std::vector<bool> is_read(count());
    for (const Statement& statement : program_.statements) {
      for (const int input : statement.inputs()) is_read[input] = true;
    }
    for (int id = 0; id < count(); ++id) {
      if (!is_read[id] || chance(0.05)) program_.outputs.push_back(id);
      if (program_.statements[id].operation != nullptr ||
          program_.statements[id].source != Statement::kShared)
        continue;
      const bool keeps_shape = chance(0.8);
      for (int next = count() - 1; next >= 0; --next) {
        if (next == id || dtype_of(next) != dtype_of(id) || shape_of(next).size() != shape_of(id).size() ||
            (keeps_shape && shape_of(next) != shape_of(id)) || chance(0.2))
          continue;
        program_.updates.emplace_back(id, next);
        break;
      }
    }
  }

  void choose_conditions() {
    program_.flags =
        one_of<std::string>({"", "", "", "", "", "math=strict,", "mode=fast_compile,", "bounds=clamp,",
                             "deterministic=true,", "tape_bytes=100,", "profile=true,"}) +
        one_of<std::string>({"", "", "cpu_level=baseline,", "cpu_level=avx2,"}) +
        one_of<std::string>({"threads=1", "threads=2", "threads=7"});
    program_.way = one_of<Program::Way>(
        {Program::kCall, Program::kCall, Program::kCall, Program::kIntoColumns, Program::kSaved});
    program_.machine = chance(0.7) ? between(1, 120) : 0;
  }

  std::mt19937_64 random_;
  int most_elements_;
  Program program_;
  std::vector<Value> values_;
};

}  // namespace

Program generate(std::uint64_t seed, int most_operations) { return Generator(seed).whole(most_operations); }

std::optional<Program> generate_example(const Operation& operation, std::uint64_t seed) {
  return Generator(seed).example(operation);
}

}  // namespace fuzz
