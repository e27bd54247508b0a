// Grows a random graph together with arguments that fit it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/arrays.hpp"

namespace tests {

/// Further leaves are constants.
inline constexpr std::size_t kMaxInputs = 16;
inline constexpr std::size_t kMaxGraphRank = 5;

/// What is known of a node's values at the call.
struct Range {
  /// Of |re| + |im|. At least 1.
  double bound = 1;
  /// Exact graphs: every value is a multiple of 2^-fraction_bits.
  double fraction_bits = 0;
  /// Smooth graphs: how far any sound evaluation is from the true value.
  double error = 0;
};

/// A node, its shape at the call, and its position in the recipe.
struct Term {
  Var var;
  Shape shape;
  Range range;
  int id = -1;

  DType dtype() const { return var.dtype(); }
  int rank() const { return static_cast<int>(shape.size()); }
};

struct RandomGraph {
  struct State {
    sx::Shared variable;
    Array initial;
    Term next;
  };

  /// Indices, masks and slice bounds are among them, so some are not floating in any family.
  sx::Vars inputs;
  std::vector<Array> arguments;
  /// The memory that the arguments borrow.
  std::vector<Array> storage;
  std::vector<Term> outputs;
  std::vector<State> states;
  std::string recipe;
};

/// A choice of axes for a reduction.
struct Reduced {
  Shape axes;
  sx::Keep keep = sx::Keep::no;
  Shape shape;
  /// The number of elements that go into each result.
  double count = 1;
};

/// Chooses shapes, leaves and views. A family of graphs supplies the arithmetic, and tracks its ranges.
class GraphBuilder {
 public:
  explicit GraphBuilder(std::uint64_t seed);
  virtual ~GraphBuilder() = default;

  RandomGraph build();

 protected:
  virtual DType choose_dtype() = 0;
  virtual Number choose_value(DType dtype) = 0;
  virtual Range leaf_range(DType dtype) const = 0;
  /// The range after the result's rounding or wrapping. Absent if the family cannot predict such a node.
  virtual std::optional<Range> settle(DType dtype, Range range) const = 0;
  virtual void add_unary(const Term& x) = 0;
  virtual void add_binary(const Term& a, const Term& b, const Shape& shape) = 0;
  virtual std::optional<Term> add_reduction(const Term& x, const Reduced& over) = 0;
  virtual Range matmul_range(const Range& a, const Range& b, double inner, DType dtype) const = 0;
  /// Of `count` terms that may be added one by one. The default suits sums that do not round.
  virtual Range running_sum_range(const Range& term, double count, DType dtype) const;

  /// Adds a node, unless it is too large or the family declines it.
  std::optional<Term> add(const std::string& operation, const std::vector<Term>& operands, const Var& var,
                          const Shape& shape, const Range& range);
  /// An old or new node that broadcasts with the shape.
  Term partner_for(const Shape& shape);
  Random& random() { return random_; }

 private:
  struct Subscripts;

  static bool has_room_for(const Shape& shape);
  Term pick();
  Term record(const std::string& text, const Var& var, const Shape& shape, const Range& range);
  Term add_leaf(const Shape& shape);
  Array random_array(DType dtype, const Shape& shape);
  Array strided_argument(DType dtype, const Shape& shape);
  Shape shuffled_axes(int rank);
  Var extent_of(const Term& x, int axis);
  void add_step();
  void combine(const Term& a, const Term& b);
  void reduce(const Term& x);
  void multiply_matrices(const Term& a);
  void transpose_axes(const Term& x);
  void reshape_axes(const Term& x);
  void change_unit_axes(const Term& x);
  void write_parts_of_state(std::size_t position);
  void choose_updates();

  // In graph_indexing.cpp.
  void add_indexing_step(const Term& x);
  /// An input or a constant that no other step uses.
  Var side_input(const Array& value);
  /// The value as a number, a scalar input, or an offset from one of x's extents.
  Var integer(std::int64_t value, const Term& x);
  Var index_array(const Shape& shape, std::int64_t extent);
  /// Returns the slice's length.
  std::int64_t append_slice(const Term& x, int axis, Subscripts& subscripts);
  Subscripts choose_subscripts(const Term& x);
  /// A term of x's dtype that broadcasts to the shape.
  std::optional<Term> values_for(const Term& x, const Shape& shape);
  void read_part(const Term& x);
  std::optional<Term> write_part(const Term& x);
  void pad_axes(const Term& x);
  void join(const Term& x, int axis);

  Random random_;
  RandomGraph graph_;
  std::vector<Term> terms_;
  std::vector<bool> consumed_;
  int operations_ = 0;
};

}  // namespace tests
