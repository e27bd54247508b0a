// Arrays: construction, views, reading, moving between devices, and printing.
#include <numeric>
#include <sstream>

#include "support/backend.hpp"

namespace tests {
namespace {

template <class A>
concept GivesData = requires(A&& array) { std::forward<A>(array).template data<double>(); };
static_assert(GivesData<const Array&>);
static_assert(!GivesData<Array>, "the pointer would outlive the temporary");
static_assert(!std::constructible_from<Array, std::vector<long double>>);
static_assert(!std::constructible_from<Array, std::vector<char>>);

TEST(Array, DescribesItself) {
  const Array array(Floats(24), {2, 3, 4});
  EXPECT_EQ(array.shape(), Shape({2, 3, 4}));
  EXPECT_EQ(array.strides(), Shape({12, 4, 1}));
  EXPECT_EQ(array.size(), 24);
  EXPECT_EQ(array.rank(), 3);
  EXPECT_EQ(array.dtype(), DType::float32);
  EXPECT_EQ(array.device(), sx::Device::cpu());
}

TEST(Array, DefaultsToAnEmptyVector) {
  const Array empty;
  EXPECT_EQ(empty.shape(), Shape({0}));
  EXPECT_EQ(empty.dtype(), DType::float64);
  EXPECT_TRUE(empty.to_vector<double>().empty());
}

TEST(Array, ANumberHasRankZero) {
  EXPECT_EQ(Array(1.5F).rank(), 0);
  EXPECT_EQ(Array(1.5F).dtype(), DType::float32);
  EXPECT_EQ(Array(1.5).dtype(), DType::float64);
  EXPECT_EQ(Array(true).dtype(), DType::boolean);
  EXPECT_EQ(Array(std::int8_t{-3}).dtype(), DType::int64);
  EXPECT_EQ(Array(std::int8_t{-3}).item<int>(), -3);
  EXPECT_EQ(Array(3ULL).dtype(), DType::int64);
  EXPECT_EQ(Array(1ULL << 63).dtype(), DType::uint64);
  EXPECT_EQ(Array(std::complex<float>(1, 2)).item<std::complex<double>>(), std::complex<double>(1, 2));
}

TEST(Array, CopiesAVectorAndSharesBetweenHandles) {
  Doubles values{1, 2};
  const Array array(values);
  const std::vector<Array> handles{array};
  values[0] = 9;
  handles[0].data<double>()[1] = 5;
  EXPECT_EQ(array.to_vector<double>(), Doubles({1, 5}));
}

TEST(Array, ConvertsWhenRead) {
  const Array array{-1.75, 0.0, 300.0, kNan};
  EXPECT_EQ(array.to_vector<int>(), std::vector<int>({-1, 0, 300, 0}));
  EXPECT_EQ(array.to_vector<std::uint8_t>(), std::vector<std::uint8_t>({0, 0, 255, 0}));
  EXPECT_EQ(array.to_vector<bool>(), std::vector<bool>({true, false, true, true}));
  EXPECT_EQ(Array(std::vector<bool>{true, false}).to_vector<double>(), Doubles({1, 0}));
  EXPECT_EQ(Array(Doubles{2.5}, {1, 1}).item<float>(), 2.5F);
}

TEST(Array, AViewBorrowsMemoryWithAnyStrides) {
  std::vector<int> memory(12);
  std::iota(memory.begin(), memory.end(), 0);
  const auto read = [&](int offset, const Shape& shape, const Shape& strides) {
    return Array::view(memory.data() + offset, shape, strides).to_vector<std::int64_t>();
  };
  EXPECT_EQ(read(1, {2, 2}, {}), Longs({1, 2, 3, 4}));
  EXPECT_EQ(read(0, {3, 2}, {1, 6}), Longs({0, 6, 1, 7, 2, 8}));
  EXPECT_EQ(read(11, {2, 2}, {-4, -1}), Longs({11, 10, 7, 6}));
  EXPECT_EQ(read(3, {2, 3}, {5, 0}), Longs({3, 3, 3, 8, 8, 8}));
  EXPECT_EQ(read(4, {}, {}), Longs({4}));
  EXPECT_EQ(read(0, {3, 0}, {}), Longs());

  const Array view = Array::view(memory.data(), {2});
  memory[1] = -1;
  EXPECT_EQ(view.data<int>(), memory.data());
  EXPECT_EQ(view.to_vector<int>(), std::vector<int>({0, -1}));
}

TEST(Array, MistakesAreNamed) {
  Doubles memory(6);
  const Array array(memory);
  EXPECT_ERROR(ShapeError, Array(memory, {2, 2}), "6", "(2, 2)");
  EXPECT_ERROR(TypeError, array.data<float>(), "float32", "float64");
  EXPECT_ERROR(ValueError, array.item<double>(), "(6,)");
  EXPECT_ERROR(ValueError, Array().item<double>());
  EXPECT_THROW(Array::view(memory.data(), {2, 3}, {1}), sx::Error);
  EXPECT_THROW(Array::zeros({-2, 3}, DType::float64), sx::Error);
  EXPECT_THROW(Array::zeros({1LL << 40, 1LL << 40}, DType::float64), sx::Error);
  EXPECT_ERROR(DeviceError, array.to(sx::Device::gpu(sx::gpu_count())));
}

std::string printed(const Array& array) {
  std::ostringstream text;
  text << array;
  return text.str();
}

// The texts below are NumPy's str().
TEST(ArrayPrinting, Scalars) {
  EXPECT_EQ(printed(2.0), "2.0");
  EXPECT_EQ(printed(1e20), "1e+20");
  EXPECT_EQ(printed(0.1F), "0.1");
  EXPECT_EQ(printed(-7), "-7");
  EXPECT_EQ(printed(true), "True");
  EXPECT_EQ(printed(std::complex<double>(1, 2)), "(1+2j)");
}

TEST(ArrayPrinting, FloatsShareALayout) {
  EXPECT_EQ(printed(Doubles{3, 4, 5, 6}), "[3. 4. 5. 6.]");
  EXPECT_EQ(printed(Doubles{1, 2.5, -3}), "[ 1.   2.5 -3. ]");
  EXPECT_EQ(printed(Doubles{1.0 / 3, 2.0 / 3}), "[0.33333333 0.66666667]");
  EXPECT_EQ(printed(Floats{0.1F, 0.25F}), "[0.1  0.25]");
  EXPECT_EQ(printed(Doubles{kNan, -kInf, 1.5}), "[ nan -inf  1.5]");
  EXPECT_EQ(printed(Doubles{-0.0, 0}), "[-0.  0.]");
}

TEST(ArrayPrinting, WideRangesTakeExponents) {
  EXPECT_EQ(printed(Doubles{1e-5, 1}), "[1.e-05 1.e+00]");
  EXPECT_EQ(printed(Doubles{1e8, 1}), "[1.e+08 1.e+00]");
  EXPECT_EQ(printed(Doubles{1, 2000.5}), "[1.0000e+00 2.0005e+03]");
}

TEST(ArrayPrinting, OtherKinds) {
  EXPECT_EQ(printed(Longs{1, -20, 300}), "[  1 -20 300]");
  EXPECT_EQ(printed(std::vector<std::int8_t>{-128, 65}), "[-128   65]");
  EXPECT_EQ(printed(std::vector<std::uint64_t>{~0ULL}), "[18446744073709551615]");
  EXPECT_EQ(printed(std::vector<bool>{true, false}), "[ True False]");
  EXPECT_EQ(printed(std::vector<std::complex<double>>{{1, 2}, {-0.5, -1}}), "[ 1. +2.j -0.5-1.j]");
}

TEST(ArrayPrinting, RanksNest) {
  EXPECT_EQ(printed(counting({0, 3})), "[]");
  EXPECT_EQ(printed(counting({2, 3})), "[[0. 1. 2.]\n [3. 4. 5.]]");
  EXPECT_EQ(printed(counting({2, 2, 3}, DType::int64)),
            "[[[ 0  1  2]\n  [ 3  4  5]]\n\n [[ 6  7  8]\n  [ 9 10 11]]]");
}

TEST(ArrayPrinting, LongArraysWrapAndThenElide) {
  EXPECT_EQ(printed(counting({30}, DType::int64)),
            "[ 0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15 16 17 18 19 20 21 22 23\n"
            " 24 25 26 27 28 29]");
  EXPECT_EQ(printed(counting({2000}, DType::int64)), "[   0    1    2 ... 1997 1998 1999]");
  EXPECT_EQ(printed(counting({40, 50}, DType::int64)),
            "[[   0    1    2 ...   47   48   49]\n"
            " [  50   51   52 ...   97   98   99]\n"
            " [ 100  101  102 ...  147  148  149]\n"
            " ...\n"
            " [1850 1851 1852 ... 1897 1898 1899]\n"
            " [1900 1901 1902 ... 1947 1948 1949]\n"
            " [1950 1951 1952 ... 1997 1998 1999]]");
}

SUITE_ON_COMPILED_BACKENDS(ArrayOnDevice);

TEST_P(ArrayOnDevice, EveryDTypeMakesTheRoundTrip) {
  const sx::Device device = sx::current_device();
  for (const DType dtype : kDTypes) {
    const Array original = small_integers(dtype, {7, 5});
    const Array there = original.to(device);
    EXPECT_EQ(there.device(), device);
    EXPECT_TRUE(matches(there.to(sx::Device::cpu()), original));
    EXPECT_TRUE(matches(Array::zeros({3}, dtype, device), make_array(dtype, {3}, {0, 0, 0})));
  }
}

TEST_P(ArrayOnDevice, LargeAndEmptyArraysMakeTheRoundTrip) {
  for (const std::size_t length : {0, 5'000'003}) {
    std::vector<int> values(length);
    std::iota(values.begin(), values.end(), 0);
    EXPECT_TRUE(Array(values).to(sx::current_device()).to_vector<int>() == values);
  }
}

TEST_P(ArrayOnDevice, ViewsAreReadThroughTheirStrides) {
  const Array host = counting({12}), there = host.to(sx::current_device());
  const Array wanted(Doubles{10, 11, 6, 7, 2, 3}, {3, 2});
  EXPECT_TRUE(matches(view_of(there, 10, {3, 2}, {-4, 1}), wanted));
  EXPECT_TRUE(matches(view_of(host, 10, {3, 2}, {-4, 1}).to(sx::current_device()), wanted));
  EXPECT_EQ(view_of(there, 7, {}, {}).item<int>(), 7);
  EXPECT_EQ(printed(view_of(there, 1, {2}, {2})), "[1. 3.]");
}

TEST_P(ArrayOnDevice, MovingToTheSameDeviceCopiesNothing) {
  const Array there = counting({4}).to(sx::current_device());
  const Array again = there.to(sx::current_device());
  EXPECT_EQ(again.data<double>(), there.data<double>());
}

TEST_P(ArrayOnDevice, ReusedMemoryIsZeroedAgain) {
  const sx::Device device = sx::current_device();
  EXPECT_TRUE(holds(Array(Doubles(1000, 7)).to(device), Doubles(1000, 7)));
  EXPECT_TRUE(holds(Array::zeros({1000}, DType::float64, device), Doubles(1000, 0)));
}

TEST_P(ArrayOnDevice, MemoryIsCountedWhileItIsHeld) {
  const auto hold_briefly = [] { Array::zeros({1 << 20}, DType::float64, sx::current_device()); };
  EXPECT_GE(extra_bytes_in(hold_briefly), 8 << 20);
  EXPECT_EQ(change_in(&sx::Counters::bytes_in_use, hold_briefly), 0);
  sx::reset_peak_bytes();
  EXPECT_EQ(sx::counters().peak_bytes, sx::counters().bytes_in_use);
}

}  // namespace
}  // namespace tests
