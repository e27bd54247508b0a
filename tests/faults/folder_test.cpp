// The cache and TMPDIR when they are full, read-only, taken away, shared, or oddly named.
#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <deque>
#include <fstream>

#include "faults/fixture.hpp"

namespace tests {
namespace {

using testing::IsEmpty;

/// The slope is compiled in, so each has a kernel of its own.
sx::Function line(int slope) {
  const Var x = sx::vector<double>("x");
  return sx::function({x}, slope * x + 1);
}

void check_line(const sx::Function& f, double slope) {
  EXPECT_TRUE(holds(f(Doubles{1, 2, 3}), Doubles{slope + 1, 2 * slope + 1, 3 * slope + 1}));
}

bool line_compiles(int slope) {
  return compilations_in([&] { check_line(line(slope), slope); }) > 0;
}

fs::path variable(const char* name) { return std::getenv(name); }

std::vector<fs::path> files_under(const fs::path& folder, std::uintmax_t least_bytes = 0) {
  std::vector<fs::path> files;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file() && entry.file_size() >= least_bytes) files.push_back(entry.path());
  }
  return files;
}

constexpr const char* kUsualCompiler = "";

/// An empty cache and TMPDIR. With a script, the compiler is that script.
Environment cold_start(const ScratchFolder& folder, const std::string& script = kUsualCompiler) {
  fs::create_directory(folder.path() / "tmp");
  Environment variables{
      {"XDG_CACHE_HOME", folder.path() / "cache"}, {"TMPDIR", folder.path() / "tmp"}, {"SYMX_FLAGS", ""}};
  if (script.empty()) return variables;
  const fs::path compiler = folder.write("compiler", "#!/bin/sh\n" + script + "\n");
  fs::permissions(compiler, fs::perms::owner_all);
  variables["SYMX_FLAGS"] = "cxx=" + compiler.string();
  return variables;
}

/// Runs the body in a Child that has a cold start.
void from_cold(const std::string& script, const std::function<void()>& body) {
  if (!role().empty()) return body();
  const ScratchFolder folder;
  in_fresh_process(cold_start(folder, script), body);
}

/// Escapes the limit on the size of files, and pads its output to 2 MiB, which the loader does not mind. So a
/// limit can let the source into TMPDIR, and keep the result out of the cache.
constexpr const char* kPaddingCompiler = R"sh(
ulimit -S -f "$(ulimit -H -f)"
c++ "$@" || exit
while [ "$1" != -o ]; do shift; done
truncate -s 2M "$2")sh";

/// Half of an entry at most. NVRTC needs no files.
std::int64_t room_for_no_entry() { return sx::current_device().is_gpu() ? 512 : kMiB; }

/// So that what a test then takes away is not missed by a GPU's driver as it starts.
void start_device() { Array::zeros({1}, DType::float64, sx::current_device()); }

SUITE_ON_DEVICES(CacheFolder);

TEST_P(CacheFolder, WhenFullOnlyCostsTime) {
  from_cold(kPaddingCompiler, [] {
    start_device();
    {
      const Limit full = Limit::on_file_size(room_for_no_entry());
      EXPECT_TRUE(line_compiles(2));
      EXPECT_ERROR(IoError, line(3).compile(Doubles{1, 2, 3}), "kernel cache", "room", "cache_dir");
    }
    EXPECT_THAT(files_under(variable("XDG_CACHE_HOME"), room_for_no_entry()), IsEmpty());
    EXPECT_THAT(files_under(variable("TMPDIR")), IsEmpty());
    line(3).compile(Doubles{1, 2, 3});
    EXPECT_FALSE(line_compiles(3));
  });
}

/// Without its capabilities, root obeys the permissions of its own files too.
void drop_capabilities() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
  if (geteuid() == 0) syscall(SYS_capset, &header, none.data());
}

