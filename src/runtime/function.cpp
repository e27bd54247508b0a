// The public face of functions and their results.
#include "symx/function.hpp"

#include <ostream>

#include "core/support.hpp"
#include "runtime/callable.hpp"

namespace symx {

const Array& Outputs::operator[](std::size_t position) const& {
  if (position >= count())
    fail<IndexError>("there is no output {}: the function has {}, numbered from 0.", position, count());
  return arrays_[position];
}

const Array& Outputs::only() const {
  if (count() != 1) fail<TypeError>("the function has {} outputs, not one. Choose one with [].", count());
  return arrays_[0];
}

std::ostream& operator<<(std::ostream& stream, const Outputs& outputs) {
  for (std::size_t i = 0; i < outputs.count(); ++i) stream << (i > 0 ? "\n" : "") << outputs[i];
  return stream;
}

const detail::Callable& Function::callable() const {
  if (!callable_) fail<ValueError>("this Function holds no graph. Assign the result of function(...) to it.");
  return *callable_;
}

Outputs Function::run(std::span<const detail::Passed> arguments) const { return callable().call(arguments); }

Outputs Function::call(std::span<const Array> arguments) const {
  return run(collect(arguments, detail::pass<Array>));
}

void Function::run_into(std::span<const Destination> destinations,
                        std::span<const detail::Passed> arguments) const {
  callable().call_into(destinations, arguments);
}

std::string Function::explain_for(std::span<const detail::Passed> arguments) const {
  return callable().explain(arguments);
}
std::string Function::source_for(std::span<const detail::Passed> arguments) const {
  return callable().source(arguments);
}

std::string Function::dot_for(std::span<const detail::Passed> arguments) const {
  return callable().dot(arguments);
}

std::vector<Shared> Function::shared_variables() const {
  const Definition& definition = callable().definition();
  Vars variables = definition.graph.variables;
  std::erase_if(variables,
                [](const Var& var) { return node_of(var).is_one_of<Input>() || node_of(var).is_stream(); });
  return collect(variables, detail::VarAccess::as_shared);
}

Function function(const Vars& inputs, const Vars& outputs, const Options& options, Location location) {
  const OriginScope scope("function", location);
  const Settings settings = with_flags(*current_settings(), options.flags, "Options::flags");
  return Function(
      std::make_shared<detail::Callable>(define(inputs, outputs, options, settings), options.flags));
}

Function function(const Vars& inputs, In output, const Options& options) {
  return function(inputs, Vars{output.var()}, options, output.location());
}

Function function(const Vars& inputs, std::initializer_list<Var> outputs, const Options& options,
                  Location location) {
  return function(inputs, Vars(outputs), options, location);
}

Outputs eval(std::initializer_list<Var> outputs, Location location) {
  return function({}, outputs, {}, location)();
}

Array eval(In output) { return eval({output.var()}, output.location()); }

}  // namespace symx
