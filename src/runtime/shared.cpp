// Making, reading and setting shared variables.
#include "symx/shared.hpp"

#include "core/shared_cell.hpp"
#include "runtime/arguments.hpp"
#include "runtime/transfer.hpp"

namespace symx {
namespace {

void replace_value(const Var& variable, const View& value) {
  SharedCell& cell = cell_of(variable);
  // It stays where it was given until a call needs it elsewhere.
  Array copy = copy_to(value, value.device, variable.dtype());
  const std::lock_guard lock(cell.mutex);
  std::swap(cell.value, copy);
}

}  // namespace

Shared shared(const Array& value, std::string name) {
  const OriginScope scope("shared", Location{});
  const Var variable = make_node(SharedValue{std::make_shared<SharedCell>(), value.dtype(), value.rank()});
  replace_value(variable, view_of(value));
  return detail::VarAccess::as_shared(variable.named(std::move(name)));
}

Array Shared::get_value() const {
  SharedCell& cell = cell_of(*this);
  const std::lock_guard lock(cell.mutex);
  return copy_to(view_of(cell.value), Device::cpu());
}

void Shared::set_value(const Array& value) const {
  cell_of(*this);
  if (const auto problem = array_misfit(view_of(value), node_of(*this), *current_settings())) {
    fail<TypeError>("set_value of {}: {}", describe(*this), *problem);
  }
  replace_value(*this, view_of(value));
}

void Shared::set_number(const Array& number) const {
  cell_of(*this);
  const Scalar value = Scalar::load(view_of(number).data, number.dtype());
  if (const auto problem = number_misfit(value, dtype()))
    fail<TypeError>("set_value of {}: {}", describe(*this), *problem);
  set_value(scalar_array(value.cast(dtype())));
}

}  // namespace symx
