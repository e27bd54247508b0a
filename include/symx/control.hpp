// Loops, branches and batching.
//
// A body runs while the graph is built, not at each step, and may capture any outer Var. The Vars that it is
// given, and those that follow from them, mean nothing outside it.
#pragma once

#include <functional>
#include <initializer_list>
#include <string_view>

#include "symx/export.hpp"
#include "symx/var.hpp"

namespace symx {

// Each entry of a loop's state keeps its dtype and shape. One that starts as a plain number takes the dtype
// that the body gives it, and the body then runs more than once to find that.

/// The state after `steps` steps, which count from 0. `steps` is an integer scalar, and may be data.
SYMX_API Vars repeat(In steps, const Vars& state,
                     const std::function<Vars(const Vars& state, const Var& step)>& body);

/// The first state for which the condition, a scalar, is false.
SYMX_API Vars while_loop(const Vars& state, const std::function<Var(const Vars&)>& condition,
                         const std::function<Vars(const Vars&)>& body,
                         detail::Location location = detail::Location::here());

/// A scan's body returns the next state and this step's outputs. The scan returns the last state, and each
/// output stacked on axis 0.
struct Step {
  Vars state;
  Vars outputs;
};

/// In reverse a scan visits the last position first. Row i of an output always comes from position i.
enum class Direction { forward, reverse };

/// One step for each position along axis 0 of the sequences, which must be equally long.
SYMX_API Step scan(const Vars& state, const Vars& sequences,
                   const std::function<Step(const Vars& state, const Vars& items)>& body,
                   Direction direction = Direction::forward,
                   detail::Location location = detail::Location::here());

/// A scan over the positions below `steps`. That is an extent, so it follows from shapes and scalar inputs.
SYMX_API Step scan_n(In steps, const Vars& state,
                     const std::function<Step(const Vars& state, const Var& step)>& body,
                     Direction direction = Direction::forward);

// These compute only the branch taken, and make only its checks. Dtypes promote as in `where`, and a branch
// of lower rank broadcasts to the other. Otherwise their shapes must be equal, unless the condition follows
// from shapes and scalar inputs.
SYMX_API Var ifelse(In scalar_condition, In if_true, In if_false);
SYMX_API Vars ifelse(In scalar_condition, const Vars& if_true, const Vars& if_false);
SYMX_API Vars ifelse(In scalar_condition, std::initializer_list<Var> if_true,
                     std::initializer_list<Var> if_false);

/// The body's results for each position along axis 0 of the arguments, which must be equally long.
SYMX_API Vars vmap(const std::function<Vars(const Vars&)>& body, const Vars& arguments,
                   detail::Location location = detail::Location::here());

/// Applies a body written for scalars, or for the core shapes of a signature such as "(m,n),(n,p)->(m,p)",
/// across arguments whose other axes broadcast.
SYMX_API Vars vectorize(const std::function<Vars(const Vars&)>& body, const Vars& arguments,
                        std::string_view signature = {},
                        detail::Location location = detail::Location::here());

}  // namespace symx
