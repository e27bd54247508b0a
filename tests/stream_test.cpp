// Work on the caller's CUDA streams, beside the caller's own.
#include <atomic>
#include <thread>

#include "runtime/cuda/procedure.hpp"
#include "support/backend.hpp"

namespace tests {
namespace {

namespace cuda = sx::cuda;
using cuda::driver;

/// A stream that is not ordered with the default one, and that the test can hold up.
class OwnStream {
 public:
  OwnStream() {
    const cuda::ContextScope scope(context_);
    driver().check(driver().create_stream(&stream_, cuda::kNonBlockingStream), "make a stream");
  }
  OwnStream(const OwnStream&) = delete;
  OwnStream& operator=(const OwnStream&) = delete;
  ~OwnStream() {
    driver().wait(stream_);
    cuda::Status (*destroy)(cuda::Stream) = driver().library["cuStreamDestroy_v2"];
    destroy(stream_);
  }

  cuda::Stream get() const { return stream_; }
  void stall() const {
    cuda::Status (*enqueue)(cuda::Stream, void (*)(void*), void*) = driver().library["cuLaunchHostFunc"];
    const cuda::ContextScope scope(context_);
    driver().check(
        enqueue(
            stream_, [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(100)); }, nullptr),
        "stall");
  }
  void copy(double* to, const double* from, std::int64_t count) const {
    const cuda::ContextScope scope(context_);
    driver().check(driver().copy(reinterpret_cast<std::byte*>(to), reinterpret_cast<const std::byte*>(from),
                                 count * sizeof(double), stream_),
                   "copy");
  }

