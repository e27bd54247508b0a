// Builds loops, branches, batches and draws either as symx's own or as the plain graphs that they stand for.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/arrays.hpp"

namespace tests {

Shape joined(Shape front, const Shape& back);

/// Each method is symx's function of that name, and also takes the sizes that unrolling needs.
class ControlForm {
 public:
  using Vars = sx::Vars;
  using Body = std::function<Vars(const Vars&)>;

  /// The results that a scan or a batch stacks: their leading axes, and the shape of each after those.
  struct Stacks {
    Shape leading;
    std::vector<Shape> rows;
    /// Of the results, where there are no rows to tell it.
    DType dtype = DType::float64;

    std::vector<Shape> shapes() const;
  };

  explicit ControlForm(bool unrolls) : unrolls_(unrolls) {}

  Vars repeat(int most, const Var& steps, Vars state,
              const std::function<Vars(const Vars&, const Var&)>& body);
  Vars while_loop(int most, Vars state, const std::function<Var(const Vars&)>& condition, const Body& body);
  sx::Step scan(const Stacks& stacks, const Vars& state, const Vars& sequences,
                const std::function<sx::Step(const Vars&, const Vars&)>& body, sx::Direction direction);
  sx::Step scan_n(const Stacks& stacks, const Var& steps, Vars state,
                  const std::function<sx::Step(const Vars&, const Var&)>& body, sx::Direction direction);
  Vars ifelse(const Var& condition, const Vars& if_true, const Vars& if_false) const;
  Vars vmap(const Stacks& stacks, const Body& body, const Vars& arguments);
  Vars vectorize(const Stacks& stacks, const Body& body, Vars arguments, const std::vector<Shape>& cores,
                 const std::string& signature);

  /// The first draw of a new stream, at its first call.
  Var draw(std::uint64_t seed, bool is_normal, const Shape& shape, DType dtype);
  /// Takes those streams back to their first call.
  void restart_draws() const;

  /// The index where `runs` holds. Elsewhere, where no check may fire, it is out of range unless unrolled.
  Var trap(const Var& index, const Var& runs) const;

 private:
  template <class Action>
  auto at_position(std::int64_t position, const Action& action);

  bool unrolls_;
  std::vector<std::uint64_t> open_;
  std::vector<std::pair<sx::RandomStream, std::uint64_t>> streams_;
};

}  // namespace tests
