// The user's own checks.
#include "graph/ops/build.hpp"
#include "symx/debug.hpp"

namespace symx {

Var assert_that(In value, In condition, std::string_view message) {
  const OriginScope scope("assert_that", value);
  const std::string complaint =
      message.empty() ? fmt::format("{} does not hold.", describe(condition.var())) : std::string(message);
  // Hidden from the planner, which would otherwise make a plan for each value of a scalar input in it.
  const Var holds = make_node(Opaque{}, {convert_to(condition.var(), DType::boolean)});
  return make_node(Require{failure_at<ValueError>(OriginScope::current(), complaint)},
                   {as_strong(value.var()), holds});
}

}  // namespace symx
