// The caller's memory that `into` writes results to.
#include "runtime/destinations.hpp"

#include <algorithm>

#include "runtime/transfer.hpp"

namespace symx {
namespace {

bool same_elements(const View& a, const View& b) {
  return a.data == b.data && a.dtype == b.dtype && a.size() == b.size() && a.is_row_major() &&
         b.is_row_major();
}

}  // namespace

bool kernels_can_write(const View& memory, Device device) {
  return memory.device == device && memory.is_row_major() &&
         (!device.is_gpu() || reinterpret_cast<std::uintptr_t>(memory.data) % 16 == 0);
}

Destinations::Destinations(const Definition& definition, std::pmr::vector<Place> places)
    : definition_(definition), places_(std::move(places)), orders_(places_.get_allocator()) {
  const Origin& origin = definition.origin;
  if (places_.size() != definition.output_count) {
    fail_at<TypeError>(origin, "into needs one destination for each of the {} outputs, but has {}.",
                       definition.output_count, places_.size());
  }
  for (std::size_t i = 0; i < places_.size(); ++i) {
    const Var& output = definition.graph.results[i];
    if (!places_[i].writable) {
      fail_at<ValueError>(origin, "destination {} is a view of const data.", i + 1);
    }
    if (view(i).repeats_elements())
      fail_at<ValueError>(origin, "destination {} has the strides {}, so its elements overlap.", i + 1,
                          to_string(view(i).strides));
    if (view(i).dtype != output.dtype()) {
      fail_at<TypeError>(origin, "destination {} holds {}, but the output {} is {}. Use cast on the output.",
                         i + 1, to_string(view(i).dtype), describe(output), to_string(output.dtype()));
    }
  }
}

void Destinations::reorder() {
  for (std::size_t i = 0; i < places_.size(); ++i) {
    View& place = places_[i].view;
    if (place.is_row_major() || std::ssize(place.shape) != definition_.graph.results[i].rank()) continue;
    Shape order = memory_order(place.shape, place.strides);
    if (std::is_sorted(order.begin(), order.end())) continue;
    place = place.permuted(order);
    orders_.resize(places_.size());
    orders_[i] = std::move(order);
  }
}

bool Destinations::shares_elements(const View& memory) const {
  return std::ranges::any_of(places_, [&](const Place& place) { return place.view.shares_elements(memory); });
}

void Destinations::route(std::span<const Bound> arguments, Device device, std::span<int> overwrites) {
  for (std::size_t i = 0; i < places_.size(); ++i) {
    const View& place = view(i);
    bool writable = kernels_can_write(place, device);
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
  return std::ranges::any_of(places_,
                             [&](const Place& place) { return symx::needs_staging(device, place.view); });
}

void Destinations::prepare(const Settings& settings) const {
  for (const Place& place : places_) prepare_copy_into(place.view, settings);
}

void Destinations::check_shape(std::size_t output, const Shape& shape) const {
  if (places_[output].flat ? view(output).size() == element_count(shape) : view(output).shape == shape)
    return;
  const auto as_given = [&](const Shape& extents) {
    Shape given = extents;
    for (std::size_t k = 0; !orders_.empty() && k < orders_[output].size(); ++k)
      given[orders_[output][k]] = extents[k];
    return to_string(given);
  };
  fail_at<ShapeError>(definition_.origin, "destination {} has the shape {}, but the output {} has {}.",
                      output + 1, as_given(view(output).shape), describe(definition_.graph.results[output]),
                      as_given(shape));
}

void Destinations::deliver(std::size_t output, const Array& value) const {
  View place = view(output);
  if (places_[output].flat)
    place = {place.data, place.dtype, place.device, value.shape(), row_major_strides(value.shape())};
  copy_into(view_of(value), place);
}

}  // namespace symx
