// Unrolls loops with C++ loops and `where`, batches by stacking rows, and draws as constants.
#include "support/control_form.hpp"

#include "support/draw_bits.hpp"
#include "support/positions.hpp"

namespace tests {
namespace {

using sx::Vars;

Vars rows_at(const Vars& arrays, const Var& position) {
  Vars rows;
  for (const Var& array : arrays) rows.push_back(array(position));
  return rows;
}

Vars stacked(const ControlForm::Stacks& stacks, const std::vector<Vars>& results) {
  Vars arrays;
  for (std::size_t k = 0; k < stacks.rows.size(); ++k) {
    Vars rows;
    for (const Vars& result : results) rows.push_back(result[k]);
    const Shape shape = joined(stacks.leading, stacks.rows[k]);
    arrays.push_back(rows.empty() ? sx::zeros(shape, stacks.dtype) : reshape(stack(rows), shape));
  }
  return arrays;
}

}  // namespace

Shape joined(Shape front, const Shape& back) {
  for (const std::int64_t extent : back) front.push_back(extent);
  return front;
}

std::vector<Shape> ControlForm::Stacks::shapes() const {
  std::vector<Shape> all;
  all.reserve(rows.size());
  for (const Shape& row : rows) all.push_back(joined(leading, row));
  return all;
}

template <class Action>
auto ControlForm::at_position(std::int64_t position, const Action& action) {
  open_.push_back(position);
  auto result = action();
  open_.pop_back();
  return result;
}

Vars ControlForm::repeat(int most, const Var& steps, Vars state,
                         const std::function<Vars(const Vars&, const Var&)>& body) {
  if (!unrolls_) return sx::repeat(steps, state, body);
  for (int step = 0; step < most; ++step)
    state = ifelse(step < steps,
                   at_position(
                       step, [&] { return body(state, step); }),
                   state);
  return state;
}

Vars ControlForm::while_loop(int most, Vars state, const std::function<Var(const Vars&)>& condition,
                             const Body& body) {
  if (!unrolls_) return sx::while_loop(state, condition, body);
  for (int step = 0; step < most; ++step)
    state = ifelse(condition(state), at_position(step, [&] { return body(state); }), state);
  return state;
}

sx::Step ControlForm::scan(const Stacks& stacks, const Vars& state, const Vars& sequences,
                           const std::function<sx::Step(const Vars&, const Vars&)>& body,
                           sx::Direction direction) {
  if (!unrolls_) return sx::scan(state, sequences, body, direction);
  const auto on_rows = [&](const Vars& now, const Var& step) { return body(now, rows_at(sequences, step)); };
  return scan_n(stacks, stacks.leading[0], state, on_rows, direction);
}

sx::Step ControlForm::scan_n(const Stacks& stacks, const Var& steps, Vars state,
                             const std::function<sx::Step(const Vars&, const Var&)>& body,
                             sx::Direction direction) {
  if (!unrolls_) return sx::scan_n(steps, state, body, direction);
  const std::int64_t count = size_of(stacks.leading);
  std::vector<Vars> outputs(count);
  for (std::int64_t done = 0; done < count; ++done) {
    const std::int64_t position = direction == sx::Direction::forward ? done : count - 1 - done;
    const sx::Step step = at_position(position, [&] { return body(state, position); });
    state = step.state;
    outputs[position] = step.outputs;
  }
  return {state, stacked(stacks, outputs)};
}

Vars ControlForm::ifelse(const Var& condition, const Vars& if_true, const Vars& if_false) const {
  if (!unrolls_) return sx::ifelse(condition, if_true, if_false);
  Vars chosen;
  for (std::size_t k = 0; k < if_true.size(); ++k)
    chosen.push_back(where(condition, if_true[k], if_false[k]));
  return chosen;
}

Vars ControlForm::vmap(const Stacks& stacks, const Body& body, const Vars& arguments) {
  if (!unrolls_) return sx::vmap(body, arguments);
  std::vector<Vars> results(size_of(stacks.leading));
  for (std::int64_t row = 0; row < std::ssize(results); ++row)
    results[row] = at_position(row, [&] { return body(rows_at(arguments, row)); });
  return stacked(stacks, results);
}

Vars ControlForm::vectorize(const Stacks& stacks, const Body& body, Vars arguments,
                            const std::vector<Shape>& cores, const std::string& signature) {
  if (!unrolls_) return sx::vectorize(body, arguments, signature);
  // With no axes to go across, draws see no open level.
  if (stacks.leading.empty()) return body(arguments);
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    const Var whole = broadcast_to(arguments[k], joined(stacks.leading, cores[k]));
    arguments[k] = reshape(whole, joined({size_of(stacks.leading)}, cores[k]));
  }
  return vmap(stacks, body, arguments);
}

Var ControlForm::draw(std::uint64_t seed, bool is_normal, const Shape& shape, DType dtype) {
  if (unrolls_) {
    const DrawSite site{.seed = seed, .open = open_};
    const auto value_at = is_normal ? normal_at : uniform_at;
    return constant(tabulated(dtype, shape, [&](std::int64_t flat) { return value_at(site, flat, dtype); }));
  }
  const sx::RandomStream stream(seed);
  streams_.emplace_back(stream, seed);
  const Vars extents(shape.begin(), shape.end());
  return is_normal ? stream.normal(extents, dtype) : stream.uniform(extents, dtype);
}

void ControlForm::restart_draws() const {
  for (const auto& [stream, seed] : streams_) stream.seed(seed);
}

Var ControlForm::trap(const Var& index, const Var& runs) const {
  return unrolls_ ? index : where(runs, index, 1'000'000);
}

}  // namespace tests
