// Chooses the size and the kind of a random program, and builds its forms.
#include "support/control_program.hpp"

#include "support/control_block.hpp"

namespace tests {
namespace {

/// Returns the outputs, and notes their shapes and the recipe.
sx::Vars finish(const BlockContext& context, const Block& block, const Values& outputs) {
  context.program.recipe = context.input_lines + block.text();
  context.program.shapes = shapes_of(outputs);
  return vars_of(outputs);
}

}  // namespace

void build_control_program(std::uint64_t seed, ControlProgram& program) {
  Random random(seed);
  const bool prefers_float32 = random.chance(0.2);
  BlockContext context{program, nullptr, static_cast<BodyKind>(random.between(0, 3))};
  const std::int64_t n = random.chance(0.03) ? 0 : random.one_of<int>({1, 2, 3, 5, 9, 17, 17, 37, 130, 2100});
  const Shape lanes = random.one_of<Shape>({{}, {n}, {n}, {n}, {n, 3}, {2, n}});
  const int depth = random.one_of<int>({1, 2, 2, 2, 3, 3, 4}), copies = n > 130 ? 20 : 200;
  const int first_seed = random.between(0, 1 << 30);
  // Among thousands of elements, float32's rounding would tip some index or condition.
  program.dtype = prefers_float32 && n <= 130 ? DType::float32 : DType::float64;

  const auto build = [&](ControlForm& form) {
    context.form = &form;
    Block block(context, first_seed, copies, depth);
    return finish(context, block, block.grow_program(lanes));
  };
  // The unrolled form comes first, so that there is a recipe if symx's own throws.
  ControlForm unrolled(true);
  program.oracle = build(unrolled);
  program.outputs = build(program.form);
}

void build_ensemble(std::uint64_t seed, ControlProgram& program) {
  Random random(seed);
  BlockContext context{program, &program.form, static_cast<BodyKind>(random.between(0, 2))};
  const int rows = random.one_of<int>({67, 130, 515, 1100}), depth = random.between(2, 4);
  const Shape shape = random.one_of<Shape>({{rows}, {rows}, {rows, 3}, {rows, 2, 2}});
  Block block(context, random.between(0, 1 << 30), 60 * rows, depth);
  program.oracle = program.outputs = finish(context, block, block.grow_ensemble(shape));
}

}  // namespace tests
