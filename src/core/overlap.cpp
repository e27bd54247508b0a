// Whether views have memory in common.
#include <algorithm>
#include <cstdlib>
#include <functional>
#include <map>

#include "core/array.hpp"

namespace symx {
namespace {

/// The lowest address, and the one past the highest.
std::pair<std::intptr_t, std::intptr_t> bounds_of(const View& view) {
  const Reach reach = reach_of(view.shape, view.strides);
  const auto first = reinterpret_cast<std::intptr_t>(view.data);
  const int bytes = size_bytes(view.dtype);
  return {first + reach.lowest * bytes, first + (reach.highest + 1) * bytes};
}

/// For each length of step, from the longest, how many may be taken.
using Steps = std::map<std::int64_t, std::int64_t, std::greater<>>;

/// Blocks of one array leave a few choices for each step. The problem is hard in general, so it may give up.
bool can_reach(std::int64_t distance, Steps::const_iterator step, Steps::const_iterator end, int& patience) {
  if (step == end) return distance == 0;
  const auto [length, most] = *step++;
  std::int64_t rest = 0;
  for (auto later = step; later != end; ++later) rest += later->first * later->second;
  for (std::int64_t count = std::min(most, distance / length);
       count >= 0 && distance - count * length <= rest && --patience > 0; --count) {
    if (can_reach(distance - count * length, step, end, patience)) return true;
  }
  return false;
}

}  // namespace

bool View::overlaps(const View& other) const {
  if (device != other.device || size() == 0 || other.size() == 0) return false;
  const auto [begin, end] = bounds_of(*this);
  const auto [other_begin, other_end] = bounds_of(other);
  return begin < other_end && other_begin < end;
}

// A byte of one, counted up from its lowest, is a byte of the other, counted down from its highest.
bool View::shares_elements(const View& other) const {
  if (!overlaps(other)) return false;
  Steps steps;
  for (const View* view : {this, &other}) {
    const int bytes = symx::size_bytes(view->dtype);
    steps[1] += bytes - 1;
    for (std::size_t axis = 0; axis < view->shape.size(); ++axis) {
      if (view->strides[axis] != 0) steps[std::abs(view->strides[axis]) * bytes] += view->shape[axis] - 1;
    }
  }
  int patience = 100000;
  return can_reach(bounds_of(other).second - 1 - bounds_of(*this).first, steps.begin(), steps.end(),
                   patience);
}

bool View::repeats_elements() const {
  if (size() == 0) return false;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && strides[axis] == 0) return true;
  }
  return reach_of(shape, strides).span() < size();
}

}  // namespace symx
