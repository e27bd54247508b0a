// The bodies of sized loops, each a sized graph of its own. A load in one reads a slot of the loop, or after
// those, an import: a node of the graph around it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "codegen/sized/sized_graph.hpp"

namespace symx {

/// Its first slot is the step, which is only read. The states follow, and then the outputs, which are only
/// written.
struct LaneBody {
  struct Slot {
    NodeId value;                 // the next state, or the row
    std::optional<NodeId> first;  // of a state, in the outer graph
    Size rows = 0;                // of an output
    bool is_wanted = true;        // after the loop
  };

  SizedGraph graph;  // without results
  std::vector<Slot> slots;
  std::vector<NodeId> imports;
  std::optional<NodeId> count;      // in the outer graph
  std::optional<NodeId> condition;  // in place of a count
  bool backwards = false;
};

/// All that it carries is state in memory: an output is an array in which each step sets a row, and the step
/// is a counter.
struct SteppedBody {
  struct Slot {
    std::optional<NodeId> first;  // a copy in the outer graph, which nothing else reads
    bool is_computed = true;
    int next = 0;  // a result of the graph, or else the slot whose value it takes over
  };

  SizedGraph graph;
  SizedGraph test;  // of a while loop, with the condition for its result
  std::vector<Slot> slots;
  std::vector<NodeId> imports;
  std::optional<Size> steps;    // if the host knows them
  std::optional<NodeId> count;  // or else where they are, unless there is a test
  std::string why_not_lanes;
};

/// Where a result is a transpose of a lane loop's output, as under vmap, has the loop write it that way.
void write_outputs_transposed(SizedGraph& graph);

}  // namespace symx
