// What a fresh process sees: settings from the environment and from files, and the disk cache.
#include <gmock/gmock.h>

#include <fstream>
#include <future>

#include "support/backend.hpp"
#include "support/child_process.hpp"

namespace tests {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

auto computes() { return HasSubstr("result=[3. 5. 7.]\n"); }
auto computes_from_cache() { return AllOf(computes(), HasSubstr("compilations=0\n")); }
auto computes_by_compiling() { return AllOf(computes(), Not(HasSubstr("compilations=0\n"))); }

std::vector<fs::path> files_under(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) files.push_back(entry.path());
  }
  return files;
}

TEST(Settings, DefaultToFloat64OnTheCpu) {
  const ScratchFolder home;
  EXPECT_THAT(run_probe(home), AllOf(computes(), HasSubstr("dtype=float64"), HasSubstr("device=cpu")));
  EXPECT_FALSE(files_under(home.path() / ".cache/symx").empty());
}

TEST(Settings, TheEnvironmentOverridesTheFileKeyByKey) {
  const ScratchFolder home;
  home.write(".symxrc", "floatX=float32,mode=reference\n");
  EXPECT_THAT(run_probe(home), AllOf(computes_from_cache(), HasSubstr("dtype=float32")));
  EXPECT_THAT(run_probe(home, {{"SYMX_FLAGS", "floatX=float64"}}),
              AllOf(computes_from_cache(), HasSubstr("dtype=float64")));
}

TEST(Settings, SymxrcNamesAnotherFile) {
  const ScratchFolder home;
  home.write(".symxrc", "floatX=float32\n");
  const fs::path other = home.write("other", "mode=reference\n");
  EXPECT_THAT(run_probe(home, {{"SYMXRC", other}}), AllOf(computes_from_cache(), HasSubstr("dtype=float64")));
}

TEST(Settings, AMistakeNamesItsSource) {
  const ScratchFolder home;
  EXPECT_THAT(run_probe(home, {{"SYMX_FLAGS", "devise=gpu"}}),
              AllOf(HasSubstr("ValueError"), HasSubstr("SYMX_FLAGS"), HasSubstr("device")));
  home.write(".symxrc", "floatX=flaot32\n");
  EXPECT_THAT(run_probe(home), AllOf(HasSubstr("ValueError"), HasSubstr(".symxrc"), HasSubstr("float32")));
}

TEST(Settings, AHiddenGpuIsAnErrorUnlessAnyDeviceWillDo) {
  const ScratchFolder home;
  EXPECT_THAT(run_probe(home, {{"SYMX_FLAGS", "device=gpu"}, {"CUDA_VISIBLE_DEVICES", ""}}),
              HasSubstr("DeviceError"));
  EXPECT_THAT(run_probe(home, {{"SYMX_FLAGS", "device=auto"}, {"CUDA_VISIBLE_DEVICES", ""}}),
              AllOf(computes(), HasSubstr("device=cpu")));
}

TEST(Compiler, AMissingOneIsNamed) {
  const ScratchFolder home;
  EXPECT_THAT(run_probe(home, {{"SYMX_FLAGS", "cxx=" + (home.path() / "absent").string()}}),
              AllOf(HasSubstr("CompileError"), HasSubstr("absent")));
}

fs::path write_script(const ScratchFolder& folder, const std::string& commands) {
  fs::path script = folder.write("compiler", "#!/bin/sh\n" + commands + "\n");
  fs::permissions(script, fs::perms::owner_all);
  return script;
}

TEST(Compiler, AFailureCarriesItsLog) {
  const ScratchFolder home;
  const fs::path compiler =
      write_script(home, R"(case "$*" in *-shared*) echo "out of ink" >&2; exit 1;; esac; exec c++ "$@")");
  EXPECT_THAT(run_probe(home, {{"SYMX_FLAGS", "cxx=" + compiler.string()}}),
              AllOf(HasSubstr("CompileError"), HasSubstr("out of ink")));
}

TEST(Compiler, GetsFewerPassesAfterACrash) {
  const ScratchFolder home;
  const fs::path compiler = write_script(
      home,
      R"(case "$*" in *-Og*) exec c++ "$@";; esac; echo "Please submit a full bug report" >&2; exit 1)");
  const Environment variables{{"SYMX_FLAGS", "cxx=" + compiler.string()}};
  EXPECT_THAT(run_probe(home, variables), computes_by_compiling());
  EXPECT_THAT(run_probe(home, variables), computes_from_cache());
}

