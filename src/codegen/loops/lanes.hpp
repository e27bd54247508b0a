// Lane loops: those whose elements do not interact, so that each runs by itself with its state in registers.
#pragma once

#include <functional>
#include <map>

#include "codegen/kernel/elements.hpp"
#include "codegen/loops/body.hpp"

namespace symx {

struct LanePlan {
  std::optional<sized::LaneLoop> loop;
  std::string obstacle{};  // if there is none
};

/// Finds lanes for a body by trying to lower it.
LanePlan plan_lanes(const SizedGraph& outer, const std::shared_ptr<const LaneBody>& body,
                    const Target& target);

/// Adds a planned loop to its kernel, with stores for the results that have a buffer. `read` gives the
/// elements that the plan lists. Returns those that a lane holds at the end.
std::map<Evaluation, Exprs> lower_lanes(const SizedGraph& outer, NodeId loop,
                                        const std::vector<BufferId>& buffers,
                                        const std::function<Exprs(const Evaluation&)>& read, Kernel& kernel,
                                        ElementBuilder& builder);

}  // namespace symx
