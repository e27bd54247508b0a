// The user's own checks.
#include "graph/ops/build.hpp"
#include "symx/debug.hpp"
#include "symx/ops/layout.hpp"

namespace symx {

Var assert_that(In value, In condition, std::string_view message) {
  const OriginScope scope("assert_that", value);
  const std::string complaint =
      message.empty() ? fmt::format("{} does not hold.", describe(condition.var())) : std::string(message);
  // The planner would decide a scalar: with a plan for each value of an input, and even where only a shape is
  // needed.
  Var holds = convert_to(condition.var(), DType::boolean);
  if (holds.rank() == 0) holds = expand_dims(holds, 0);
  return make_node(Require{failure_at<ValueError>(OriginScope::current(), complaint)},
                   {as_strong(value.var()), holds});
}

}  // namespace symx
