// The public face of functions and their results.
#include "symx/function.hpp"

#include <ostream>
#include <set>

#include "core/support.hpp"
#include "graph/ir/user_code.hpp"
#include "runtime/callable.hpp"
#include "runtime/io/saved_function.hpp"

namespace symx {
namespace {

Port port_of(const Var& var) { return {var.name(), var.dtype(), node_of(var).shape}; }

std::string list_users_code(const Graph& graph) {
  std::set<std::string> texts;
  for (const Var& var : topological_order(graph.results)) {
    const auto* routine = node_of(var).as<Routine>();
    if (routine == nullptr) continue;
    if (const auto& op = routine->spec->op; op && !op->label)
      texts.insert(op->source.empty() ? fmt::format("host function {}\n", op->name)
                                      : fmt::format("code of {}\n{}\n", op->name, op->source));
    if (const auto& code = routine->spec->scalar)
      texts.insert(fmt::format("code of {}({})\n{}\n{}\n", code->name, join(code->parameters), code->preamble,
                               code->expression));
  }
  return join(texts, "");
}

}  // namespace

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

void Function::call_into(std::span<const Array> destinations, std::span<const Array> arguments) const {
  run_into(std::vector<Destination>(destinations.begin(), destinations.end()),
           collect(arguments, detail::pass<Array>));
}

void Function::compile_for(std::span<const Destination> destinations,
                           std::span<const detail::Passed> arguments) const {
  callable().compile(destinations, arguments);
}

void Function::compile_call(std::span<const Array> arguments, std::span<const Array> destinations) const {
  compile_for(std::vector<Destination>(destinations.begin(), destinations.end()),
              collect(arguments, detail::pass<Array>));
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

std::vector<Port> Function::inputs() const {
  const Definition& definition = callable().definition();
  return collect(std::span(definition.graph.variables).first(definition.input_count), port_of);
}

std::vector<Port> Function::outputs() const {
  const Definition& definition = callable().definition();
  return collect(std::span(definition.graph.results).first(definition.output_count), port_of);
}

std::vector<Shape> Function::output_shapes(std::span<const Array> arguments) const {
  return callable().output_shapes(collect(arguments, detail::pass<Array>));
}

void Function::save(const std::filesystem::path& path) const { save_function(callable(), path); }

std::string to_string(const Function& function) {
  const detail::Callable& callable = function.callable();
  const Definition& definition = callable.definition();
  std::string text;
  const auto list = [&](const char* role, const Port& port, const char* remark = "") {
    text += fmt::format("{:<7} {}: {}{}{}\n", role, port.name.empty() ? "_" : port.name,
                        to_string(port.dtype), shape_text(sizes_of(port.shape)), remark);
  };
  for (const Port& port : function.inputs()) list("input", port);
  for (const Port& port : function.outputs()) list("output", port);
  auto position = static_cast<int>(definition.input_count);
  for (const auto& [value, stream] : callable.snapshot()) {
    const Var& variable = definition.graph.variables[position];
    const char* remark = contains(definition.updated, position++) ? ", updated" : "";
    if (stream)
      text += fmt::format("random  seed {}, after {} calls\n", stream->seed, stream->calls);
    else
      list("shared", {variable.name(), value.dtype(), value.shape()}, remark);
  }
  if (!callable.flags().empty()) text += fmt::format("flags   {}\n", callable.flags());
  return text + "graph\n" + dump(definition.graph) + list_users_code(definition.graph);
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
