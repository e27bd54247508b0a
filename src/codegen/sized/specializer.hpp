// Turns the nodes of a graph, or of one loop's body, into sized ones.
#pragma once

#include <map>
#include <set>

#include "codegen/sized/builder.hpp"
#include "codegen/sized/products.hpp"
#include "codegen/sized/updates.hpp"
#include "graph/ir/loop.hpp"

namespace symx {

class Specializer {
 public:
  /// What the graph and all its bodies share.
  struct Call {
    Call(const Graph& graph, const Signature& given, const Target& machine);

    /// The results of a loop that something reads.
    struct Wanted {
      std::set<std::size_t> finals;
      std::map<std::size_t, Sizes> stacks;
    };

    const Signature& signature;
    const Target& target;
    CallShapes shapes;
    NodeMap<int> variables;
    NodeMap<Wanted> wanted;
    std::vector<IndexCheck> checks;
    std::vector<Formula> formulas;
  };

  /// The outer nodes that a loop's body reads from memory, numbered as sources from `first_source`.
  struct Imports {
    int first_source;
    std::vector<NodeId> nodes;
  };

  explicit Specializer(Call& call)
      : call_(call), updater_(builder_, call.target, call.signature.overwrites, false) {}
  /// The body of a lane loop keeps all its values in registers. `overwritten` lists sources.
  Specializer(Specializer& outer, Scope scope, Imports& imports, bool in_registers,
              std::vector<int> overwritten = {})
      : call_(outer.call_),
        outer_(&outer),
        scope_(scope),
        imports_(&imports),
        in_registers_(in_registers),
        updater_(builder_, call_.target, std::move(overwritten), in_registers) {}

  void convert_all(std::span<const Var> roots);
  Shaped value_of(const Var& var);
  /// Notes the scatters, if the result is nothing but a chain of them over the variable.
  void note_overwriting(const Var& result, const Var& variable);
  void add_result(const Shaped& value);
  SizedGraph take();

 private:
  class LoopSpecializer;

  struct LoopValues {
    std::vector<Shaped> finals;
    std::map<std::size_t, Shaped> stacks;
  };

  bool owns(const Node& node) const { return outer_ == nullptr || node.is_within(scope_); }
  Shaped convert(const Var& var);
  Shaped sum_to(const Shaped& operand, const Sizes& shape);
  Shaped check_index(const Node& node, int axis, const Shaped& indices);
  Shaped require(const Node& node, const Shaped& value, const Shaped& holds);
  Shaped choose(const Node& node, const Sizes& shape);
  Shaped load_constant(const Array& value, const Sizes& shape);
  Shaped load_variable(const Node& node, const Sizes& shape);
  Shaped apply(const Permute& permute, const Shaped& operand, const Sizes& shape);
  ProductRequest::Scaling scaling(const Var& var);
  Shaped contract(const Node& node, const std::vector<Shaped>& operands, const Sizes& shape);

  // These are in routines.cpp.
  Shaped apply_formula(const Node& node, const std::vector<Shaped>& operands, const Sizes& shape);
  Shaped routine_result(const Node& node, const std::vector<Shaped>& operands, const Sizes& shape);
  std::vector<Shaped> call_routine(const Node& node, const std::vector<Shaped>& operands, const Sizes& batch);

  // These are in loops/specialize_loop.cpp.
  LoopValues convert_loop(const Node& node);
  Shaped import(const Var& var);
  Shaped row(const Shaped& array, const Shaped& position, const Sizes& shape);

  Call& call_;
  Specializer* outer_ = nullptr;
  Scope scope_ = 0;
  Imports* imports_ = nullptr;
  bool in_registers_ = false;
  SizedGraph sized_;
  SizedBuilder builder_{sized_};
  Updater updater_;
  NodeMap<bool> overwriting_;
  NodeMap<Shaped> values_;
  NodeMap<LoopValues> loops_;
  /// The calls so far, by their first operand, each with the node that asked for it and its results.
  NodeMap<std::vector<std::pair<const Node*, std::vector<Shaped>>>> calls_;
  std::set<NodeId> claimed_;
};

}  // namespace symx
