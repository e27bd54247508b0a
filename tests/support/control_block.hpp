// One body of a random program. Its choices follow from its seed and the shapes in scope alone, so each step
// of an unrolled loop, and each time that symx traces a body, builds the same thing.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/control_program.hpp"

namespace tests {

/// Each kind also has the operations of those before it.
enum class BodyKind { elementwise, small_arrays, tables, mixing };

/// A node, its shape at the call, and its name in the recipe.
struct Value {
  Var var;
  Shape shape;
  std::string name;

  int rank() const { return static_cast<int>(shape.size()); }
};
using Values = std::vector<Value>;

/// What all the blocks of a program share.
struct BlockContext {
  ControlProgram& program;
  ControlForm* form;
  BodyKind kind;
  /// By a random number, which a block draws again when it is replayed.
  std::map<int, Value> inputs{};
  std::string input_lines{};
};

class Block {
 public:
  /// `copies` bounds how often unrolling may repeat a nested body, and `depth` the levels of nesting.
  Block(BlockContext& context, std::uint64_t seed, int copies, int depth);

  /// Grows the outermost block from an input of this shape, and returns its results.
  Values grow_program(const Shape& lanes);
  /// The same for a block that is one vmap over an input of this shape.
  Values grow_ensemble(const Shape& shape);
  const std::string& text() const { return text_; }

 private:
  using Vars = sx::Vars;

  // Values, in control_block.cpp.
  int new_seed() { return random_.between(0, 1 << 30); }
  Value input(const Array& argument);
  Value real_input(const Shape& shape);
  Value integer_input(int value);
  /// Names a value. `with` are the operands that the text calls a and b.
  Value keep(const Var& var, const Shape& shape, const std::string& text, const Values& with = {});
  Value pick();
  /// An old value or an input that broadcasts to the shape.
  Value partner(const Shape& shape);
  /// Something that follows from x and broadcasts to the shape.
  Value adapted(const Value& x, const Shape& shape);
  /// An integer from 0 to `most`, for each element of x.
  Value integer_from(const Value& x, int most);
  Value scalar_integer(int most);
  Value scalar_condition();
  void grow();
  void add_arithmetic(int count);
  Value map(const Value& x);
  Value use_last_axis(const Value& x);
  Value look_up(const Value& x);
  Value mix(const Value& x);
  /// Values of these shapes, which between them use all that the block has made.
  Values results(const std::vector<Shape>& shapes);

  // Nesting, in control_nesting.cpp.
  /// The body of a loop, a branch or a batch.
  struct Nested;
  void add_control();
  int choose_count();
  Values choose_state();
  std::vector<Shape> choose_rows(const Values& models, std::int64_t count);
  Value mapped_argument(const Shape& leading, const Shape& core);
  void keep_results(const std::string& head, const std::string& body, const Vars& vars,
                    const std::vector<Shape>& shapes);
  void add_repeat();
  void add_while();
  void add_scan();
  void add_ifelse();
  void add_vmap(int most_rows);
  void add_vectorize();
  void add_derivative();

  BlockContext& context_;
  Random random_;
  int copies_;
  int depth_;
  /// The floating values in scope. Those from `first_own_` on are this block's.
  Values values_;
  std::size_t first_own_ = 0;
  Values unused_;
  /// The steps and counters in scope.
  Values integers_;
  /// True wherever this block runs, though no optimiser can tell.
  std::optional<Var> runs_;
  int names_ = 0;
  std::string text_;
};

sx::Vars vars_of(const Values& values);
std::vector<Shape> shapes_of(const Values& values, int first_axis = 0);
std::string names_of(const Values& values);
/// The axes from `first` up to `last`.
Shape part_of(const Shape& shape, int first, int last);

}  // namespace tests