TEST_P(CacheFolder, WhenReadOnlyStillServesItsEntries) {
  from_cold(kUsualCompiler, [] {
    line(2).compile(Doubles{1, 2, 3});
    const sx::CacheUsage before = sx::cache_usage();
    for (const fs::path& file : files_under(before.folder)) fs::permissions(file, fs::perms::owner_read);
    fs::permissions(before.folder, fs::perms::owner_read | fs::perms::owner_exec);
    start_device();
    drop_capabilities();
    EXPECT_FALSE(std::ofstream(before.folder / "trial").is_open());

    EXPECT_FALSE(line_compiles(2));
    EXPECT_TRUE(line_compiles(3));
    EXPECT_ERROR(IoError, line(4).compile(Doubles{1, 2, 3}), before.folder.string(), "cache_dir");
    EXPECT_EQ(sx::cache_usage().entries, before.entries);
    fs::permissions(before.folder, fs::perms::owner_all);
  });
}

TEST_P(CacheFolder, MayBeDeletedOrReplacedWhileAProgramRuns) {
  from_cold(kUsualCompiler, [] {
    const fs::path cache = variable("XDG_CACHE_HOME");
    const sx::Function loaded = line(2);
    check_line(loaded, 2);

    fs::remove_all(cache);
    check_line(loaded, 2);
    EXPECT_TRUE(line_compiles(3));
    EXPECT_THAT(files_under(cache), testing::Not(IsEmpty()));

    fs::remove_all(cache);
    std::ofstream(cache) << "notes";
    check_line(loaded, 2);
    EXPECT_TRUE(line_compiles(4));
    EXPECT_EQ(sx::clear_cache().folder, "");
    EXPECT_EQ(fs::file_size(cache), 5);

    fs::remove(cache);
    line(5).compile(Doubles{1, 2, 3});
    EXPECT_FALSE(line_compiles(5));
  });
}

TEST_P(CacheFolder, IsTheOnlyPlaceThatKeepsKernels) {
  if (!role().empty()) {
    start_device();
    const std::vector<fs::path> before = files_under(variable("HOME"));
    EXPECT_TRUE(line_compiles(2));
    EXPECT_THAT(files_under(variable("HOME")), testing::UnorderedElementsAreArray(before));
    return;
  }
  const ScratchFolder folder;
  Environment variables = cold_start(folder);
  fs::create_directory(variables["HOME"] = folder.path() / "home");
  EXPECT_TRUE(Child("cold", variables).passes());
}

TEST_P(CacheFolder, ServesADozenProcessesThoughSomeAreKilled) {
  if (role() == "storing") {
    start_device();
    const Limit midway = Limit::on_file_size(room_for_no_entry(), [](int) { kill(getpid(), SIGSTOP); });
    return check_line(line(2), 2);
  }
  if (role() == "late") {
    EXPECT_FALSE(line_compiles(2));
    return;
  }
  if (!role().empty()) return check_line(line(2), 2);

  const ScratchFolder folder;
  const std::string stop = R"([ "$SYMX_TEST_ROLE" != compiling ] || kill -STOP $PPID)";
  const Environment variables = cold_start(folder, stop + kPaddingCompiler);
  // They are held midway, with whatever they have locked or half written, until the others have started.
  std::deque<Child> victims;
  ASSERT_TRUE(victims.emplace_back("storing", variables).stops());
  if (!is_gpu()) {
    ASSERT_TRUE(victims.emplace_back("compiling", variables).stops());
  }
  std::deque<Child> racers;
  while (victims.size() + racers.size() < 12) racers.emplace_back("racing", variables);
  for (Child& victim : victims) victim.kill();
  for (Child& racer : racers) EXPECT_TRUE(racer.passes());
  EXPECT_TRUE(Child("late", variables).passes());
}

/// One for each instruction set that this processor can run, the last of which `auto` chooses.
std::vector<std::string> cpu_levels() {
  std::vector<std::string> levels{"baseline"};
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) levels.emplace_back("avx2");
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) levels.emplace_back("avx512");
#endif
  return levels;
}

TEST(CacheOfManyCpus, KeepsTheirEntriesApart) {
  if (!role().empty()) {
    EXPECT_EQ(line_compiles(2), role() == "cold");
    return;
  }
  const ScratchFolder folder;
  Environment variables = cold_start(folder);
  const auto run = [&](const std::string& state, const std::string& level) {
    variables["SYMX_FLAGS"] = "cpu_level=" + level;
    EXPECT_TRUE(Child(state, variables).passes()) << state << " at " << level;
  };
  // The widest comes first, since its code is what would crash the others.
  std::vector<std::string> levels = cpu_levels();
  run("cold", "auto");
  for (const std::string& level : levels) run(level == levels.back() ? "warm" : "cold", level);
  levels.emplace_back("auto");
  for (const std::string& level : levels) run("warm", level);
}

