// The caller's memory that `into` writes results to.
#pragma once

#include <span>
#include <vector>

#include "runtime/arguments.hpp"

namespace symx {

/// Whether a result of a plan for the device can lie there.
bool kernels_can_write(const View& memory, Device device);

class Destinations {
 public:
  struct Place {
    View view;
    bool writable;
    bool flat;               // takes any shape of its size
    bool is_direct = false;  // kernels write it themselves
  };

  /// Throws unless there is a writable place of the right dtype for each output.
  Destinations(const Definition& definition, std::pmr::vector<Place> places);

  /// Gives each place its axes in the order of its memory. Results must then come with theirs as `orders`
  /// says.
  void reorder();
  std::span<const Shape> orders() const { return orders_; }
  bool shares_elements(const View& memory) const;
  /// Decides which places kernels can write themselves, and notes those that are an argument's own memory.
  void route(std::span<const Bound> arguments, Device device, std::span<int> overwrites);
  /// Whether delivering results from this device needs memory, and so can fail.
  bool needs_staging(Device device) const;
  void prepare(const Settings& settings) const;
  /// Throws if the place does not fit the output.
  void check_shape(std::size_t output, const Shape& shape) const;
  /// Null if the output must be computed elsewhere and then delivered.
  std::byte* direct_address(std::size_t output) const {
    return places_[output].is_direct ? view(output).data : nullptr;
  }
  void deliver(std::size_t output, const Array& value) const;

 private:
  const View& view(std::size_t output) const { return places_[output].view; }

  const Definition& definition_;
  std::pmr::vector<Place> places_;
  std::pmr::vector<Shape> orders_;  // as in CallSite
};

}  // namespace symx
