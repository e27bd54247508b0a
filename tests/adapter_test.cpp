// Arrays to and from Eigen, DLPack and C.
#include <dlpack/dlpack.h>
#include <gmock/gmock.h>

#include "support/backend.hpp"
#include "support/child_process.hpp"
#include "symx/eigen.hpp"
#include "symx/symx.h"

namespace tests {
namespace {

using testing::HasSubstr;

SUITE_ON_COMPILED_BACKENDS(Adapters);

TEST_P(Adapters, EigensMatricesAndBlocksAreArgumentsAndDestinations) {
  const Eigen::MatrixXd a = Eigen::MatrixXd::Random(5, 4);
  const Eigen::Matrix<double, 3, 4, Eigen::RowMajor> rows = Eigen::MatrixXd::Random(3, 4);
  Eigen::MatrixXd out = Eigen::MatrixXd::Zero(6, 6), wanted = out;
  const Var m = sx::matrix<double>(), v = sx::vector<double>();
  const sx::Function f = sx::function({m, v}, m * v);
  f.into({sx::from_eigen(out.block(1, 2, 4, 3))}, sx::from_eigen(a.topRows(3).transpose()),
         sx::from_eigen(rows.col(1)));
  wanted.block(1, 2, 4, 3) = a.topRows(3).transpose() * rows.col(1).asDiagonal();
  EXPECT_EQ(out, wanted);

  const Array result = f(sx::from_eigen(rows), sx::from_eigen(a.row(2))).only().to(sx::Device::cpu());
  EXPECT_EQ(sx::to_eigen<double>(result), rows * a.row(2).asDiagonal());
  EXPECT_ERROR(ValueError, f.into({sx::from_eigen(rows)}, result, Doubles(4)), "const");
  const Array line = counting({3}), cube = counting({1, 2, 3});
  EXPECT_EQ(sx::to_eigen<double>(line), Eigen::Vector3d(0, 1, 2));
  EXPECT_ERROR(TypeError, sx::to_eigen<double>(cube), "(1, 2, 3)");
}

TEST_P(Adapters, AnExportedTensorKeepsItsMemoryAlive) {
  const Var x = sx::matrix<float>();
  const std::int64_t before = sx::counters().bytes_in_use;
  DLManagedTensor* tensor = to_dlpack(sx::function({x}, 2 * x)(counting({2, 3}, DType::float32)));
  const DLTensor& t = tensor->dl_tensor;
  EXPECT_EQ(t.device.device_type, sx::current_device().is_gpu() ? kDLCUDA : kDLCPU);
  EXPECT_EQ(std::tuple(t.dtype.code, t.dtype.bits, t.dtype.lanes), std::tuple(kDLFloat, 32, 1));
  EXPECT_EQ(std::tuple(t.ndim, t.shape[0], t.shape[1], t.strides[0], t.strides[1]),
            std::tuple(2, 2, 3, 3, 1));
  {
    const Array back = sx::from_dlpack(tensor);
    EXPECT_EQ(back.data<float>(), t.data);
    EXPECT_TRUE(holds(back, Doubles{0, 2, 4, 6, 8, 10}));
    EXPECT_GT(sx::counters().bytes_in_use, before);
  }
  EXPECT_EQ(sx::counters().bytes_in_use, before);
}

TEST(Dlpack, AnImportedTensorIsDeletedOnceAfterItsLastUse) {
  std::array<std::int32_t, 5> values{9, 1, 2, 3, 4};
  std::array<std::int64_t, 2> shape{2, 2};
  int deletions = 0;
  DLManagedTensor tensor{{values.data(), {kDLCPU, 0}, 2, {kDLInt, 32, 1}, shape.data(), nullptr, 4},
                         &deletions,
                         [](DLManagedTensor* self) { ++*static_cast<int*>(self->manager_ctx); }};
  {
    const sx::Shared held = sx::shared_view(sx::from_dlpack(&tensor));
    EXPECT_TRUE(holds(held.get_value(), Doubles{1, 2, 3, 4}));
    EXPECT_EQ(deletions, 0);
  }
  EXPECT_EQ(deletions, 1);
  tensor.dl_tensor.dtype = {kDLBfloat, 16, 1};
  EXPECT_ERROR(TypeError, sx::from_dlpack(&tensor), "16 bits");
  tensor.dl_tensor.dtype = {kDLInt, 32, 1};
  tensor.dl_tensor.device.device_type = kDLOpenCL;
  EXPECT_ERROR(DeviceError, sx::from_dlpack(&tensor), "device type");
  EXPECT_EQ(deletions, 1);
}

TEST(Dlpack, KeepsDTypesStridesAndConstness) {
  for (const DType dtype : kDTypes) {
    const Array storage = small_integers(dtype, {6}), view = view_of(storage, 5, {2, 2}, {-1, -3});
    EXPECT_TRUE(matches(sx::from_dlpack(to_dlpack_versioned(view)), view));
  }
  const Doubles fixed{1, 2};
  const Array view = Array::view(fixed.data(), {2});
  EXPECT_ERROR(ValueError, to_dlpack(view), "const");
  EXPECT_ERROR(ValueError, sx::shared_view(sx::from_dlpack(to_dlpack_versioned(view))).set_value(view),
               "const");
}

using CFunction = std::unique_ptr<symx_function, void (*)(symx_function*)>;

/// y = a * m + w, and w grows by 1.
CFunction load_in_c(const ScratchFolder& folder) {
  const Var a = sx::scalar<float>("a"), m = sx::matrix<float>("m");
  const sx::Shared w = sx::shared(Floats{10, 20, 30}, "w");
  sx::function({a, m}, a * m + w, {.updates = {{w, w + 1}}}).save(folder.path() / "f.symx");
  symx_function* f = nullptr;
  EXPECT_EQ(symx_load((folder.path() / "f.symx").c_str(), nullptr, 0, &f), SYMX_OK) << symx_last_error();
  return {f, symx_free};
}

TEST_P(Adapters, CCallsOnStridedBuffersAndReachesSharedValues) {
  const ScratchFolder folder;
  const CFunction f = load_in_c(folder);
  double a = 2;
  const Array columns = Array(Floats{1, 4, 2, 5, 3, 6}).to(sx::current_device());
  const int device = columns.device().is_gpu() ? SYMX_GPU(0) : SYMX_HOST;
  const std::array<symx_buffer, 2> inputs{
      {{&a, SYMX_FLOAT64}, {columns.data<float>(), SYMX_FLOAT32, device, 2, {2, 3}, {1, 2}}}};
  symx_buffer output{};
  ASSERT_EQ(std::pair(symx_input_count(f.get()), symx_output_count(f.get())), std::pair(2, 1));
  ASSERT_EQ(symx_describe_outputs(f.get(), inputs.data(), 2, &output, 1), SYMX_OK);
  Floats y(output.shape[0] * output.shape[1]), w{0, 0, 0};
  output.data = y.data();
  ASSERT_EQ(symx_call(f.get(), inputs.data(), 2, &output, 1), SYMX_OK) << symx_last_error();
  EXPECT_EQ(y, (Floats{12, 24, 36, 18, 30, 42}));

  symx_buffer state{};
  ASSERT_EQ(symx_describe_shared(f.get(), "w", &state), SYMX_OK);
  state.data = w.data();
  ASSERT_EQ(symx_get_shared(f.get(), "w", &state), SYMX_OK);
  EXPECT_EQ(w, (Floats{11, 21, 31}));
  w[0] = 7;
  ASSERT_EQ(symx_set_shared(f.get(), "w", &state), SYMX_OK);
  ASSERT_EQ(symx_save(f.get(), (folder.path() / "later.symx").c_str()), SYMX_OK);
  EXPECT_TRUE(holds(sx::load_function(folder.path() / "later.symx").shared_variables().at(0).get_value(), w));
  EXPECT_EQ(symx_synchronize(), SYMX_OK);
}

TEST(CInterface, GivesEachErrorItsCodeAndItsMessage) {
  const ScratchFolder folder;
  const CFunction f = load_in_c(folder);
  const auto expect = [](symx_status got, symx_status wanted, const char* words) {
    EXPECT_EQ(got, wanted);
    EXPECT_THAT(symx_last_error(), HasSubstr(words));
  };
  Floats values(4);
  std::array<symx_buffer, 2> inputs{
      {{values.data(), SYMX_FLOAT32}, {values.data(), SYMX_FLOAT32, SYMX_HOST, 2, {2, 2}}}};
  symx_function* other = f.get();
  expect(symx_load("absent.symx", nullptr, 0, &other), SYMX_IO_ERROR, "absent.symx");
  EXPECT_EQ(other, nullptr);
  expect(symx_call(other, nullptr, 0, nullptr, 0), SYMX_VALUE_ERROR, "function is null");
  expect(symx_call(f.get(), inputs.data(), 1, &inputs[1], 1), SYMX_TYPE_ERROR, "2 arguments");
  expect(symx_call(f.get(), inputs.data(), 2, &inputs[1], 1), SYMX_SHAPE_ERROR, "broadcast");
  expect(symx_get_shared(f.get(), "v", inputs.data()), SYMX_VALUE_ERROR, "It has: w");
  inputs[1].rank = SYMX_MAX_RANK + 1;
  expect(symx_set_shared(f.get(), "w", &inputs[1]), SYMX_VALUE_ERROR, "rank 33");
  inputs[1].dtype = 0;
  expect(symx_set_shared(f.get(), "w", &inputs[1]), SYMX_TYPE_ERROR, "no symx_dtype");
}

}  // namespace
}  // namespace tests
