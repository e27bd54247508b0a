// Making, reading and setting shared variables.
#include "symx/shared.hpp"

#include "core/shared_cell.hpp"
#include "runtime/arguments.hpp"
#include "runtime/transfer.hpp"

namespace symx {
namespace {

void check_same_shape(const char* operation, const Var& variable, const Shape& own, const Shape& other) {
  if (own != other)
    fail<ShapeError>("{} of {}: its shape is {}, not {}.", operation, describe(variable), to_string(own),
                     to_string(other));
}

Shared make_shared_variable(const Array& value, bool is_borrowed, std::string name) {
  const OriginScope scope("shared", Location{});
  const auto cell = std::make_shared<SharedCell>();
  cell->value = value;
  cell->is_borrowed = is_borrowed;
  return detail::VarAccess::as_shared(
      make_node(SharedValue{cell, value.dtype(), value.rank()}).named(std::move(name)));
}

}  // namespace

// A value stays where it was given until a call needs it elsewhere.
Shared shared(const Array& value, std::string name) {
  return make_shared_variable(copy_to(view_of(value), value.device()), false, std::move(name));
}

Shared shared_view(const Array& memory, std::string name) {
  return make_shared_variable(memory, true, std::move(name));
}

Array Shared::get_value() const {
  SharedCell& cell = cell_of(*this);
  const ForkDelay delay;
  const std::lock_guard lock(cell.mutex);
  return copy_to(view_of(cell.value), Device::cpu());
}

void Shared::get_value(const Array& destination) const {
  SharedCell& cell = cell_of(*this);
  const View& to = view_of(destination);
  if (to.dtype != dtype())
    fail<TypeError>("get_value of {}: it holds {}, not {}.", describe(*this), to_string(dtype()),
                    to_string(to.dtype));
  if (!detail::ArrayAccess::state(destination).writable || to.repeats_elements())
    fail<ValueError>("get_value of {}: the destination is const, or its elements overlap.", describe(*this));
  const ForkDelay delay;
  const std::lock_guard lock(cell.mutex);
  const View& from = view_of(cell.value);
  check_same_shape("get_value", *this, from.shape, to.shape);
  copy_into(from.overlaps(to) ? view_of(copy_to(from, from.device)) : from, to);
}

Shape Shared::value_shape() const {
  SharedCell& cell = cell_of(*this);
  const ForkDelay delay;
  const std::lock_guard lock(cell.mutex);
  return cell.value.shape();
}

void Shared::set_value(const Array& value) const {
  SharedCell& cell = cell_of(*this);
  if (const auto problem = array_misfit(view_of(value), node_of(*this), *current_settings())) {
    fail<TypeError>("set_value of {}: {}", describe(*this), *problem);
  }
  Array copy = copy_to(view_of(value), value.device(), dtype());
  const ForkDelay delay;
  const std::lock_guard lock(cell.mutex);
  if (!cell.is_borrowed) return std::swap(cell.value, copy);
  const OriginScope scope("set_value", Location{});
  check_writable(*this, cell.value);
  check_same_shape("set_value", *this, cell.value.shape(), copy.shape());
  copy_into(view_of(copy), view_of(cell.value));
}

void Shared::set_number(const Array& number) const {
  cell_of(*this);
  const Scalar value = Scalar::load(view_of(number).data, number.dtype());
  if (const auto problem = number_misfit(value, dtype()))
    fail<TypeError>("set_value of {}: {}", describe(*this), *problem);
  set_value(scalar_array(value.cast(dtype())));
}

}  // namespace symx
