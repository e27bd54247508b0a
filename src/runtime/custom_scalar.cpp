// The user's own operation on single elements. It is here because even the interpreter must compile it.
#include "runtime/custom_scalar.hpp"

#include "core/support.hpp"
#include "graph/ops/build.hpp"
#include "symx/function.hpp"

namespace symx {
namespace {

bool is_identifier(const std::string& name) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto may_be_in_one = [&](char c) {
    return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  };
  return !name.empty() && !is_digit(name[0]) && std::all_of(name.begin(), name.end(), may_be_in_one);
}

Var apply_code(const std::shared_ptr<const ScalarCode>& code, const Vars& operands) {
  return make_routine(
      {.kind = RoutineSpec::kUserScalar, .ranks = std::vector(operands.size(), 0), .scalar = code}, operands,
      {{operands[0].dtype(), {}}})[0];
}

Array compile_and_evaluate(const std::shared_ptr<const ScalarCode>& code, Values operands) {
  const Vars inputs = collect(operands, [](const Array& x) { return tensor(x.dtype(), x.rank()); });
  return function(inputs, apply_code(code, inputs), {.flags = "device=cpu,mode=fast_run"}).call(operands)[0];
}

}  // namespace

std::shared_ptr<const ScalarCode> make_scalar_code(CustomScalar::Definition definition) {
  if (definition.name.empty()) definition.name = "custom_scalar";
  if (definition.parameters.empty() || definition.expression.empty())
    fail<ValueError>("CustomScalar: {} needs an expression, and at least one parameter.", definition.name);
  for (const std::string& name : definition.parameters) {
    if (!is_identifier(name) || name == "T" ||
        std::count(definition.parameters.begin(), definition.parameters.end(), name) > 1)
      fail<ValueError>(
          "CustomScalar: {} cannot have a parameter '{}'. "
          "Each needs a name of its own, as in C, other than T.",
          definition.name, name);
  }
  return std::make_shared<ScalarCode>(ScalarCode{std::move(definition), compile_and_evaluate});
}

CustomScalar::CustomScalar(Definition definition) : code_(make_scalar_code(std::move(definition))) {}

Var CustomScalar::apply(const Vars& operands, Location location) const {
  const OriginScope scope(lasting_name(code_->name), location);
  if (operands.size() != code_->parameters.size())
    reject<TypeError>("it takes {} operands, not {}.", code_->parameters.size(), operands.size());
  DType dtype = common_dtype(operands);
  if (is_complex(dtype)) reject<TypeError>("it takes no complex numbers. Pass their parts.");
  dtype = code_->takes_integers ? promote_with_number(dtype, Kind::integer) : inexact_dtype(dtype);
  return apply_code(code_, collect(operands, [&](const Var& x) { return convert_to(x, dtype); }));
}

}  // namespace symx
