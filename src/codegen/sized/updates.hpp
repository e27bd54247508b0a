// Decides how each change to an array is made: by a choice at every element, which fuses, or in place.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "codegen/sized/builder.hpp"

namespace symx {

class Updater {
 public:
  /// `overwritten` lists the sources whose memory results may take over. In registers, nothing is in place.
  Updater(SizedBuilder& builder, const Target& target, std::vector<int> overwritten, bool in_registers)
      : builder_(builder),
        target_(target),
        overwritten_(std::move(overwritten)),
        in_registers_(in_registers) {}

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
  Shaped at_each_position(const Request& request, std::size_t axis);
  Shaped last_writer_wins(const Request& request);
  Shaped in_double_precision(Request request);
  Shaped as_link(Shaped value, std::int64_t length);
  Hazards hazards_of(NodeId id);

  SizedBuilder& builder_;
  const Target& target_;
  std::vector<int> overwritten_;
  bool in_registers_;
  std::vector<Hazards> hazards_;
  std::map<NodeId, std::int64_t> chain_lengths_;  // of the changes that led to each node
};

}  // namespace symx
