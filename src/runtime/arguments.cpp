// Checks a call's arguments against the inputs, and brings them to the device.
#include "runtime/arguments.hpp"

#include "core/counters.hpp"
#include "core/support.hpp"
#include "graph/ir/shape_scope.hpp"
#include "runtime/backend.hpp"
#include "runtime/transfer.hpp"

namespace symx {
namespace {

View view_of_range(const detail::Passed& range) {
  return {static_cast<std::byte*>(const_cast<void*>(range.data)),
          range.dtype,
          Device::cpu(),
          {range.length},
          {1}};
}

template <class E>
[[noreturn]] void refuse(const Definition& definition, std::size_t position, const std::string& problem) {
  fail_at<E>(definition.origin, "argument {}, for {}: {}", position + 1,
             describe(definition.graph.variables[position]), problem);
}

Scalar checked_number(const Definition& definition, std::size_t position, const detail::Passed& argument,
                      const Settings& settings) {
  const Node& input = node_of(definition.graph.variables[position]);
  const Scalar number = Scalar::load(argument.data, argument.dtype);
  if (!input.shape.empty()) {
    refuse<TypeError>(definition, position,
                      fmt::format("the number {} is given where rank {} is needed.", to_string(number),
                                  input.shape.size()));
  }
  if (number.dtype() == input.dtype) return number;
  const auto problem = number_misfit(number, input.dtype);
  if (problem && !(settings.allow_input_downcast && number.fits(input.dtype)))
    refuse<TypeError>(definition, position, *problem);
  return number.cast(input.dtype);
}

const View& checked_array(const Definition& definition, std::size_t position, const View& view,
                          const Settings& settings) {
  const Node& input = node_of(definition.graph.variables[position]);
  if (const auto problem = array_misfit(view, input, settings))
    refuse<TypeError>(definition, position, *problem);
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (input.shape[axis] == dynamic || input.shape[axis] == view.shape[axis]) continue;
    refuse<ShapeError>(definition, position,
                       fmt::format("the shape {} is given where {} is needed.", to_string(view.shape),
                                   shape_text(sizes_of(input.shape))));
  }
  return view;  // NOLINT(bugprone-return-const-ref-from-parameter): used within the same expression
}

}  // namespace

std::optional<std::string> number_misfit(const Scalar& number, DType wanted) {
  if (kind_of(number.dtype()) <= kind_of(wanted) && number.fits(wanted)) return std::nullopt;
  return fmt::format("the {} number {} does not fit {}.", to_string(number.dtype()), to_string(number),
                     to_string(wanted));
}

std::optional<std::string> array_misfit(const View& view, const Node& variable, const Settings& settings) {
  if (view.shape.size() != variable.shape.size()) {
    return fmt::format("the shape {} is given where rank {} is needed.", to_string(view.shape),
                       variable.shape.size());
  }
  if (view.dtype == variable.dtype || settings.allow_input_downcast ||
      widens_safely(view.dtype, variable.dtype))
    return std::nullopt;
  return fmt::format(
      "{0} is given where {1} is needed, which could lose data. Pass {1}, or set allow_input_downcast=true.",
      to_string(view.dtype), to_string(variable.dtype));
}

std::pmr::vector<Bound> bind_arguments(const Definition& definition,
                                       std::span<const detail::Passed> arguments, const Settings& settings,
                                       std::pmr::memory_resource* memory) {
  if (arguments.size() != definition.input_count) {
    const auto names = collect(std::span(definition.graph.variables).first(definition.input_count),
                               [](const Var& v) { return describe(v); });
    fail_at<TypeError>(definition.origin, "it takes {} argument{} ({}), but the call has {}.", names.size(),
                       names.size() == 1 ? "" : "s", join(names), arguments.size());
  }
  std::pmr::vector<Bound> bound(memory);
  bound.reserve(definition.graph.variables.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const detail::Passed& argument = arguments[i];
    const Node& input = node_of(definition.graph.variables[i]);
    if (argument.array != nullptr) {
      bound.emplace_back(checked_array(definition, i, view_of(*argument.array), settings), input);
    } else if (argument.length >= 0) {
      bound.emplace_back(checked_array(definition, i, view_of_range(argument), settings), input);
    } else {
      bound.emplace_back(checked_number(definition, i, argument, settings), input);
    }
  }
  return bound;
}

std::byte* Bound::data() const {
  return number_ ? reinterpret_cast<std::byte*>(const_cast<std::uint64_t*>(number_->bits().data()))
                 : view_.data;
}

View Bound::view() const {
  View view = view_;
  view.data = data();
  return view;
}

Scalar Bound::scalar() const {
  if (view_.device.is_gpu()) return Scalar::load(view_of(on_host()).data, variable_->dtype);
  return Scalar::load(data(), view_.dtype).cast(variable_->dtype);
}

bool Bound::travels_by_value(Device device) const {
  return device.is_gpu() && !view_.device.is_gpu() && view_.size() == 1 &&
         (variable_->is_one_of<Input>() || variable_->is_stream());
}

bool Bound::must_be_copied(Device device) const {
  return view_.dtype != variable_->dtype || view_.device != destination(device);
}

bool Bound::is_aligned(Device device) const {
  return !device.is_gpu() || view_.device != device || must_be_copied(device) ||
         reinterpret_cast<std::uintptr_t>(view_.data) % 16 == 0;
}

bool Bound::can_scale() const {
  if (!is_host_scalar()) return false;
  const Scalar value = scalar();
  return value.is_finite() && value.as<bool>();
}

void Bound::move_to(Device device, MemoryPool* mapped) {
  if (!must_be_copied(device)) return;
  const std::int64_t bytes = view_.size() * size_bytes(variable_->dtype);
  if (mapped != nullptr && !view_.device.is_gpu() && !travels_by_value(device) && bytes <= kMostMappedBytes) {
    Array copy = allocate(variable_->dtype, view_.shape, *mapped);
    View on_host = view_of(copy);
    on_host.device = Device::cpu();
    copy_into(view(), on_host);
    totals.bytes_to_device += bytes;
    holder_ = std::move(copy);
  } else {
    holder_ = copy_to(view(), destination(device), variable_->dtype);
  }
  view_ = view_of(holder_);
  number_.reset();
}

Array Bound::on_host() const { return copy_to(view(), Device::cpu(), variable_->dtype); }

}  // namespace symx
