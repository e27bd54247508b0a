// The caller's memory as destinations and as shared variables.
#include "runtime/cuda/driver.hpp"
#include "support/backend.hpp"

namespace tests {
namespace {

using sx::Device;

SUITE_ON_EVERY_BACKEND(BorrowedMemory);
SUITE_ON_COMPILED_BACKENDS(BorrowedCosts);

std::vector<Device> devices() { return {Device::cpu(), sx::current_device()}; }

struct Layout {
  std::int64_t offset;
  Shape strides;
};

/// Of the shape (2, 3, 4), within 100 elements.
std::vector<Layout> layouts() {
  return {{0, {12, 4, 1}}, {0, {1, 2, 6}},      {1, {4, 8, 1}},
          {7, {1, 5, 20}}, {99, {-1, -30, -2}}, {3, {40, 12, 3}}};
}

/// The storage after the values are written at the layout.
Numbers written(Numbers storage, const Layout& layout, const Numbers& values) {
  for (std::int64_t k = 0; k < 24; ++k)
    storage[layout.offset + k / 12 * layout.strides[0] + k / 4 % 3 * layout.strides[1] +
            k % 4 * layout.strides[2]] = values[k];
  return storage;
}

TEST_P(BorrowedMemory, TakesResultsInAnyLayoutOverAnyArgument) {
  for (const DType dtype : {DType::uint8, DType::float32, DType::complex128}) {
    const Var x = sx::tensor(dtype, 3);
    const sx::Function f = sx::function({x}, flip(x, 1) + x);
    for (const Device device : devices()) {
      for (const Layout& from : {layouts()[0], layouts()[1]}) {
        for (const Layout& to : layouts()) {
          const Array storage = counting({100}, dtype).to(device);
          const Array argument = view_of(storage, from.offset, {2, 3, 4}, from.strides);
          const Numbers before = numbers_in(storage), values = numbers_in(argument);
          Numbers wanted(24);
          for (int k = 0; k < 24; ++k)
            wanted[k] = values[k] + values[k / 12 * 12 + (2 - k / 4 % 3) * 4 + k % 4];
          f.into({view_of(storage, to.offset, {2, 3, 4}, to.strides)}, argument);
          EXPECT_TRUE(holds(storage, written(before, to, wanted))) << dtype << device << to.strides;
        }
      }
    }
  }
}

TEST_P(BorrowedMemory, RefusesDestinationsThatDoNotFit) {
  const Var x = sx::matrix<double>();
  const sx::Function f = sx::function({x}, -x);
  const Array storage = counting({12});
  EXPECT_ERROR(ShapeError, f.into({view_of(storage, 0, {4, 3}, {1, 4})}, counting({3, 2})), "(4, 3)",
               "has (3, 2)");
  EXPECT_ERROR(ValueError, f.into({view_of(storage, 0, {3, 2}, {1, 1})}, counting({3, 2})), "overlap");
}

TEST_P(BorrowedMemory, IsASharedVariableInAnyLayoutOnEitherDevice) {
  for (const Device device : devices()) {
    for (const Layout& layout : layouts()) {
      const Array storage = counting({100}).to(device);
      const sx::Shared u = sx::shared_view(view_of(storage, layout.offset, {2, 3, 4}, layout.strides));
      const sx::Function f = sx::function({}, sum(u), {.updates = {{u, 2 * u}}});
      const Numbers before = numbers_in(storage);
      u.set_value(counting({2, 3, 4}));
      EXPECT_EQ(f().item<double>(), 276);
      EXPECT_EQ(f().item<double>(), 552);
      Numbers wanted = numbers_in(counting({24}));
      for (Number& value : wanted) value *= 4;
      EXPECT_TRUE(holds(storage, written(before, layout, wanted))) << device << layout.strides;
      EXPECT_TRUE(holds(u.get_value(), wanted));
    }
  }
}

TEST_P(BorrowedMemory, ShowsWhatTheCallerWritesBetweenCalls) {
  Doubles own{1, 2, 3};
  const sx::Shared table = sx::shared_view(Array::view(std::as_const(own).data(), {3}), "table");
  const sx::Function f = sx::function({}, sum(table));
  EXPECT_EQ(f().item<double>(), 6);
  own[0] = 5;
  EXPECT_EQ(f().item<double>(), 10);
  EXPECT_ERROR(ValueError, table.set_value(own), "table", "const");
  EXPECT_ERROR(ValueError, sx::function({}, table, {.updates = {{table, -table}}}), "table", "const");
}

TEST_P(BorrowedMemory, UpdatesReadTheOldValuesUnderEveryName) {
  const Array storage = counting({4096}).to(sx::current_device());
  const sx::Shared u = sx::shared_view(storage),
                   backwards = sx::shared_view(view_of(storage, 4095, {4096}, {-1}));
  const Var x = sx::vector<double>();
  sx::function({}, sx::Vars{}, {.updates = {{u, u + backwards}}})();
  EXPECT_TRUE(holds(storage, Doubles(4096, 4095)));
  u.set_value(counting({4096}));
  sx::function({x}, sx::Vars{}, {.updates = {{u, u + flip(x, 0)}}})(storage);
  EXPECT_TRUE(holds(storage, Doubles(4096, 4095)));
  u.set_value(counting({4096}));
  sx::function({}, u + backwards).into({storage});
  EXPECT_TRUE(holds(storage, Doubles(4096, 4095)));
}

TEST_P(BorrowedMemory, MayBeTheFieldsOfRecords) {
  const Array records = counting({3, 2}).to(sx::current_device());
  const sx::Shared a = sx::shared_view(view_of(records, 0, {3}, {2})),
                   b = sx::shared_view(view_of(records, 1, {3}, {2}));
  sx::function({}, sx::Vars{}, {.updates = {{a, b}, {b, a}}})();
  EXPECT_TRUE(holds(records, Doubles{1, 0, 3, 2, 5, 4}));
}

TEST(BorrowedBlocks, AreRefusedJustIfTheyShareAnElement) {
  const sx::Flags interpreted("mode=reference,device=cpu");
  const Array storage = counting({200});
  Random random(1);
  const auto block = [&] {
    return view_of(storage, random.between(60, 100), {random.between(1, 4), random.between(1, 3)},
                   {random.one_of<int>({-20, 10, 12}), random.between(1, 3)});
  };
  for (int trial = 0; trial < 300; ++trial) {
    const sx::Shared a = sx::shared_view(block()), b = sx::shared_view(block());
    const sx::Function f = sx::function({}, sx::Vars{}, {.updates = {{a, a}, {b, b}}});
    const Doubles others = b.get_value().to_vector<double>();
    const Doubles own = a.get_value().to_vector<double>();
    if (std::ranges::find_first_of(own, others) != own.end()) {
      EXPECT_ERROR(ValueError, f(), "overlaps");
    } else {
      EXPECT_NO_THROW(f());
    }
  }
}

TEST_P(BorrowedMemory, TheLaterOfTwoDestinationsWins) {
  const Var x = sx::vector<double>();
  const Array storage = counting({3}).to(sx::current_device());
  sx::function({x}, {x + 1, 10 * x})
      .into({view_of(storage, 0, {2}, {1}), view_of(storage, 1, {2}, {1})}, Doubles{1, 2});
  EXPECT_TRUE(holds(storage, Doubles{2, 10, 20}));
}

TEST_P(BorrowedMemory, IsUnchangedByACallThatThrows) {
  const Array storage = counting({3}).to(sx::current_device());
  const sx::Shared u = sx::shared_view(storage, "u"), twin = sx::shared_view(storage, "twin");
  const Var i = sx::vector<int>();
  const sx::Function f = sx::function({i}, u(i), {.updates = {{u, u + 1}}});
  EXPECT_ERROR(IndexError, f(std::vector{3}), "3");
  EXPECT_ERROR(ValueError, f.into({storage}, std::vector{0, 1, 2}), "overlaps u");
  EXPECT_ERROR(ShapeError, sx::function({}, u, {.updates = {{u, tile(u, {2})}}})(), "u borrows", "(3,)",
               "(6,)");
  EXPECT_ERROR(ValueError, sx::function({}, u, {.updates = {{u, -u}, {twin, twin + 1}}})(), "u and twin");
  EXPECT_ERROR(ShapeError, u.set_value(Doubles{1}), "(3,)", "(1,)");
  EXPECT_TRUE(holds(storage, Doubles{0, 1, 2}));
}

TEST_P(BorrowedMemory, TakesASharedValue) {
  const sx::Shared w = sx::shared(counting({2, 3}).to(sx::current_device()), "w");
  Doubles columns(6);
  w.get_value(Array::view(columns.data(), {2, 3}, {1, 2}));
  EXPECT_EQ(columns, (Doubles{0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(w.value_shape(), (Shape{2, 3}));
  EXPECT_ERROR(ShapeError, w.get_value(counting({3, 2})), "w", "(3, 2)");
  EXPECT_ERROR(TypeError, w.get_value(counting({2, 3}, DType::float32)), "float32");
}

TEST_P(BorrowedCosts, NothingIsCopiedWhereTheDeviceMatches) {
  constexpr std::int64_t kSide = 300;
  const Array in = counting({kSide * kSide}).to(sx::current_device()),
              out = counting({kSide * kSide}).to(sx::current_device());
  const auto columns = [](const Array& storage) { return view_of(storage, 0, {kSide, kSide}, {1, kSide}); };
  const Var x = sx::matrix<double>();
  const sx::Shared u = sx::shared_view(in);
  const sx::Function f = sx::function({x}, 2 * x),
                     step = sx::function({}, sx::Vars{}, {.updates = {{u, u + 1}}});
  const auto both = [&] {
    step();
    f.into({columns(out)}, columns(in));
  };
  EXPECT_LT(extra_bytes_in(both), 1000);
  EXPECT_EQ(launches_in(both), 2);
  EXPECT_EQ(out.to_vector<double>()[7], 2 * (7 + 2));
  const auto into_a_block = [&] {
    f.into({view_of(out, 1, {9, 9}, {1, kSide})}, view_of(in, 1, {9, 9}, {kSide, 2}));
  };
  EXPECT_EQ(change_in(&sx::Counters::bytes_to_host, into_a_block), 0);
  EXPECT_EQ(change_in(&sx::Counters::bytes_to_device, into_a_block), 0);
}

TEST_P(BorrowedCosts, AHostAddressIsNotTakenForAGpus) {
  if (!sx::current_device().is_gpu() || sx::cuda::attribute_of(0, sx::cuda::kReachesPageableMemory) != 0)
    GTEST_SKIP() << "This needs a GPU that cannot reach the host's memory";
  Doubles own(3);
  EXPECT_ERROR(ValueError, Array::view(own.data(), {3}, {}, Device::gpu()), "not on gpu0");
}

}  // namespace
}  // namespace tests
