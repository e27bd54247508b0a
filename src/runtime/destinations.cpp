// The caller's memory that `into` writes results to.
#include "runtime/destinations.hpp"

#include <algorithm>

#include "runtime/transfer.hpp"

namespace symx {
namespace {

bool repeats_elements(const View& view) {
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.shape[axis] > 1 && view.strides[axis] == 0) return view.size() > 0;
  }
  return false;
}

bool same_elements(const View& a, const View& b) {
  return a.data == b.data && a.dtype == b.dtype && a.size() == b.size() && a.is_row_major() &&
         b.is_row_major();
}

}  // namespace

Destinations::Destinations(const Definition& definition, std::pmr::vector<Place> places)
    : definition_(definition), places_(std::move(places)) {
  const Origin& origin = definition.origin;
  if (places_.size() != definition.output_count) {
    fail_at<TypeError>(origin, "into needs one destination for each of the {} outputs, but has {}.",
                       definition.output_count, places_.size());
  }
  for (std::size_t i = 0; i < places_.size(); ++i) {
    const Var& output = definition.graph.results[i];
    if (!detail::ArrayAccess::state(places_[i].array).writable) {
      fail_at<ValueError>(origin, "destination {} is a view of const data.", i + 1);
    }
    if (repeats_elements(view(i)))
      fail_at<ValueError>(origin, "destination {} has a stride of 0, so its elements overlap.", i + 1);
    if (view(i).dtype != output.dtype()) {
      fail_at<TypeError>(origin, "destination {} holds {}, but the output {} is {}. Use cast on the output.",
                         i + 1, to_string(view(i).dtype), describe(output), to_string(output.dtype()));
    }
  }
}

void Destinations::route(std::span<const Bound> arguments, Device device, std::span<int> overwrites) {
  for (std::size_t i = 0; i < places_.size(); ++i) {
    const View& place = view(i);
    bool writable = place.device == device && place.is_row_major() &&
                    (!device.is_gpu() || reinterpret_cast<std::uintptr_t>(place.data) % 16 == 0);
    for (std::size_t other = 0; other < places_.size(); ++other)
      writable &= other == i || !place.overlaps(view(other));
    if (!writable) continue;
    const auto overlaps = [&](const Bound& argument) {
      return !argument.must_be_copied(device) && place.overlaps(argument.view());
    };
    const auto first = std::ranges::find_if(arguments, overlaps);
    places_[i].is_direct = first == arguments.end();
    // A scalar may be a product's scale, which BLAS reads outside any kernel.
    if (std::count_if(first, arguments.end(), overlaps) == 1 && place.size() > 1 &&
        same_elements(place, first->view()))
      overwrites[i] = static_cast<int>(first - arguments.begin());
  }
}

bool Destinations::needs_staging(Device device) const {
  return std::any_of(places_.begin(), places_.end(), [&](const Place& place) {
    const View& to = view_of(place.array);
    const bool between_gpus = device.is_gpu() && to.device.is_gpu() && to.device != device;
    return between_gpus || ((device.is_gpu() || to.device.is_gpu()) && !to.is_row_major());
  });
}

void Destinations::check_shape(std::size_t output, const Shape& shape) const {
  if (places_[output].flat ? view(output).size() == element_count(shape) : view(output).shape == shape)
    return;
  fail_at<ShapeError>(definition_.origin, "destination {} has the shape {}, but the output {} has {}.",
                      output + 1, to_string(view(output).shape), describe(definition_.graph.results[output]),
                      to_string(shape));
}

void Destinations::deliver(std::size_t output, const Array& value) const {
  View place = view(output);
  if (places_[output].flat)
    place = {place.data, place.dtype, place.device, value.shape(), row_major_strides(value.shape())};
  copy_into(view_of(value), place);
}

}  // namespace symx