TEST(Compiler, IsNotNeededOnceTheCacheIsWarm) {
  const ScratchFolder home;
  const fs::path compiler = write_script(home, R"(exec c++ "$@")");
  const Environment variables{{"SYMX_FLAGS", "cxx=" + compiler.string()}};
  EXPECT_THAT(run_probe(home, variables), computes_by_compiling());
  // An upgrade, which compiles something else.
  write_script(home, R"(exec c++  "$@")");
  EXPECT_THAT(run_probe(home, {{"SYMX_FLAGS", "floatX=float32,cxx=" + compiler.string()}}),
              computes_by_compiling());
  fs::remove(compiler);
  EXPECT_THAT(run_probe(home, variables), computes_from_cache());
}

TEST(Compiler, IsNotNeededWhenAWarmedScaleTurnsZero) {
  const ScratchFolder home;
  const fs::path compiler = write_script(home, R"(exec c++ "$@")");
  const sx::Flags flags("device=cpu,cxx=" + compiler.string() + ",cache_dir=" + home.path().string());
  const Var s = sx::scalar<double>(), t = sx::scalar<double>(), a = sx::matrix<double>();
  const sx::Function f = sx::function({s, t, a}, s * matmul(a, a) + t * a);
  const Array ones(Doubles(10000, 1), {100, 100});
  f.compile(0.5, 0.0, ones);
  fs::remove(compiler);
  for (const double first : {0, 2}) {
    for (const double second : {0, 3})
      EXPECT_TRUE(holds(f(first, second, ones), Doubles(10000, 100 * first + second)));
  }
}

SUITE_ON_COMPILED_BACKENDS(DiskCache);

TEST_P(DiskCache, ASecondProcessCompilesNothing) {
  const ScratchFolder home;
  // A shell would mangle this name.
  const fs::path caches = home.path() / "it's a $folder";
  const Environment variables{{"SYMX_FLAGS", flags()}, {"XDG_CACHE_HOME", caches}};
  EXPECT_THAT(run_probe(home, variables), computes_by_compiling());
  EXPECT_THAT(run_probe(home, variables),
              AllOf(computes_from_cache(), HasSubstr("device=" + to_string(sx::current_device()))));
  EXPECT_EQ(fs::status(caches / "symx").permissions() & (fs::perms::group_all | fs::perms::others_all),
            fs::perms::none);
}

void truncate_file(const fs::path& file) { fs::resize_file(file, fs::file_size(file) / 2); }
void empty_file(const fs::path& file) { fs::resize_file(file, 0); }
void flip_middle_byte(const fs::path& file) {
  const auto middle = static_cast<std::streamoff>(fs::file_size(file) / 2);
  std::fstream stream(file, std::ios::in | std::ios::out | std::ios::binary);
  const int byte = stream.seekg(middle).get();
  stream.seekp(middle).put(static_cast<char>(~byte));
}

TEST_P(DiskCache, ADamagedEntryIsAMissAndIsReplaced) {
  const ScratchFolder home;
  const fs::path cache = home.path() / "Kernels";
  const Environment variables{{"SYMX_FLAGS", flags() + ",cache_dir=" + cache.string()}};
  ASSERT_THAT(run_probe(home, variables), computes_by_compiling());
  for (const auto damage : {truncate_file, flip_middle_byte, empty_file}) {
    for (const fs::path& file : files_under(cache)) {
      fs::permissions(file, fs::perms::owner_write, fs::perm_options::add);
      damage(file);
    }
    EXPECT_THAT(run_probe(home, variables), computes_by_compiling());
  }
  EXPECT_THAT(run_probe(home, variables), computes_from_cache());
}

TEST_P(DiskCache, AFolderThatCannotBeWrittenOnlyCostsTime) {
  const ScratchFolder home;
  const fs::path under_a_file = home.write("file", "") / "cache", read_only = home.path() / "read_only";
  fs::create_directory(read_only);
  fs::permissions(read_only, fs::perms::owner_read | fs::perms::owner_exec);
  for (const fs::path& cache : {under_a_file, read_only}) {
    EXPECT_THAT(run_probe(home, {{"SYMX_FLAGS", flags() + ",cache_dir=" + cache.string()}}), computes())
        << cache;
  }
}

TEST_P(DiskCache, ProcessesMayRaceToFillIt) {
  const ScratchFolder home;
  const Environment variables{{"SYMX_FLAGS", flags()}};
  std::vector<std::future<std::string>> racers(3);
  for (auto& racer : racers)
    racer = std::async(std::launch::async, [&] { return run_probe(home, variables); });
  for (auto& racer : racers) EXPECT_THAT(racer.get(), computes());
  EXPECT_THAT(run_probe(home, variables), computes_from_cache());
}

}  // namespace
}  // namespace tests
