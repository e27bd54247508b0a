// One call's updates of shared variables that borrow the user's memory.
#include "runtime/borrowed.hpp"

#include "core/shared_cell.hpp"
#include "runtime/transfer.hpp"

namespace symx {

template <class F>
void BorrowedUpdates::for_each(const F& visit) const {
  for (std::size_t k = 0; k < definition_.updated.size(); ++k) {
    const Var& variable = definition_.graph.variables[definition_.updated[k]];
    if (const SharedCell& cell = cell_of(variable); cell.is_borrowed)
      visit(definition_.output_count + k, variable, view_of(cell.value));
  }
}

BorrowedUpdates::BorrowedUpdates(const Definition& definition, std::span<const Bound> variables,
                                 const Destinations* destinations)
    : definition_(definition), variables_(variables) {
  for_each([&](std::size_t result, const Var& variable, const View& memory) {
    if (destinations != nullptr && destinations->shares_elements(memory))
      fail_at<ValueError>(definition.origin, "a destination overlaps {}, which the call updates.",
                          describe(variable));
    for_each([&](std::size_t other_result, const Var& other, const View& other_memory) {
      if (other_result > result && memory.shares_elements(other_memory))
        fail_at<ValueError>(definition.origin, "{} and {} are both updated, but their memory overlaps.",
                            describe(variable), describe(other));
    });
  });
}

void BorrowedUpdates::route(Device device, std::span<int> overwrites) const {
  for_each([&](std::size_t result, const Var& /*variable*/, const View& memory) {
    const auto readers =
        std::ranges::count_if(variables_, [&](const Bound& value) { return memory.overlaps(value.view()); });
    if (readers > 1 || !kernels_can_write(memory, device)) overwrites[result] = Signature::kNothing;
  });
}

bool BorrowedUpdates::needs_staging(Device device) const {
  bool any = false;
  for_each([&](std::size_t /*result*/, const Var& /*variable*/, const View& memory) {
    any |= symx::needs_staging(device, memory);
  });
  return any;
}

void BorrowedUpdates::prepare(const Settings& settings) const {
  for_each([&](std::size_t /*result*/, const Var& /*variable*/, const View& memory) {
    prepare_copy_into(memory, settings);
  });
}

void BorrowedUpdates::check_shape(std::size_t result, const Shape& shape) const {
  const Var& variable = definition_.graph.variables[definition_.updated[result - definition_.output_count]];
  if (const SharedCell& cell = cell_of(variable); cell.is_borrowed && view_of(cell.value).shape != shape) {
    fail_at<ShapeError>(definition_.origin, "{} borrows memory of the shape {}, but its update has {}.",
                        describe(variable), to_string(cell.value.shape()), to_string(shape));
  }
}

void BorrowedUpdates::stage(std::span<Array> results) const {
  for_each([&](std::size_t result, const Var& /*variable*/, const View& memory) {
    Array& value = results[result];
    if (value.size() > 0 && symx::needs_staging(value.device(), memory)) value = value.to(memory.device);
  });
}

void BorrowedUpdates::deliver(std::span<const Array> results) const {
  for_each([&](std::size_t result, const Var& /*variable*/, const View& memory) {
    copy_into(view_of(results[result]), memory);
  });
}

}  // namespace symx