TEST(TemporaryFolder, WhenFullIsAnErrorUntilThereIsRoom) {
  from_cold(kUsualCompiler, [] {
    line(2).compile(Doubles{1, 2, 3});
    const sx::Function f = line(3);
    {
      const Limit full = Limit::on_file_size(0);
      EXPECT_FALSE(line_compiles(2));
      EXPECT_ERROR(IoError, f(Doubles{1, 2, 3}), variable("TMPDIR").string(), "full");
    }
    EXPECT_TRUE(fs::is_empty(variable("TMPDIR")));
    check_line(f, 3);
  });
}

TEST(TemporaryFolder, ThatFillsUnderTheCompilerLeavesNothingInTheCache) {
  const char* const script = R"([ ! -e "$TMPDIR/full" ] || { trap "" XFSZ; ulimit -f 4; }; exec c++ "$@")";
  from_cold(script, [] {
    const sx::Function f = line(2);
    fs::create_directory(variable("TMPDIR") / "full");
    EXPECT_ERROR(CompileError, f(Doubles{1, 2, 3}), "log");
    fs::remove(variable("TMPDIR") / "full");
    EXPECT_TRUE(fs::is_empty(variable("TMPDIR")));
    EXPECT_EQ(compilations_in([&] { check_line(f, 2); }), 1);
  });
}

TEST(TemporaryFolder, MayBeMissing) {
  from_cold(kUsualCompiler, [] {
    fs::remove(variable("TMPDIR"));
    EXPECT_TRUE(line_compiles(2));
  });
}

SUITE_ON_DEVICES(OddPaths);

TEST_P(OddPaths, ServeForHomeTheCacheAndTmpdir) {
  if (!role().empty()) {
    EXPECT_EQ(sx::vector().dtype(), DType::float32);
    EXPECT_EQ(line_compiles(2), role() == "cold");
    return;
  }
  const ScratchFolder folder;
  // The last is in Latin-1, and so is not valid UTF-8.
  const fs::path home = folder.path() / "Zoë O'Brien", named = home / "Größe, 模型 (2)",
                 temporary = home / "fichiers \xE9ph\xE9m\xE8res";
  fs::create_directories(temporary);
  std::ofstream(home / ".symxrc") << "floatX=float32\n";
  Environment variables{{"HOME", home}, {"TMPDIR", temporary}, {"XDG_CACHE_HOME", ""}, {"SYMXRC", ""}};
  for (const fs::path& cache : {home / ".cache/symx", named}) {
    variables["SYMX_FLAGS"] = cache == named ? "cache_dir=\"" + named.string() + "\"" : "";
    EXPECT_TRUE(Child("cold", variables).passes()) << cache;
    EXPECT_TRUE(Child("warm", variables).passes()) << cache;
    EXPECT_THAT(files_under(cache), testing::Not(IsEmpty()));
  }
  EXPECT_THAT(files_under(temporary), IsEmpty());
}

TEST_P(OddPaths, ServeForSavedFiles) {
  const ScratchFolder folder;
  for (const std::string name : {"mes données d'été", "模型 {0} %s", "caf\xE9 noir"}) {
    const fs::path stem = folder.path() / name / name;
    fs::create_directory(stem.parent_path());
    const Array values = counting({2, 3}).to(sx::current_device());
    sx::save_npy(stem.string() + ".npy", values);
    EXPECT_TRUE(matches(sx::load_npy(stem.string() + ".npy"), values));
    sx::save_npz(stem.string() + ".npz", {{"côté gauche", values}});
    EXPECT_TRUE(matches(sx::load_npz(stem.string() + ".npz").at("côté gauche"), values));
    line(2).save(stem.string() + ".symx");
    check_line(sx::load_function(stem.string() + ".symx"), 2);
    EXPECT_ERROR(IoError, sx::load_function(stem), stem.string());
    EXPECT_EQ(files_under(stem.parent_path()).size(), 3);
  }
}

}  // namespace
}  // namespace tests
