// The shape of every node at one call.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "graph/ir/graph.hpp"
#include "graph/ir/shape_scope.hpp"

namespace symx {

/// What planning knows of one variable's value.
struct Binding {
  Shape shape;
  std::optional<Scalar> value;  // of a scalar input that planning needs
  bool moves = false;           // no extent follows from it, and the plan must serve its other values too
};

/// Inner extents up to this are compiled in, so that their loops unroll into registers.
inline constexpr std::int64_t kTinyExtent = 8;
inline bool is_tiny(const Size& extent) { return extent.is_constant() && extent.value() <= kTinyExtent; }

/// Runs every shape rule, and throws the user's shape errors. Extents 0 and 1 come out as constants, and
/// extents that the graph forces to be equal as the same Size.
class CallShapes final : public ShapeScope {
 public:
  CallShapes(const Graph& graph, std::span<const Binding> bindings, bool clamps_indices);

  /// Takes in nodes that were built since. It can go on after one of them has thrown.
  void add(const Var& root);

  Sizes shape(const Var& var) const override { return facts_.at(&node_of(var)).shape; }
  /// The value of a scalar that follows from the shapes and the bound values.
  const std::optional<Scalar>& value(const Var& var) const { return facts_.at(&node_of(var)).value; }
  /// A new symbol, equal to no other.
  Size fresh(std::int64_t value) { return Size(Size::Symbol{next_symbol_++, value}); }
  /// Where each slice that moves starts at this call, and how many steps each loop takes whose count does.
  const std::vector<std::int64_t>& offsets() const { return offsets_; }
  /// What else follows from the values that move, and must hold for another call to share the plan.
  const std::vector<std::int64_t>& assumptions() const { return assumptions_; }
  /// The count of a loop, in terms that hold for all such calls, if the host knows it.
  std::optional<Size> steps(const Node& loop) const;

  Size extent(const Var& var) override;
  bool moves(const Var& var) const override { return facts_.at(&node_of(var)).moves; }
  AxisSlice::Range moving_range(const Node& node, const AxisSlice::Range& now, std::int64_t extent) override;
  std::optional<bool> outcome(const Var& condition) override;
  std::optional<std::int64_t> trip_count(const Node& loop) override;
  bool clamps_indices() const override { return clamps_indices_; }
  Sizes variable_shape(const Node& node, const Shape& declared) override;
  Size derived(const Node& node, std::int64_t value) override { return symbol(node, -1, value); }
  void equate(const Size& a, const Size& b) override;

 private:
  struct Facts {
    Sizes shape;
    std::optional<Scalar> value;
    std::optional<Size> size;  // the value, if it is an int64 that is not negative
    bool moves = false;
  };

  void visit(const Node& node);
  std::optional<Scalar> host_value(const Node& node) const;
  Size host_size(const Node& node, std::int64_t value);
  Size symbol(const Node& node, int slot, std::int64_t value);
  Size resolve(Size size) const;

  NodeMap<Binding> bindings_;
  NodeMap<Facts> facts_;
  std::map<std::pair<std::size_t, int>, Size> symbols_;  // by node and slot
  std::map<int, Size> replaced_;                         // symbols found equal to an older one or a constant
  std::map<std::size_t, Size> offset_symbols_;           // by node
  std::vector<std::int64_t> offsets_;
  std::vector<std::int64_t> assumptions_;
  int next_symbol_ = 0;
  bool clamps_indices_;
};

/// What planning needs a variable's value for.
enum class Need : std::uint8_t {
  nothing,
  moving,  // slices, counts of steps, or conditions
  extents,
};
std::vector<Need> find_needs(const Graph& graph);

}  // namespace symx
