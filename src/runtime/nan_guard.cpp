// What mode=nan_guard adds to the interpreter.
#include "runtime/nan_guard.hpp"

#include "core/array.hpp"
#include "core/support.hpp"

namespace symx {
namespace {

enum class Health : std::uint8_t { finite, infinite, nan };

Health health_of(const Scalar& number) {
  return number.is_nan() ? Health::nan : number.is_finite() ? Health::finite : Health::infinite;
}

Health worst_in(const Array& array) {
  Health worst = Health::finite;
  ElementReader reader(view_of(array));
  for (std::int64_t left = array.size(); left > 0; --left) worst = std::max(worst, health_of(reader.next()));
  return worst;
}

}  // namespace

// An element of a map answers only for its own operands, so a NaN elsewhere in them hides nothing.
void guard_against_nan(const Var& var, Values operands, const Array& value) {
  if (operands.empty() || !is_inexact(value.dtype()) || worst_in(value) == Health::finite) return;
  Health of_whole_operands = Health::finite;
  std::vector<ElementReader> readers;
  for (const Array& operand : operands) {
    if (node_of(var).is_one_of<Map>())
      readers.emplace_back(view_of(broadcast_view(operand, value.shape())));
    else
      of_whole_operands = std::max(of_whole_operands, worst_in(operand));
  }
  ElementReader results(view_of(value));
  std::vector<Scalar> own(readers.size());
  for (std::int64_t element = 0; element < value.size(); ++element) {
    Health given = of_whole_operands;
    for (std::size_t k = 0; k < own.size(); ++k)
      given = std::max(given, health_of(own[k] = readers[k].next()));
    const Health made = health_of(results.next());
    if (made <= given) continue;
    const auto texts = collect(own, [](const Scalar& number) { return to_string(number); });
    fail_at<NumericError>(node_of(var).origin, "{} made {} at element {}{}.", describe(var),
                          made == Health::nan ? "NaN" : "infinity", element,
                          own.empty() ? "" : ", from " + join(texts, " and "));
  }
}

}  // namespace symx
