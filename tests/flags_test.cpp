// Flags within one process: spellings, scopes, and the modes they select.
#include <gmock/gmock.h>

#include <future>

#include "support/backend.hpp"

namespace tests {
namespace {

DType float_x() { return sx::scalar().dtype(); }

TEST(Flags, SpellingsAreForgiving) {
  const sx::Flags outer("floatX=float64");
  for (const char* settings :
       {"floatX=float32", "FLOATX=Float32", " floatX = float32 , ", "floatX='float32'", "\"floatX=float32\"",
        "floatX=float64,floatX=float32", "mode=FAST_RUN,allow_input_downcast=True,floatX=float32",
        "mode=DebugMode,floatX=float32"}) {
    const sx::Flags flags(settings);
    EXPECT_EQ(float_x(), DType::float32) << settings;
  }
  const sx::Flags nothing("");
  EXPECT_EQ(float_x(), DType::float64);
}

TEST(Flags, TheanosDeviceNamesSelectTheGpu) {
  const Var x = sx::vector<double>("x");
  for (const char* settings : {"device=gpu0", "device=cuda", "device=cuda0", "Device=GPU"}) {
    EXPECT_THAT(sx::function({x}, x + 1, {.flags = settings}).source(Doubles(9)),
                testing::HasSubstr("__global__"));
  }
}

TEST(Flags, EveryDocumentedKeyIsKnown) {
  EXPECT_NO_THROW(static_cast<void>(
      sx::Flags("device=auto,floatX=float64,mode=fast_compile,math=fast,bounds=clamp,on_singular=nan,"
                "on_disconnected=zero,tape_bytes=1000000,on_unused_input=warn,allow_input_downcast=false,"
                "deterministic=true,profile=false,trace=,poison=true,cache_bytes=1GiB,threads=2,cache_dir="
                "cache,cxx=c++,cpu_level=auto")));
}

TEST(Flags, MistakesAreOfferedTheNearestSpelling) {
  EXPECT_ERROR(ValueError, sx::Flags("devise=gpu"), "devise", "device");
  EXPECT_ERROR(ValueError, sx::Flags("math=strcit"), "strcit", "strict");
  EXPECT_ERROR(ValueError, sx::Flags("mode=refrence"), "refrence", "reference");
  EXPECT_ERROR(ValueError, sx::Flags("device=gpu-1"), "device");
  EXPECT_ERROR(ValueError, sx::Flags("threads=many"), "threads", "many");
  EXPECT_ERROR(ValueError, sx::Flags("threads=-2"), "threads");
  EXPECT_ERROR(ValueError, sx::Flags("device"), "device");
  EXPECT_ERROR(ValueError, sx::function({}, 1, {.flags = "maht=fast"})(), "maht", "math");
}

TEST(Flags, ScopesNestAndUnwind) {
  const sx::Flags outer("floatX=float32");
  {
    const sx::Flags unrelated("math=strict");
    EXPECT_EQ(float_x(), DType::float32);
    const sx::Flags inner("floatX=float64");
    EXPECT_EQ(float_x(), DType::float64);
  }
  EXPECT_ERROR(ValueError, sx::Flags("floatX=float64,unknown=1"));
  EXPECT_EQ(float_x(), DType::float32);
}

TEST(Flags, BelongToOneThread) {
  const DType ambient = float_x();
  const sx::Flags other(ambient == DType::float32 ? "floatX=float64" : "floatX=float32");
  EXPECT_NE(float_x(), ambient);
  EXPECT_EQ(std::async(std::launch::async, float_x).get(), ambient);
}

TEST(Flags, AFunctionsOwnWinAndScopesFillTheRest) {
  const Var x = sx::vector<float>("x");
  const auto f = sx::function({x}, -x, {.flags = "device=cpu,mode=reference"});
  const sx::Flags scope("device=gpu,allow_input_downcast=true");
  const Array result = f(Doubles{1});
  EXPECT_EQ(result.device(), sx::Device::cpu());
  EXPECT_TRUE(matches(result, Floats{-1}));
}

TEST(Flags, AMissingGpuIsNeverReplacedSilently) {
  const Var x = sx::vector<double>("x");
  const std::string missing = "device=gpu" + std::to_string(sx::gpu_count());
  EXPECT_ERROR(DeviceError, sx::function({x}, -x, {.flags = missing})(Doubles{1}));
  const sx::Flags either("device=auto");
  EXPECT_EQ(sx::current_device().is_gpu(), sx::gpu_count() > 0);
}

TEST(Flags, UnusedInputsAreIgnoredWarnedOfOrRefused) {
  const Var x = sx::scalar<double>("x"), spare = sx::scalar<double>("spare");
  const auto call_with = [&](const std::string& policy) {
    const sx::Flags flags("device=cpu,mode=reference,on_unused_input=" + policy);
    return sx::function({x, spare}, -x)(1, 2).item<double>();
  };
  for (const std::string policy : {"ignore", "warn"}) {
    testing::internal::CaptureStderr();
    const double result = call_with(policy);
    EXPECT_EQ(testing::internal::GetCapturedStderr().find("spare") != std::string::npos, policy == "warn");
    EXPECT_EQ(result, -1);
  }
  EXPECT_ERROR(ValueError, call_with("raise"), "spare");
}

SUITE_ON_COMPILED_BACKENDS(Modes);

TEST_P(Modes, AllGiveTheOrdinaryResults) {
  const Var m = sx::matrix<double>("m");
  const auto total = sx::shared(0.0);
  const auto f =
      sx::function({m}, matmul(m, m.T()) - max(m, 1, sx::keepdims), {.updates = {{total, total + sum(m)}}});
  double calls = 0;
  for (const char* settings :
       {"mode=fast_run", "mode=fast_compile", "mode=reference", "mode=debug", "mode=nan_guard", "math=strict",
        "math=fast", "deterministic=true", "cpu_level=baseline"}) {
    const sx::Flags mode(settings);
    EXPECT_TRUE(matches(f(counting({2, 3})), Array(Doubles{3, 12, 9, 45}, {2, 2}))) << settings;
    EXPECT_TRUE(matches(total.get_value(), 15 * ++calls)) << settings;
  }
}

TEST_P(Modes, NanGuardNamesTheFirstOperationToLeaveTheFiniteNumbers) {
  const Var x = sx::vector<double>("x");
  const auto f = sx::function({x}, tanh(log(x)), {.flags = "mode=nan_guard"});
  EXPECT_TRUE(holds(f(Doubles{1}), {0}));
  EXPECT_TRUE(holds(f(Doubles{kNan}), {kNan}));
  EXPECT_ERROR(NumericError, f(Doubles{1, -1}), "log", "flags_test.cpp");
  // tanh would hide this infinity.
  EXPECT_ERROR(NumericError, f(Doubles{1, 0}), "log");
}

TEST(Flags, TheInterpreterNeedsNoCompiler) {
  const sx::Flags interpreted("device=cpu,mode=reference,cxx=no-such-compiler");
  const Var x = sx::vector<double>("x");
  const auto call = [&] { EXPECT_TRUE(holds(sx::function({x}, sum(x * x))(Doubles{3, 4}), {25})); };
  EXPECT_EQ(change_in(&sx::Counters::compilations, call), 0);
}

}  // namespace
}  // namespace tests
