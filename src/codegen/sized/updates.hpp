// Decides how each change to an array is made: by a choice at every element, which fuses, or in place.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "codegen/sized/builder.hpp"

namespace symx {

class Updater {
 public:
  Updater(SizedBuilder& builder, const Signature& signature, const Target& target)
      : builder_(builder), signature_(signature), target_(target) {}

  struct Request {
    Scatter how;
    std::span<const Shaped> operands;  // as a Scatter has them
    Sizes selection;
    bool overwrites_variable;  // the array is a variable's, and the result can take its place
  };
  Shaped scatter(const Request& request);
  Shaped concatenate(int axis, std::span<const Shaped> parts, const Sizes& shape);

 private:
  /// What the computation of a node involves.
  struct Hazards {
    bool reads_changing_memory = false;
    bool can_fault = false;
  };

  Shaped choose(const Shaped& base, const Shaped& values, const Indices& target, std::optional<Op> combine);
  Shaped in_place(const Shaped& base, sized::Scatter how, std::vector<Shaped> operands,
                  bool overwrites_variable);
  Shaped last_writer_wins(const Request& request);
  Shaped in_double_precision(Request request);
  Shaped as_link(Shaped value, std::int64_t length);
  Hazards hazards_of(NodeId id);

  SizedBuilder& builder_;
  const Signature& signature_;
  const Target& target_;
  std::vector<Hazards> hazards_;
  std::map<NodeId, std::int64_t> chain_lengths_;  // of the changes that led to each node
};

}  // namespace symx
