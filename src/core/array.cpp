// The parts of Array that need no device.
#include "core/array.hpp"

#include <atomic>
#include <cstring>

#include "core/error.hpp"
#include "core/support.hpp"

namespace symx {

using detail::ArrayAccess;
using detail::ArrayState;

namespace {

struct EmptyVector {
  ArrayState state{.view = {.shape = {0}, .strides = {1}}};
};

/// Keeps the last few blocks, since `into` makes and drops a view of each vector that it is given.
template <class T>
struct Recycler {
  using value_type = T;

  Recycler() = default;
  template <class U>
  Recycler(const Recycler<U>& /*other*/) {}

  T* allocate(std::size_t /*one*/) {
    for (std::atomic<T*>& slot : kept) {
      if (T* const block = slot != nullptr ? slot.exchange(nullptr) : nullptr) return block;
    }
    return std::allocator<T>().allocate(1);
  }
  void deallocate(T* block, std::size_t /*one*/) noexcept {
    for (std::atomic<T*>& slot : kept) {
      if (T* empty = nullptr; slot == empty && slot.compare_exchange_strong(empty, block)) return;
    }
    std::allocator<T>().deallocate(block, 1);
  }
  bool operator==(const Recycler&) const = default;

  static constinit inline std::array<std::atomic<T*>, 16> kept{};
};

template <class From, class To>
void convert_elements(const View& from, const View& to) {
  OffsetWalker source(from.shape, from.strides);
  OffsetWalker target(to.shape, to.strides);
  const bool flat = from.is_row_major() && to.is_row_major();
  for (std::int64_t i = 0, size = from.size(); i < size; ++i) {
    const auto value =
        load_element<From>(from.data + (flat ? i : source.next()) * std::int64_t{sizeof(From)});
    reinterpret_cast<To*>(to.data)[flat ? i : target.next()] = convert<To>(value);
  }
}

/// Of rank 1 or more.
template <class T>
void copy_rows(View from, View to) {
  const std::size_t last = to.shape.size() - 1;
  const std::int64_t length = std::exchange(to.shape[last], 1);
  const std::int64_t from_step = from.strides[last];
  const std::int64_t to_step = to.strides[last];
  OffsetWalker source(to.shape, std::move(from.strides));
  OffsetWalker target(to.shape, to.strides);
  for (std::int64_t rows = to.size(); rows > 0; --rows) {
    const T* const in = reinterpret_cast<const T*>(from.data) + source.next();
    T* const out = reinterpret_cast<T*>(to.data) + target.next();
    if (from_step == 1 && to_step == 1) {
      std::copy_n(in, length, out);
      continue;
    }
    for (std::int64_t i = 0; i < length; ++i) out[i * to_step] = in[i * from_step];
  }
}

}  // namespace

const ArrayState& ArrayAccess::state(const Array& array) {
  return array.state_ ? *array.state_ : immortal<EmptyVector>().state;
}

Array ArrayAccess::wrap(std::shared_ptr<const ArrayState> state) {
  Array array;
  array.state_ = std::move(state);
  return array;
}

bool ArrayAccess::is_unique(const Array& array) {
  if (array.state_.use_count() != 1) return false;
  // use_count() orders nothing, but changing the count does.
  std::shared_ptr<const ArrayState>(array.state_).reset();
  return true;
}

void check_shape(const Shape& shape) {
  if (shape.size() > kMaxRank) fail<ValueError>("rank {} is above the limit of {}.", shape.size(), kMaxRank);
  for (const std::int64_t extent : shape) {
    if (extent < 0)
      fail<ShapeError>("an array cannot have the shape {}: an extent is negative.", to_string(shape));
  }
  if (!is_countable(shape))
    fail<ValueError>("the shape {} is above the limit of 2^56 elements.", to_string(shape));
}

Array borrow_memory(View view, bool writable, Array owner) {
  check_shape(view.shape);
  if (view.strides.empty()) view.strides = row_major_strides(view.shape);
  if (view.strides.size() != view.shape.size()) {
    fail<ValueError>(
        "Array::view: the strides {} do not match the shape {}: give one for each axis, or none.",
        to_string(view.strides), to_string(view.shape));
  }
  if (view.data == nullptr && view.size() > 0)
    fail<ValueError>("Array::view: a null pointer cannot hold the shape {}.", to_string(view.shape));
  return ArrayAccess::wrap(std::allocate_shared<ArrayState>(
      Recycler<ArrayState>(), ArrayState{std::move(view), writable, {}, std::move(owner)}));
}

Array allocate(DType dtype, const Shape& shape, MemoryPool& pool) {
  Storage storage(pool, element_count(shape) * size_bytes(dtype));
  View view{storage.data(), dtype, pool.device(), shape, row_major_strides(shape)};
  return ArrayAccess::wrap(
      std::make_shared<ArrayState>(ArrayState{std::move(view), true, std::move(storage), {}}));
}

Array restride(const Array& array, const Shape& shape, const Shape& strides, std::int64_t offset) {
  const ArrayState& base = ArrayAccess::state(array);
  View view{base.view.data + offset * size_bytes(base.view.dtype), base.view.dtype, base.view.device, shape,
            strides};
  // Views of views share the first owner, so that no chain builds up.
  const Array& owner = base.storage.data() != nullptr ? array : base.owner;
  return ArrayAccess::wrap(
      std::make_shared<ArrayState>(ArrayState{std::move(view), base.writable, {}, owner}));
}

Array scalar_array(const Scalar& value) {
  Array array = allocate(value.dtype(), {});
  value.store(view_of(array).data);
  return array;
}

void copy_elements(const View& from, const View& to) {
  if (from.size() == 0) return;
  if (from.dtype == to.dtype && from.is_row_major() && to.is_row_major()) {
    std::memcpy(to.data, from.data, from.size_bytes());
    return;
  }
  if (from.dtype == to.dtype && from.dtype != DType::boolean) {
    const Shape order = memory_order(to.shape, to.strides);
    return with_type(to.dtype, [&]<class T>(T) { copy_rows<T>(from.permuted(order), to.permuted(order)); });
  }
  with_type(from.dtype, [&]<class From>(From) {
    with_type(to.dtype, [&]<class To>(To) { convert_elements<From, To>(from, to); });
  });
}

Array packed_copy(const View& from, DType dtype) {
  Array copy = allocate(dtype, from.shape);
  copy_elements(from, view_of(copy));
  return copy;
}

Array Array::from_number(const void* number, DType dtype) {
  return scalar_array(Scalar::from_number(number, dtype));
}

Array Array::to_hold(std::size_t count, const Shape& shape, DType dtype) {
  check_shape(shape);
  if (static_cast<std::int64_t>(count) != element_count(shape)) {
    fail<ShapeError>("Array: {} values do not fill the shape {}, which holds {}.", count, to_string(shape),
                     element_count(shape));
  }
  return allocate(dtype, shape);
}

Shape Array::shape() const { return view_of(*this).shape; }
Shape Array::strides() const { return view_of(*this).strides; }
std::int64_t Array::size() const { return view_of(*this).size(); }
int Array::rank() const { return static_cast<int>(view_of(*this).shape.size()); }
DType Array::dtype() const { return view_of(*this).dtype; }
Device Array::device() const { return view_of(*this).device; }

void Array::read_item(void* destination, DType dtype) const {
  if (size() != 1) {
    fail<ValueError>("item: an array of shape {} has {} elements, not one. Use to_vector.",
                     to_string(shape()), size());
  }
  read_into(destination, dtype);
}

}  // namespace symx
