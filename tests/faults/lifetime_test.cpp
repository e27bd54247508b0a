// Objects that are made before main, and used while a thread or the process ends.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <thread>

#include "faults/fixture.hpp"
#include "symx/symx.h"

namespace tests {
namespace {

/// One of everything. It reports by printing, since GoogleTest does not live as long.
class Model {
 public:
  explicit Model(std::string name) : name_(std::move(name)) {}
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  /// Calls a function that is loaded already, and then builds and loads another.
  ~Model() {
    try {
      step();
      const sx::Function report = sx::function({x_}, sum(x_ * x_) + total_);
      const double value = report(data_).item<double>();
      const bool keeps_flags = sx::vector().dtype() == DType::float32;
      std::printf("%s: %g, %s draws, %s flags\n", name_.c_str(), value, draws_are_sound_ ? "sound" : "bad",
                  keeps_flags ? "own" : "other");
    } catch (const sx::Error& error) {
      std::printf("%s: %s\n", name_.c_str(), error.what());
    }
  }

  /// Adds 6 to the total.
  void step() {
    const double draw = step_(data_).item<double>();
    draws_are_sound_ = draws_are_sound_ && draw >= 0 && draw < 1 && draw != last_draw_;
    last_draw_ = draw;
  }

 private:
  std::string name_;
  sx::Flags flags_{"floatX=float32"};
  Var x_ = sx::vector<double>("x");
  Array data_ = Array{1.0, 2.0, 3.0}.to(sx::current_device());
  sx::Shared total_ = sx::shared(0.0, "total");
  sx::RandomStream stream_{1};
  sx::Function step_ = sx::function({x_}, stream_.uniform({}), {.updates = {{total_, total_ + sum(x_)}}});
  double last_draw_ = -1;
  bool draws_are_sound_ = true;
};

/// What a Model prints if it has taken this many steps before its destructor.
auto reports(const std::string& name, int steps) {
  return testing::HasSubstr(name + ": " + std::to_string(14 + 6 * (steps + 1)) +
                            ", sound draws, own flags\n");
}

/// CUDA shuts itself down at exit, perhaps before the program's objects end. A call must then throw, and not
/// crash.
testing::Matcher<std::string> or_refusal(const testing::Matcher<std::string>& success,
                                         const std::string& name) {
  if (!sx::current_device().is_gpu()) return success;
  return testing::AnyOf(success, testing::ContainsRegex(name + ": (Device|Compile)Error"));
}

// Its destructor is registered before anything of symx or the driver starts, so it runs after theirs.
constinit std::optional<Model> global;

[[maybe_unused]] const bool kIsStarted = [] {
  if (role() == "before main") global.emplace("global").step();
  return true;
}();

SUITE_ON_DEVICES(Lifetime);

TEST_P(Lifetime, MayBeginBeforeMainAndEndAfterIt) {
  if (!role().empty()) return global->step();
  Child child("before main", {{"SYMX_FLAGS", "device=" + GetParam()}});
  EXPECT_TRUE(child.passes());
  EXPECT_THAT(child.output(), or_refusal(reports("global", 2), "global"));
}

TEST_P(Lifetime, MayEndAfterThatOfAllThatSymxStarted) {
  if (!role().empty()) return global.emplace("global").step();
  Child child("in main", {{"SYMX_FLAGS", "device=" + GetParam()}});
  EXPECT_TRUE(child.passes());
  EXPECT_THAT(child.output(), or_refusal(reports("global", 1), "global"));
}

TEST_P(Lifetime, MayBeThatOfALocalStatic) {
  if (!role().empty()) {
    static Model model("local");
    return model.step();
  }
  Child child("in main", {{"SYMX_FLAGS", "device=" + GetParam()}});
  EXPECT_TRUE(child.passes());
  EXPECT_THAT(child.output(), or_refusal(reports("local", 1), "local"));
}

TEST_P(Lifetime, MayBeThatOfAThread) {
  const auto work = [](const std::string& name) {
    // It is made before symx's own objects of this thread, and so outlives them.
    thread_local std::optional<Model> model;
    model.emplace(name).step();
  };
  if (!role().empty()) {
    const std::jthread first(work, "first"), second(work, "second");
    return work("main");
  }
  Child child("in main", {{"SYMX_FLAGS", "device=" + GetParam()}});
  EXPECT_TRUE(child.passes());
  EXPECT_THAT(child.output(), testing::AllOf(reports("first", 1), reports("second", 1), reports("main", 1)));
}

TEST_P(Lifetime, MayBeginInAPluginAndEndAfterIt) {
  if (!role().empty()) {
    alarm(300);  // ends a deadlock
    void* const plugin = dlopen(SYMX_TEST_PLUGIN, RTLD_NOW);
    ASSERT_NE(plugin, nullptr) << dlerror();
    EXPECT_GT(sx::counters().compilations, 1) << "its kernels are too few to compile side by side";
    sx::Function product;
    reinterpret_cast<void (*)(sx::Function*)>(dlsym(plugin, "make_product"))(&product);
    EXPECT_EQ(dlclose(plugin), 0);
    EXPECT_EQ(dlopen(SYMX_TEST_PLUGIN, RTLD_NOW | RTLD_NOLOAD), nullptr) << "it is still there";
    EXPECT_TRUE(holds(product(Doubles{1, 2}, Doubles{3, 4}), Doubles{3, 8}));
    EXPECT_ERROR(ShapeError, product(Doubles{1, 2}, Doubles{3, 4, 5}), "at plugin.cpp:");
    return;
  }
  const ScratchFolder cache;
  Child child("in main", {{"SYMX_FLAGS", "device=" + GetParam()}, {"XDG_CACHE_HOME", cache.path()}});
  EXPECT_TRUE(child.passes());
  EXPECT_THAT(child.output(), testing::HasSubstr("plugin: 13\n"));
}

/// Uses the BLAS, LAPACK, the FFT and threads, all of which have clean-ups of their own.
double use_libraries() {
  const Var a = sx::matrix<double>("a");
  const Var parts = max(matmul(a, a)) + max(eigh(a).values) + max(real(fft(a))) + sum(a);
  return sx::function({a}, parts)(Array(Doubles(200 * 200, 1), {200, 200})).item<double>();
}

TEST_P(Lifetime, OfTheLibrariesReachesPastMain) {
  if (!role().empty()) {
    const auto last_words = [] {
      try {
        std::printf("at exit: %g\n", use_libraries());
      } catch (const sx::Error& error) {
        std::printf("at exit: %s\n", error.what());
      }
    };
    ASSERT_EQ(std::atexit(last_words), 0);
    EXPECT_NEAR(use_libraries(), 40600, 1e-6);
    return;
  }
  Child child("in main", {{"SYMX_FLAGS", "device=" + GetParam()}});
  EXPECT_TRUE(child.passes());
  EXPECT_THAT(child.output(), or_refusal(testing::HasSubstr("at exit: 40600\n"), "at exit"));
}

TEST(LastErrorOfC, ReachesPastMain) {
  static constexpr auto kLoad = [](const char* path) {
    symx_function* function = nullptr;
    return symx_load(path, "", 0, &function);
  };
  if (!role().empty()) {
    const auto last_words = [] {
      std::printf("before: %.7s\n", symx_last_error());
      kLoad("absent");
      std::printf("after: %.7s\n", symx_last_error());
    };
    ASSERT_EQ(std::atexit(last_words), 0);
    EXPECT_EQ(kLoad("also absent"), SYMX_IO_ERROR);
    return;
  }
  Child child("in main");
  EXPECT_TRUE(child.passes());
  EXPECT_THAT(child.output(), testing::HasSubstr("before: IoError\nafter: IoError\n"));
}

}  // namespace
}  // namespace tests