 private:
  cuda::Context context_ = cuda::gpu(0).queue.context();
  cuda::Stream stream_ = nullptr;
};

class Streams : public BackendTest {
 protected:
  void SetUp() override {
    BackendTest::SetUp();
    if (sx::gpu_count() == 0) GTEST_SKIP() << "No GPU";
  }
};
INSTANTIATE_TEST_SUITE_P(, Streams, testing::Values(Backend::gpu), testing::PrintToStringParamName());

Array zeros_on_gpu(const Shape& shape) { return Array::zeros(shape, DType::float64, sx::Device::gpu()); }

TEST_P(Streams, EveryKindOfWorkIsInOrderWithTheCallers) {
  constexpr std::int64_t kSide = 200;
  const Var x = sx::matrix<double>();
  const Var square = x / 1e6 + sx::eye(x.shape(0));
  const auto smooth = [](const sx::Vars& s, const Var& /*step*/) { return sx::Vars{s[0] - mean(s[0]) / 2}; };
  const sx::Flags unchecked("on_singular=nan");
  const Array source = counting({kSide, kSide}).to(sx::Device::gpu());
  for (const Var& y : {2 * x, matmul(square, square), solve(square, square.T()), real(fft2(x)), sort(-x),
                       sx::repeat(70, {x}, smooth)[0]}) {
    const sx::Function f = sx::function({x}, y);
    const Array wanted = f(source).only().to(sx::Device::cpu());
    const OwnStream stream;
    for (int call = 0; call < 3; ++call) {
      const Array in = zeros_on_gpu({kSide, kSide}), out = zeros_on_gpu({kSide, kSide}),
                  last = zeros_on_gpu({kSide, kSide});
      const auto [from, argument, result, to] =
          std::array{source.data<double>(), in.data<double>(), out.data<double>(), last.data<double>()};
      {
        const sx::OnStream on(stream.get());
        stream.stall();
        stream.copy(argument, from, in.size());
        f.into({out}, in);
        stream.copy(to, result, out.size());
      }
      driver().wait(stream.get());
      EXPECT_TRUE(matches(last, wanted, {1e-12, 1e-6})) << y << " in call " << call;
    }
  }
}

TEST_P(Streams, OrderIsKeptFromOneToTheNextAndAfterOneIsGone) {
  const sx::Shared total = sx::shared(Doubles(1000, 1));
  const Var k = sx::scalar<double>();
  const sx::Function f = sx::function({k}, sx::Vars{}, {.updates = {{total, 10 * total + k}}});
  f(1);
  const OwnStream outer;
  {
    const sx::OnStream on(outer.get());
    outer.stall();
    f(2);
    {
      const OwnStream inner;
      const sx::OnStream nested(inner.get());
      f(3);
    }
    outer.stall();
    f(4);
    std::jthread([&] {
      const sx::Flags own(flags());
      f(5);
    }).join();
    for (const std::uintptr_t standard : {0, 1, 2}) {
      const sx::OnStream by_default(reinterpret_cast<cuda::Stream>(standard));
      f(6);
    }
  }
  EXPECT_TRUE(holds(total.get_value(), Doubles(1000, 112345666)));
}

TEST_P(Streams, ThreadsEachHaveTheirOwn) {
  const Var x = sx::vector<double>();
  const sx::Function f = sx::function({x}, sum(cumsum(x) / sum(x)));
  std::atomic<int> wrong = 0;
  std::vector<std::jthread> threads;
  for (int t = 1; t <= 4; ++t) {
    threads.emplace_back([&, t] {
      const sx::Flags own(flags());
      const OwnStream stream;
      const sx::OnStream on(stream.get());
      for (int call = 0; call < 20; ++call)
        wrong += f(Doubles(4096 << t, t)).item<double>() != ((4096 << t) + 1) / 2.0 ? 1 : 0;
    });
  }
  threads.clear();
  EXPECT_EQ(wrong, 0);
}

TEST_P(Streams, OneThatIsBeingCapturedIsRefused) {
  const sx::Shared total = sx::shared(0.0);
  const sx::Function f = sx::function({}, total, {.updates = {{total, total + 1}}});
  f();
  const OwnStream stream;
  const sx::OnStream on(stream.get());
  const cuda::ContextScope scope(cuda::gpu(0).queue.context());
  ASSERT_EQ(driver().begin_capture(stream.get(), cuda::kRelaxedCapture), 0);
  EXPECT_ERROR(DeviceError, f(), "captured");
  cuda::GraphHandle graph = nullptr;
  ASSERT_EQ(driver().end_capture(stream.get(), &graph), 0);
  driver().destroy_graph(graph);
  EXPECT_EQ(f().item<double>(), 1);
}

TEST_P(Streams, TheThreadsContextIsLeftAsItWasFound) {
  std::jthread([&] {
    const sx::Flags own(flags());
    const auto context_after_calls = [] {
      const Var a = sx::matrix<double>();
      const Array identity = sx::eval(sx::eye(150));
      EXPECT_NEAR(sx::function({a}, sum(abs(fft(matmul(inv(a), a)))))(identity).item<double>(), 150 * 150,
                  1e-6);
      cuda::Context current = nullptr;
      driver().current_context(&current);
      return current;
    };
    EXPECT_EQ(context_after_calls(), nullptr);

    cuda::Status (*create)(cuda::Context*, unsigned, int) = driver().library["cuCtxCreate_v2"];
    cuda::Status (*destroy)(cuda::Context) = driver().library["cuCtxDestroy_v2"];
    cuda::Context theirs = nullptr;
    cuda::Stream stream = nullptr;
    ASSERT_EQ(create(&theirs, 0, cuda::handle_of(0)), 0);
    EXPECT_EQ(context_after_calls(), theirs);
    ASSERT_EQ(driver().create_stream(&stream, 0), 0);
    EXPECT_ERROR(ValueError, sx::OnStream(stream), "primary context");
    destroy(theirs);
  }).join();
}

TEST_P(Streams, EveryGpuServesAndNoOther) {
  const sx::Shared total = sx::shared(Doubles{0, 0});
  const sx::Function f = sx::function({}, total + 1, {.updates = {{total, total + 1}}});
  for (int ordinal = 0; ordinal < sx::gpu_count(); ++ordinal) {
    const sx::Flags chosen("device=gpu" + std::to_string(ordinal));
    const Array result = f();
    EXPECT_EQ(result.device(), sx::Device::gpu(ordinal));
    EXPECT_TRUE(holds(result, Doubles(2, ordinal + 1)));
  }
  const sx::Flags absent("device=gpu" + std::to_string(sx::gpu_count()));
  EXPECT_ERROR(DeviceError, f(), "there is no gpu");
}

}  // namespace
}  // namespace tests
